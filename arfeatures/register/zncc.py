"""Finds a drawn patch to the nearest pixel, by zero-mean normalized cross-correlation (ZNCC)."""

import math

import numpy as np

from arfeatures.native import helper
from arfeatures.register.drawing import DRAWN, SIDE

REACH = 4  # pixels searched each way
WINDOW = SIDE + 2 * REACH
DISTANCE_PENALTY = 0.001  # of correlation per squared pixel: along an edge, the nearest place wins

_OFFSETS = (2 * REACH + 1) * WINDOW
_AWAY = (((np.mgrid[: 2 * REACH + 1, :WINDOW] - REACH) ** 2).sum(0) * DISTANCE_PENALTY).astype(np.float32)
_AWAY[:, 2 * REACH + 1 :] = 9  # these offsets wrap around the window
_AWAY = _AWAY.ravel()
_f = np.float32


@helper
def search(frame: np.ndarray, left: int, top: int, work: np.ndarray) -> tuple[int, int]:
    """The whole-pixel offset at which work[0] correlates best. Rows are laid end to end, so that loops are long."""
    drawn = work[0]
    window = work[1]
    products = work[2]
    sums = work[3]
    squares = work[4]
    column_sums = work[5]
    column_squares = work[6]
    height, width = frame.shape
    middle, mean, energy = _f(frame[top + SIDE // 2, left + SIDE // 2]), _f(0), _f(1e-3)
    for row in range(WINDOW):
        line = frame[min(max(top - REACH + row, 0), height - 1)]
        for column in range(WINDOW):
            window[row * WINDOW + column] = _f(line[np.uint32(min(max(left - REACH + column, 0), width - 1))]) - middle
    for k in range(SIDE * SIDE):
        mean += drawn[(k // SIDE + 1) * DRAWN + k % SIDE + 1] / _f(SIDE * SIDE)
    for k in range(_OFFSETS + WINDOW):
        products[k] = column_sums[k] = column_squares[k] = 0
    for row in range(SIDE):
        shifted, taps = window[row * WINDOW :], drawn[(row + 1) * DRAWN + 1 :]
        for column in range(SIDE):
            energy += (taps[column] - mean) * (taps[column] - mean)
        for k in range(_OFFSETS):
            total = products[k]
            for column in range(SIDE):
                total += (taps[column] - mean) * shifted[k + column]
            products[k] = total
        for k in range(_OFFSETS):
            column_sums[k], column_squares[k] = column_sums[k] + shifted[k], column_squares[k] + shifted[k] * shifted[k]
    for k in range(_OFFSETS):
        total = square = _f(0)
        for column in range(SIDE):
            total, square = total + column_sums[k + column], square + column_squares[k + column]
        squares[k] = max(square - total * total / _f(SIDE * SIDE), _f(1))
    for k in range(_OFFSETS):
        sums[k] = products[k] / math.sqrt(energy * squares[k]) - _AWAY[k]
    best = 0
    for k in range(_OFFSETS):
        if sums[k] > sums[best]:
            best = k
    return best % WINDOW - REACH, best // WINDOW - REACH
