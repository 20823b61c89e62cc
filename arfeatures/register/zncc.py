"""Finds a drawn patch to the nearest pixel, by zero-mean normalized cross-correlation (ZNCC)."""

import numpy as np

from arfeatures.native import helper, inlined
from arfeatures.register.drawing import AREA, DRAWN, SIDE
from arfeatures.register.window import WINDOW, WINDOW_AREA
from arfeatures.simd import (
    LANES,
    Vector,
    at_least,
    full,
    highest,
    load,
    load_rows,
    local,
    maximum,
    sqrt,
    store,
    total,
    trailing_zeros,
)

REACH = 4  # pixels each way; there are twice as many offsets a side, and a vector holds two rows of them
DISTANCE_PENALTY = 0.001  # of correlation per squared pixel: along an edge, the nearest place wins

_DOWN, _RIGHT = np.mgrid[: 2 * REACH, : 2 * REACH].reshape(2, -1).astype(np.float32)


@helper
def search(window: np.ndarray, drawn: np.ndarray, left: float, top: float) -> tuple[int, int]:
    """The corner in the window at which the patch correlates best, given where it is expected."""
    taps, sums, squares = local(AREA, np.float32), local(WINDOW_AREA, np.float32), local(WINDOW_AREA, np.float32)
    energy = _centre(drawn, taps)
    _sum_columns(window, sums, squares)
    a = b = c = d = full(0.0)
    for row in range(SIDE):
        for column in range(SIDE):
            tap, at = taps[row * SIDE + column], row * WINDOW + column
            a, b = a + tap * load_rows(window, at, WINDOW), b + tap * load_rows(window, at + 2 * WINDOW, WINDOW)
            c = c + tap * load_rows(window, at + 4 * WINDOW, WINDOW)
            d = d + tap * load_rows(window, at + 6 * WINDOW, WINDOW)
    scores, best, bits = taps, full(-9.0), 0
    for n in range(AREA // LANES):
        right, down = load(_RIGHT, n * LANES) - left, load(_DOWN, n * LANES) - top
        correlation = (a, b, c, d)[n] / sqrt(energy * _energies(sums, squares, 2 * n * WINDOW))
        store(scores, n * LANES, correlation - DISTANCE_PENALTY * (right * right + down * down))
        best = maximum(load(scores, n * LANES), best)
    for at in range(0, AREA, LANES):
        bits |= at_least(load(scores, at), highest(best)) << at
    return trailing_zeros(bits) % SIDE, trailing_zeros(bits) // SIDE % SIDE


@inlined
def _centre(drawn: np.ndarray, taps: np.ndarray) -> float:
    """The patch less its mean, and the energy of that."""
    values = squares = full(0.0)
    for row in range(0, SIDE, 2):
        values = values + load_rows(drawn, (row + 1) * DRAWN + 1, DRAWN)
    for row in range(0, SIDE, 2):
        centred = load_rows(drawn, (row + 1) * DRAWN + 1, DRAWN) - total(values) / AREA
        store(taps, row * SIDE, centred)
        squares = squares + centred * centred
    return total(squares) + 1e-3


@inlined
def _sum_columns(window: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> None:
    """Over a patch's height, from each row on. They are whole numbers, and so exact."""
    values, powers, middle = full(0.0), full(0.0), window[(WINDOW + 1) * WINDOW // 2]
    for row in range(SIDE + 2 * REACH - 1):
        new = load(window, row * WINDOW) - middle
        values, powers = values + new, powers + new * new
        if row >= SIDE - 1:
            at = (row - SIDE + 1) * WINDOW
            store(sums, at, values)
            store(squares, at, powers)
            old = load(window, at) - middle
            values, powers = values - old, powers - old * old


@inlined
def _energies(sums: np.ndarray, squares: np.ndarray, start: int) -> Vector:
    values = powers = full(0.0)
    for at in range(start, start + SIDE):
        values, powers = values + load_rows(sums, at, WINDOW), powers + load_rows(squares, at, WINDOW)
    return maximum(powers - values * values * (1 / AREA), 1.0)
