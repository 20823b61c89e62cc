"""What lies on top of a print without replacing it, and what lies in front of it. All take and give BGR pictures."""

import cv2
import numpy as np

from arfeatures import images
from benchmarks.prints import Rng, words


def clouds(rng: Rng, size: images.Size, cells: int, channels: int = 1) -> np.ndarray:
    """Smooth noise (height, width, channels), with a standard deviation near 1."""
    return np.atleast_3d(
        cv2.resize(rng.standard_normal((cells, cells, channels), np.float32), size, interpolation=cv2.INTER_CUBIC)
    )


def _waves(rng: Rng, size: images.Size, cycles: float, angle: float, bending: float = 0.0) -> np.ndarray:
    y, x = np.indices(size[::-1], np.float32)[..., None] / max(size)
    return np.sin(
        2 * np.pi * cycles * (x * np.cos(angle) + y * np.sin(angle))
        + bending * clouds(rng, size, 3)
        + rng.uniform(0, 7)
    )


def _bytes(values: np.ndarray) -> np.ndarray:
    return values.clip(0, 255).astype(np.uint8)


def on_screen(picture: np.ndarray, rng: Rng) -> np.ndarray:
    """Moire, refresh bands, and highlights that burn out."""
    size = images.size_of(picture)
    moire = sum(_waves(rng, size, rng.uniform(15, 90), rng.uniform(0, np.pi), rng.uniform(0, 15)) for _ in range(2))
    bands = _waves(rng, size, rng.uniform(2, 10), rng.uniform(0, np.pi))
    return _bytes(
        picture * rng.uniform(1, 2.3) * (1 + rng.uniform(0.04, 0.2) * moire) * (1 + rng.uniform(0, 0.25) * bands)
    )


def filled_in(picture: np.ndarray, rng: Rng) -> np.ndarray:
    """Handwriting and stamps."""
    ink, size = np.full_like(picture, 255), images.size_of(picture)
    colour, pitch, weight = (150, *rng.integers(10, 80, 2).tolist()), rng.uniform(28, 70), int(rng.integers(1, 5))
    filled = rng.uniform(0.5, 1.2)
    for row in np.arange(0.12 * size[1], 0.94 * size[1], pitch):
        left = size[0] * rng.uniform(0.05, 0.2)
        while left < 0.85 * size[0]:
            count = rng.integers(8, 40)
            stroke = np.column_stack([left + np.cumsum(rng.normal(5, 5, count)), rng.normal(row, pitch / 6, count)])
            if rng.random() < filled:
                cv2.polylines(ink, [stroke.astype(np.int32)], False, colour, weight, cv2.LINE_AA)
            left = max(stroke[-1, 0], left) + rng.uniform(10, 40)
    for x, y in rng.uniform(0, size, (rng.integers(4), 2)).astype(int).tolist():
        cv2.circle(ink, (x, y), 85, (70, 60, 200), 6, cv2.LINE_AA)
        cv2.putText(
            ink, words(rng, 4).upper(), (x - 70, y + 18), cv2.FONT_HERSHEY_DUPLEX, 1.8, (70, 60, 200), 5, cv2.LINE_AA
        )
    return cv2.multiply(picture, ink, scale=1 / 255)


def coloured_in(picture: np.ndarray, rng: Rng) -> np.ndarray:
    """Crayon, which keeps to no outline."""
    wax, size = np.full_like(picture, 255), images.size_of(picture)
    for _ in range(rng.integers(10, 45)):
        stroke = (
            rng.uniform(0, size)
            + np.cumsum(rng.normal(2, 2, (30, 2)), axis=0)
            + np.resize([[1], [-1]], (30, 1)) * rng.normal(0, 45, 2)
        )
        cv2.polylines(
            wax, [stroke.astype(np.int32)], False, rng.integers(40, 256, 3).tolist(), int(rng.integers(3, 12))
        )
    return cv2.multiply(picture, wax, scale=1 / 255)


def foiled(picture: np.ndarray, rng: Rng) -> np.ndarray:
    """Coloured sparkle, and a sleeve's band of glare."""
    size = images.size_of(picture)
    sparkle = clouds(rng, size, rng.integers(40, 200), 3) * rng.uniform(15, 70) + clouds(rng, size, 5, 3) * rng.uniform(
        0, 35
    )
    glare = _waves(rng, size, rng.uniform(0.6, 1.3), rng.uniform(0, np.pi)).clip(0) ** 10
    return _bytes(picture * rng.uniform(0.65, 1) + sparkle + rng.uniform(0, 40) + rng.uniform(50, 260) * glare)


def glossy(picture: np.ndarray, rng: Rng) -> np.ndarray:
    size = images.size_of(picture)
    return _bytes(picture + rng.uniform(40, 250) * clouds(rng, size, rng.integers(3, 7)).clip(0) ** 2)


def hand(size: images.Size, reach: float, rng: Rng) -> np.ndarray:
    """A BGRA layer twice the picture's long side across, about its centre. `reach` runs from 0 to 1."""
    mask, scale = np.zeros((256, 256), np.uint8), rng.uniform(0.6, 1.4)
    tip = 64 + 128 * reach
    cv2.line(mask, (-200, 128), (int(tip - 95 * scale), 128), 255, int(62 * scale))
    for finger in rng.permutation(5)[: rng.integers(1, 6)] - 2:
        end = (int(tip - (7 * finger**2 + 7) * scale), int(128 + finger * scale * rng.uniform(14, 28)))
        cv2.line(mask, (int(tip - 85 * scale), int(128 + 13 * finger * scale)), end, 255, int(14 * scale))
    shading = cv2.GaussianBlur(mask, (0, 0), rng.uniform(1, 5))[..., None] / 255 + rng.uniform(0, 0.08) * clouds(
        rng, (256, 256), 40
    )
    layer = np.dstack([_bytes(shading * rng.uniform(0.35, 1.15) * np.array([135, 160, 210])), mask])
    turn = cv2.getRotationMatrix2D((127.5, 127.5), rng.uniform(0, 360), 1)
    return images.resize(cv2.warpAffine(layer, turn, (256, 256)), (2 * max(size), 2 * max(size)))
