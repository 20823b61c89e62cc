"""The CPU forms of the dense kernels in glsl/."""

from typing import NamedTuple

import numpy as np

from arfeatures import simd
from arfeatures.detect.layout import (
    EDGE_LIMIT,
    FIRST_BLURS,
    LAYERS,
    LEVELS,
    MARGIN,
    MIN_RESPONSE,
    PATCH_SAMPLES,
    RING_RADII,
    SPOKES,
    STAGGER,
)
from arfeatures.native import helper, inlined, jit
from arfeatures.simd import LANES, Vector, at_least, load, maximum, minimum, store, trailing_zeros

#: A cell's strongest extremum, if `response` is not 0, and its 3x3x3 neighbourhood less that response.
CELL = np.dtype([("response", "f4"), ("place", "f4", 3), ("block", "f4", 27)])  # a place is x, y and layer

_REACH = len(FIRST_BLURS[-1]) - 1
_WINDOW = 2 * _REACH + 1  # rows
_PAD = 16  # samples on each side of a row: whole vectors, and at least the reach
_RINGS = np.outer(RING_RADII, np.exp(2j * np.pi * np.arange(SPOKES) / SPOKES)).ravel()
_RING_X, _RING_Y = _RINGS.real.astype(np.float32), _RINGS.imag.astype(np.float32)


class Sweep(NamedTuple):
    """The making of one octave, from the frame or else from a level of the one before."""

    frame: np.ndarray
    finer: np.ndarray
    blurs: tuple[tuple[np.float32, ...], ...]
    width: int
    cell: int
    first_kept: int  # level
    kept: np.ndarray  # (levels, height, stride); the other levels never leave the cache
    cells: np.ndarray


@jit
def sweep_band(first_row: int, end_row: int, sweep: Sweep) -> None:
    """Blur, difference, extrema and localization for some rows of cells, a row of samples at a time."""
    count, height, stride = sweep.kept.shape
    length, start, stop = stride + 2 * _PAD, first_row * sweep.cell, min(end_row * sweep.cell, height)
    window, columns = simd.zeros(2 * _WINDOW * length), simd.zeros(LEVELS * length)
    levels, dog, bounds = simd.zeros(LEVELS * length), simd.zeros(3 * LAYERS * length), simd.zeros(5 * length)
    for y in range(start - 1 - 2 * _REACH, stop + 1):
        slot = (y + _REACH) % _WINDOW
        _fetch(sweep, min(max(y + _REACH, 0), height - 1), window[slot * length : (slot + 1) * length])
        for x in range(slot * length, (slot + 1) * length, LANES):  # a second copy keeps the rows in order
            store(window, x + _WINDOW * length, load(window, x))
        if y < start - 1:
            continue
        _blur(window[(slot + 1 + _REACH) * length :], length, sweep.blurs, columns, levels)
        for level in range(count if start <= y < stop else 0):
            for x in range(0, stride, LANES):
                store(
                    sweep.kept, (level * height + y) * stride + x, load(levels, (sweep.first_kept + level) * length + x)
                )
        _difference(levels, length, y, dog, bounds)
        if start < y and MARGIN < y <= height - MARGIN:
            _extrema(dog, bounds, length, y - 1, sweep)


@helper
def _fetch(sweep: Sweep, y: int, row: np.ndarray) -> None:
    """A row of the source. Its edges repeat."""
    line, width = row[_PAD:], sweep.width
    if len(sweep.frame):
        pixels = sweep.frame[y]
        for x in range(width):
            line[x] = pixels[x]
    else:
        samples = sweep.finer[2 * y]
        for x in range(width):
            line[x] = samples[2 * x]
    for x in range(_PAD):
        row[x] = line[0]
    for x in range(width, len(line)):
        line[x] = line[width - 1]


@inlined
def _convolved(samples: np.ndarray, at: int, step: int, weights: tuple[np.float32, ...]) -> Vector:
    total = weights[0] * load(samples, at)
    for k in range(1, len(weights)):
        total = total + weights[k] * (load(samples, at - k * step) + load(samples, at + k * step))
    return total


@inlined
def _blur_across(columns: np.ndarray, start: int, length: int, weights: tuple, levels: np.ndarray) -> None:
    for x in range(start, start + length - 2 * _PAD, LANES):
        store(levels, x, _convolved(columns, x + _PAD, 1, weights))


@helper
def _blur(middle: np.ndarray, length: int, blurs: tuple, columns: np.ndarray, levels: np.ndarray) -> None:
    """A row of every level. Each of the five has a kernel of its own length, and so its own code."""
    a, b, c, d, e = blurs
    for x in range(0, length, LANES):
        sums = (
            _convolved(middle, x, length, a),
            _convolved(middle, x, length, b),
            _convolved(middle, x, length, c),
            _convolved(middle, x, length, d),
            _convolved(middle, x, length, e),
        )
        for level in range(LEVELS):
            store(columns, level * length + x, sums[level])
    _blur_across(columns, 0, length, a, levels)
    _blur_across(columns, length, length, b, levels)
    _blur_across(columns, 2 * length, length, c, levels)
    _blur_across(columns, 3 * length, length, d, levels)
    _blur_across(columns, 4 * length, length, e, levels)


@inlined
def _column_range(levels: np.ndarray, dog: np.ndarray, at: int, length: int, rows: tuple) -> tuple[Vector, Vector]:
    new, first, second = load(levels, at) - load(levels, at + length), load(dog, rows[1] + at), load(dog, rows[2] + at)
    store(dog, rows[0] + at, new)
    return maximum(new, maximum(first, second)), minimum(new, minimum(first, second))


