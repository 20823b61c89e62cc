"""The features that MindAR's runtime computes. An export must match them, so every constant here is MindAR's."""

from typing import NamedTuple

import cv2
import numpy as np

from arfeatures.quadratic import derivatives, quadratic_peak

MAX_OCTAVES = 5
MIN_OCTAVE_SIDE = 8  # pixels
MIN_RESPONSE = 3.0  # grey levels
EDGE_LIMIT = (4 + 1) ** 2 / 4
MARGIN = 7  # pixels of an octave
BUCKETS = 10  # along each side
PER_BUCKET = 5
BINS = 36
ORIENTATION_SIGMA, ORIENTATION_RADIUS = 3.0, 4.5  # pixels of an octave
HISTOGRAM_SMOOTHING, SMOOTHING_ROUNDS = 0.274068619061197, 5  # the weight of each neighbouring bin
FREAK_RADIUS = 7.0  # pixels of an octave
FREAK_RINGS = (
    (1.0, 180),
    (0.930969, 90),
    (0.847306, 0),
    (0.741094, 270),
    (0.595502, 180),
    (0.362783, 90),
)  # radius, first angle
FREAK_SLACK = 0.01  # grey levels
WORDS = 21

_BINOMIAL = np.array([1, 4, 6, 4, 1], np.float32) / 16
_FREAK = np.array([r * np.exp(1j * np.radians(first + 60 * k)) for r, first in FREAK_RINGS for k in range(6)] + [0])
_BLOCK_Y, _BLOCK_X = np.mgrid[-1:2, -1:2].reshape(2, 9, 1)
_DISC_Y, _DISC_X = (axis[np.hypot(*np.mgrid[-5:6, -5:6]) <= ORIENTATION_RADIUS] for axis in np.mgrid[-5:6, -5:6])
_DISC_WEIGHTS = np.exp(-(_DISC_X**2 + _DISC_Y**2) / (2 * ORIENTATION_SIGMA**2))


class Points(NamedTuple):
    maxima: np.ndarray
    xy: np.ndarray  # (n, 2) pixels
    scale: np.ndarray
    angle: np.ndarray
    bits: np.ndarray  # (n, 666)

    @property
    def words(self) -> np.ndarray:
        return np.packbits(self.bits, axis=1).view(">u4").reshape(-1, WORDS).astype(np.uint32)


def detect(grey: np.ndarray) -> Points:
    blurred, differences = _pyramid(grey)
    found = [_extrema(*differences[octave - 1 : octave + 2]) for octave in range(1, len(differences) - 1)]
    octaves = np.repeat(np.arange(1, len(found) + 1), [len(rows) for rows in found])
    rows = np.concatenate([np.empty((0, 4)), *found])
    kept = _best_per_bucket(np.abs(rows[:, 2]), rows[:, 3])
    xy, responses, octaves = rows[kept, :2], rows[kept, 2], octaves[kept]
    angles, samples = np.empty(len(xy)), np.empty((len(xy), len(_FREAK)))
    for octave in np.unique(octaves):
        own = octaves == octave
        angles[own] = _orientations(blurred[octave], xy[own])
        spots = (xy[own] @ (1, 1j))[:, None] + FREAK_RADIUS * np.exp(1j * angles[own])[:, None] * _FREAK
        x, y = spots.real.astype(np.float32), spots.imag.astype(np.float32)
        samples[own] = cv2.remap(blurred[octave], x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    first, second = np.triu_indices(len(_FREAK), 1)
    bits = np.ascontiguousarray(samples[:, first] < samples[:, second] + FREAK_SLACK)
    return Points(responses > 0, (xy + 0.5) * 2.0 ** octaves[:, None] - 0.5, 2**octaves, angles, bits)


def _blur(image: np.ndarray) -> np.ndarray:
    return cv2.sepFilter2D(image, cv2.CV_32F, _BINOMIAL, _BINOMIAL, borderType=cv2.BORDER_REPLICATE)


def _halve(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def _pyramid(grey: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    blurred: list[np.ndarray] = []
    differences = []
    while len(blurred) < MAX_OCTAVES and min(grey.shape) >> len(blurred) >= MIN_OCTAVE_SIDE:
        first = _halve(blurred[-1]) if blurred else _blur(grey)
        blurred.append(_blur(first))
        differences.append(first - blurred[-1])
    return blurred, differences


def _extrema(finer: np.ndarray, own: np.ndarray, coarser: np.ndarray) -> np.ndarray:
    """Rows of x, y, response and bucket."""
    below, above = _halve(finer), cv2.resize(coarser, None, fx=2, fy=2)
    height, width = own.shape
    y, x = np.nonzero(
        (np.abs(own) >= MIN_RESPONSE) & ((own == cv2.dilate(own, None)) | (own == cv2.erode(own, None)))  # type: ignore[call-overload]
    )
    inside = (np.minimum(x, y) >= MARGIN) & (x < width - MARGIN) & (y < height - MARGIN)
    x, y = x[inside], y[inside]
    blocks = np.concatenate([layer[y + _BLOCK_Y, x + _BLOCK_X] for layer in (own, below, above)])
    _, _, xx, yy, xy = derivatives(blocks[:9])
    extreme = (blocks[4] == blocks.max(axis=0)) | (blocks[4] == blocks.min(axis=0))
    kept = extreme & ((xx + yy) ** 2 < EDGE_LIMIT * np.abs(xx * yy - xy * xy))
    x, y, blocks = x[kept], y[kept], blocks[:9, kept]
    bucket = y * BUCKETS // height * BUCKETS + x * BUCKETS // width
    return np.column_stack([*np.add(quadratic_peak(blocks), [x, y]), blocks[4], bucket])


def _best_per_bucket(strengths: np.ndarray, buckets: np.ndarray) -> np.ndarray:
    order = np.lexsort((-strengths, buckets))
    return order[np.arange(len(order)) - np.searchsorted(buckets[order], buckets[order]) < PER_BUCKET]


def _orientations(image: np.ndarray, xy: np.ndarray) -> np.ndarray:
    column, row = xy.astype(int).T[..., None]
    at = (row + _DISC_Y) * image.shape[1] + column + _DISC_X
    dx, dy = (image.take(at + step, mode="clip") - image.take(at - step, mode="clip") for step in (1, image.shape[1]))
    bins, part = np.divmod((np.arctan2(dy, dx) / np.pi + 1) * BINS / 2 - 0.5, 1)
    weights, starts = np.hypot(dx, dy) * _DISC_WEIGHTS, BINS * np.arange(len(xy))[:, None]
    votes = sum(
        np.bincount((starts + (bins.astype(int) + step) % BINS).ravel(), (weights * share).ravel(), BINS * len(xy))
        for step, share in enumerate((1 - part, part))
    )
    histograms = np.reshape(np.asarray(votes, float), (-1, BINS))
    for _ in range(SMOOTHING_ROUNDS):
        histograms += HISTOGRAM_SMOOTHING * (np.roll(histograms, 1, 1) + np.roll(histograms, -1, 1) - 2 * histograms)
    best = histograms.argmax(axis=1)
    before, peak, after = (histograms[np.arange(len(xy)), (best + step) % BINS] for step in (-1, 0, 1))
    offset = 0.5 * (before - after) / np.minimum(before + after - 2 * peak, -1e-9)
    return 2 * np.pi * (best + offset + 0.5) / BINS - np.pi
