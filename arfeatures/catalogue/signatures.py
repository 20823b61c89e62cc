"""Two small digests of a picture. Its signature finds its look-alikes, and its thumbnail ranks them against a frame."""

import cv2
import numpy as np

from arfeatures import images
from arfeatures.catalogue.picture import band_pass
from arfeatures.native import in_bands, jit

SIGNATURE_SIDE, THUMBNAIL_SIDE, HUE_SIDE = 24, 60, 8  # pixels
SIGNATURE_SIZE, THUMBNAIL_SIZE = SIGNATURE_SIDE**2, THUMBNAIL_SIDE**2 + 2 * HUE_SIDE**2
SPREAD = 22  # the root mean square of either's detail
LOOKALIKE_CORRELATION = 0.5  # of signatures
LISTED = 8  # look-alikes of one picture, at most
BUCKET, ROUNDS = 1000, 4  # pictures that are all compared with each other, and how often a larger set is dealt out


def signature(grey: np.ndarray) -> np.ndarray:
    """Levelled detail, whose correlation with another's says how much layout they share."""
    detail = band_pass(images.resize(grey, (SIGNATURE_SIDE, SIGNATURE_SIDE)), 0.5, 0.8)
    return _as_bytes(detail / np.sqrt(cv2.blur(detail**2, (3, 3)) + 4))


def thumbnail(bgr: np.ndarray) -> np.ndarray:
    """Finer detail, and then the hue."""
    small = images.resize(bgr, (THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    hues = hue(images.resize(small, (HUE_SIDE, HUE_SIDE))).clip(-127, 127).astype(np.int8)
    return np.concatenate([_as_bytes(band_pass(images.to_grey(small), 0.5, 1.2)), hues])


def hue(bgr: np.ndarray) -> np.ndarray:
    """The logarithms of blue and of red over green, less their means, which takes out the light's tint and shading."""
    levels = np.log(cv2.GaussianBlur(bgr, (0, 0), 0.8) + np.float32(20))
    ratios = levels[..., ::2] - levels[..., 1:2]
    return 64 * (ratios - ratios.mean(axis=(0, 1))).ravel()


def _as_bytes(detail: np.ndarray) -> np.ndarray:
    return np.rint(detail * (SPREAD / (np.sqrt(np.mean(detail**2)) + 1e-2))).clip(-127, 127).astype(np.int8).ravel()


def correlations(signatures: np.ndarray, one: np.ndarray) -> np.ndarray:
    return _products(signatures, one)[:, 0] / np.float32(SIGNATURE_SIZE * SPREAD**2)


def distances(thumbnails: np.ndarray, one: np.ndarray) -> np.ndarray:
    """Squared, less a constant."""
    return _products(thumbnails, one) @ (-2, 1)


def similar_pairs(signatures: np.ndarray) -> list[tuple[int, int]]:
    """Each one with its LISTED closest look-alikes, in order. In a large set, a faint likeness may be missed.

    That is dealt into buckets by the nearest of some random members, so that no round compares all pairs.
    """
    pairs, rng, scale = set[tuple[int, int]](), np.random.default_rng(0), SIGNATURE_SIZE * SPREAD**2
    for _ in range(ROUNDS if len(signatures) > BUCKET else 1):
        leaders = signatures[rng.permutation(len(signatures))[: 4 * len(signatures) // BUCKET + 1]].astype(np.float32).T
        cuts = range(BUCKET, len(signatures), BUCKET)
        order = np.argsort(
            np.concatenate([(each @ leaders).argmax(axis=1) for each in np.split(signatures, cuts)]), kind="stable"
        )
        for members in np.split(order, cuts):
            own = signatures[members].astype(np.float32)
            alike = own @ own.T / scale - np.eye(len(own), dtype=np.float32)
            for row in np.flatnonzero(alike.max(axis=1) > LOOKALIKE_CORRELATION):
                closest = np.argsort(-alike[row], kind="stable")[:LISTED]
                first, others = (
                    int(members[row]),
                    members[closest[alike[row, closest] > LOOKALIKE_CORRELATION]].tolist(),
                )
                pairs.update((min(first, other), max(first, other)) for other in others)
    return sorted(pairs)


def _products(rows: np.ndarray, one: np.ndarray) -> np.ndarray:
    """(n, 2): each row's dot product with that one, and with itself."""
    rows, products = rows.view(), np.empty((len(rows), 2), np.int32)
    rows.flags.writeable = False
    in_bands(_fill_products, len(rows), 2_000_000 // len(one), rows, one.copy(), products)
    return products


@jit
def _fill_products(start: int, stop: int, rows: np.ndarray, one: np.ndarray, products: np.ndarray) -> None:
    for i in range(start, stop):
        row, product, square = rows[i], np.int32(0), np.int32(0)
        for k in range(len(one)):
            product, square = np.int32(product + row[k] * one[k]), np.int32(square + row[k] * row[k])
        products[i, 0], products[i, 1] = product, square
