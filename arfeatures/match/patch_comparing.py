"""Compares a drawn patch with the frame."""

from __future__ import annotations

import math

import numpy as np

from arfeatures.match.patch_drawing import DRAWN, SIDE
from arfeatures.native import helper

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


@helper
def moments(frame: np.ndarray, left: int, top: int, drawn: np.ndarray, terms: np.ndarray, gram: np.ndarray) -> None:
    """Fill `gram` with the covariances among the drawn patch, its x, y, xx, xy and yy derivatives, and the frame's."""
    for row in range(SIDE):
        up = drawn[row * DRAWN :]
        line = drawn[(row + 1) * DRAWN :]
        down = drawn[(row + 2) * DRAWN :]
        seen = frame[top + row][left:]
        for x in range(SIDE):
            k = row * SIDE + x
            terms[0, k], terms[6, k] = line[x + 1], seen[x]
            terms[1, k], terms[2, k] = _f(0.5) * (line[x + 2] - line[x]), _f(0.5) * (down[x + 1] - up[x + 1])
            terms[3, k] = _f(0.5) * (line[x + 2] + line[x]) - line[x + 1]
            terms[4, k] = _f(0.25) * (up[x] + down[x + 2] - up[x + 2] - down[x])
            terms[5, k] = _f(0.5) * (down[x + 1] + up[x + 1]) - line[x + 1]
    for i in range(7):
        total = _f(0)
        for k in range(terms.shape[1]):
            total += terms[i, k]
        for k in range(terms.shape[1]):
            terms[i, k] -= total / _f(SIDE * SIDE)
        for j in range(i + 1):
            total = _f(0)
            for k in range(terms.shape[1]):
                total += terms[i, k] * terms[j, k]
            gram[i, j] = gram[j, i] = total


@helper
def eliminate(gram: np.ndarray, pivot: int) -> None:
    """Take from the later terms whatever this one explains."""
    for i in range(pivot + 1, 7):
        for j in range(pivot + 1, 7):
            gram[i, j] -= gram[i, pivot] * gram[pivot, j] / (gram[pivot, pivot] + 1e-6)