@helper
def _difference(levels: np.ndarray, length: int, y: int, dog: np.ndarray, bounds: np.ndarray) -> None:
    """Adds a row to the three that `dog` holds. Each inner layer gets bounds over them and the layers beside it."""
    rows = y % 3 * LAYERS * length, (y + 1) % 3 * LAYERS * length, (y + 2) % 3 * LAYERS * length
    for x in range(0, length - 2 * _PAD, LANES):
        finer, own = _column_range(levels, dog, x, length, rows), _column_range(levels, dog, x + length, length, rows)
        for layer in range(1, LAYERS - 1):
            coarser, at = (
                _column_range(levels, dog, x + (layer + 1) * length, length, rows),
                (2 * layer - 1) * length + x,
            )
            store(bounds, at, maximum(maximum(finer[0], own[0]), maximum(coarser[0], MIN_RESPONSE)))
            store(bounds, at + length, minimum(minimum(finer[1], own[1]), minimum(coarser[1], -MIN_RESPONSE)))
            finer, own = own, coarser


@helper
def _extrema(dog: np.ndarray, bounds: np.ndarray, length: int, y: int, sweep: Sweep) -> None:
    rows = (y - 1) % 3 * LAYERS * length, y % 3 * LAYERS * length, (y + 1) % 3 * LAYERS * length
    cells = sweep.cells[y // sweep.cell * ((sweep.width + sweep.cell - 1) // sweep.cell) :]
    for layer in range(1, LAYERS - 1):
        for left in range(0, sweep.width, LANES):
            values, high = load(dog, rows[1] + layer * length + left), (2 * layer - 1) * length + left
            highest = maximum(load(bounds, high), maximum(load(bounds, high - 1), load(bounds, high + 1)))
            low = high + length
            lowest = minimum(load(bounds, low), minimum(load(bounds, low - 1), load(bounds, low + 1)))
            found = at_least(values, highest) | at_least(lowest, values)
            while found:
                x, found = left + trailing_zeros(found), found & found - 1
                if MARGIN <= x < sweep.width - MARGIN:
                    cell = cells[np.uint32(x - STAGGER) // np.uint32(sweep.cell)]
                    at = layer * length + x
                    if abs(dog[rows[1] + at]) > abs(cell["response"]) and _is_blob(dog, rows, at):
                        _localize(dog, rows, at, length, cell)
                        cell["place"][0], cell["place"][1], cell["place"][2] = x, y, layer


@inlined
def _is_blob(dog: np.ndarray, rows: tuple, at: int) -> bool:
    up, middle, down = rows[0] + at, rows[1] + at, rows[2] + at
    value = dog[middle]
    if value == dog[middle - 1] or value == dog[up - 1] or value == dog[up] or value == dog[up + 1]:
        return False  # of equal neighbours the first wins
    xx, yy = dog[middle - 1] + dog[middle + 1] - 2 * value, dog[up] + dog[down] - 2 * value
    xy = 0.25 * (dog[up - 1] + dog[down + 1] - dog[up + 1] - dog[down - 1])
    return EDGE_LIMIT * (xx * yy - xy * xy) > (xx + yy) ** 2


@inlined
def _localize(dog: np.ndarray, rows: tuple, at: int, length: int, cell: np.void) -> None:
    cell["response"] = response = dog[rows[1] + at]
    for layer in range(3):
        for row in range(3):
            for column in range(3):
                sample = np.uint64(rows[row] + at + (layer - 1) * length + column - 1)
                cell["block"][9 * layer + 3 * row + column] = dog[sample] - response


@jit
def patches(
    start: int, stop: int, samples: np.ndarray, shapes: np.ndarray, listed: np.ndarray, rings: np.ndarray
) -> None:
    """`samples` holds every octave's inner levels; `shapes` gives each one's start, height, stride and width."""
    count, one = PATCH_SAMPLES + 1, np.float32(1)  # the last sample is the centre
    across, down, values = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.float32)
    corners = np.empty(count, np.uint32)
    for i in range(start, stop):
        octave = int(listed[i, 3])
        height, stride, width = shapes[octave, 1], shapes[octave, 2], shapes[octave, 3]
        upper = samples[shapes[octave, 0] + int(listed[i, 2] - 1) * height * stride :]
        lower = upper[stride:]
        x, y, sigma, gain = listed[i, 0], listed[i, 1], listed[i, 4], listed[i, 5]
        for k in range(PATCH_SAMPLES):
            across[k], down[k] = x + sigma * _RING_X[k], y + sigma * _RING_Y[k]
        across[-1], down[-1] = x, y
        for k in range(count):
            u = min(max(across[k], np.float32(0)), np.float32(width - 1))
            v = min(max(down[k], np.float32(0)), np.float32(height - 1))
            left, top = min(np.floor(u), np.float32(width - 2)), min(np.floor(v), np.float32(height - 2))
            across[k], down[k], corners[k] = u - left, v - top, np.int32(top) * np.int32(stride) + np.int32(left)
        for k in range(count):
            at, after = corners[k], corners[k] + np.uint32(1)
            a = upper[at] + across[k] * (upper[after] - upper[at])
            b = lower[at] + across[k] * (lower[after] - lower[at])
            values[k] = a + down[k] * (b - a)
        centre = values[-1]
        for k in range(PATCH_SAMPLES):
            contrast = gain * (values[k] - centre)
            rings[i, k] = np.int32(np.float32(128) + np.float32(127.5) * contrast / (one + abs(contrast)))
