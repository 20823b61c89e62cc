"""The quadratic through a 3x3 block of samples."""

import numpy as np

_DERIVATIVES = np.array(
    [
        [0, 0, 0, -0.5, 0, 0.5, 0, 0, 0],
        [0, -0.5, 0, 0, 0, 0, 0, 0.5, 0],
        [0, 0, 0, 1, -2, 1, 0, 0, 0],
        [0, 1, 0, 0, -2, 0, 0, 1, 0],
        [0.25, 0, -0.25, 0, 0, 0, -0.25, 0, 0.25],
    ],
    np.float32,
)


def derivatives(blocks: np.ndarray) -> np.ndarray:
    """At the centres of row-major 3x3 blocks (9, n): x, y, xx, yy and xy, as (5, n)."""
    return _DERIVATIVES @ blocks


def quadratic_peak(blocks: np.ndarray) -> np.ndarray:
    """The offsets (2, n) of the stationary points of row-major 3x3 blocks (9, n); 0 where there is none."""
    x, y, xx, yy, xy = derivatives(blocks)
    determinant = xx * yy - xy * xy
    return np.array([xy * y - yy * x, xy * x - xx * y]) / np.where(determinant == 0, np.inf, determinant)
