"""The CPU form of the blur, extrema and localization kernels in glsl/.

An octave is made a tile at a time. A tile stays in cache, and its fixed width makes every neighbour a constant offset.
"""

import functools
import itertools
import threading
from typing import NamedTuple

import numpy as np

from arfeatures import simd
from arfeatures.detect.backend import LAYER, RESPONSE, X, Y
from arfeatures.detect.layout import EDGE_LIMIT, FIRST_BLURS, LEVELS, MARGIN, MIN_RESPONSE, SCALES, STAGGER
from arfeatures.native import helper, inlined, jit
from arfeatures.simd import (
    LANES,
    Vector,
    absolute,
    add_pairs,
    as_floats,
    at_least,
    evens,
    load,
    load_folded,
    local,
    maximum,
    no_sums,
    prefetch,
    store,
    trailing_zeros,
)

WIDTH, MAX_HEIGHT = 64, 192  # of a tile, in samples
PITCH = WIDTH - 2  # from one tile to the next, since the outermost samples are only neighbours
_INNER = (1 << WIDTH - 1) - 2  # a bit for each of the others
_RADII = tuple(len(weights) - 1 for weights in FIRST_BLURS)
_REACH = _RADII[-1]
_ROW = LEVELS * WIDTH  # a tile's row holds one of each level
_LINE = WIDTH + 2 * LANES  # a row of the source, with at least the reach on each side
_TAPS = _REACH + 1 + (_REACH + 1) % 2  # of half a kernel, in whole pairs
UNIT = 64  # a grey level, in all but the frame and the cells: as integers, two samples add up within 16 bits
_WHOLE = 2**15  # the sum of a kernel in integers
_AHEAD = 16  # rows by which the source is fetched early
_ROWS_AT_ONCE = 12  # that are searched while they are in the nearest cache
_BOUNDS = 2 * (_ROWS_AT_ONCE * WIDTH + LANES)


class Sweep(NamedTuple):
    """The making of one octave, from the frame or else from the `source` that the one before has left."""

    frame: np.ndarray
    source: np.ndarray
    across: np.ndarray  # see `kernels`
    down: np.ndarray
    width: int
    cell: int
    first_kept: int  # level
    kept: np.ndarray  # (levels, columns of tiles, height, WIDTH)
    next_source: np.ndarray  # with room for a tile beyond its width
    cells: np.ndarray  # each one's strongest extremum, as in `Extrema`
    strengths: np.ndarray  # the size of its response, or 0 if there is none


@functools.cache
def kernels(blurs: tuple[tuple[float, ...], ...]) -> tuple[np.ndarray, np.ndarray]:
    """A sweep's weights: across in integers, where the centre counts twice, and down."""
    weights = np.array([np.pad(each, (0, _TAPS - len(each))) for each in blurs])
    across = np.rint(weights * _WHOLE)
    across[:, 0] = _WHOLE // 2 - across[:, 1:].sum(axis=1)
    return across.astype(np.int16).ravel(), (weights / _WHOLE).astype(np.float32).ravel()


class _Scratch(threading.local):
    def __init__(self) -> None:
        rows = MAX_HEIGHT + 2 * _REACH + 3
        self.arrays = simd.zeros(rows * _ROW), simd.zeros(rows * _LINE, np.int16), np.empty(4 * rows, np.int64)


_scratch = _Scratch()


def sweep_band(first_row: int, end_row: int, sweep: Sweep) -> None:
    """For some rows of cells. No tile parts a cell's rows, so that ties never depend on the number of bands."""
    rows, count = end_row - first_row, -(-(end_row - first_row) // (MAX_HEIGHT // sweep.cell))
    edges = [min((first_row + rows * n // count) * sweep.cell, sweep.kept.shape[2]) for n in range(count + 1)]
    for start, stop in itertools.pairwise(edges):
        _sweep(start, stop, sweep, *_scratch.arrays)


@jit
def _sweep(start: int, stop: int, sweep: Sweep, tile: np.ndarray, lines: np.ndarray, found: np.ndarray) -> None:
    """A row of tiles."""
    top, rows = start - 1, stop - start + 2
    first, end = max(start, MARGIN) - top, min(stop, sweep.kept.shape[2] - MARGIN) - top
    for left in range(0, sweep.width, PITCH):
        _fetch(sweep, left - LANES, top - _REACH, rows + 1 + 2 * _REACH, lines)
        _blur_across(lines, rows + 1 + 2 * _REACH, sweep.across, tile)
        for pair in range(0, rows, 2):
            _blur_down(tile, pair, sweep.down)
            for row in range(max(pair, 1), min(pair + 2, rows - 1)):
                _keep(tile[row * _ROW :], left, top + row, sweep)
        _choose(tile, found[: _find_extrema(tile, first, end, found)], left, top, sweep)


@inlined
def _fetch_from(source: np.ndarray, unit: int, width: int, left: int, top: int, rows: int, lines: np.ndarray) -> None:
    first, end = max(-left, 0), min(width - left, _LINE)
    for row in range(rows):
        y = min(max(top + row, 0), len(source) - 1)
        line, samples = lines[row * _LINE :], source[y][left + first :]
        prefetch(source, (y + _AHEAD) * source.shape[1] + left + _LINE - 1)
        if end - first == _LINE:  # a loop of a known length is several times as fast
            for x in range(_LINE):
                line[x] = unit * samples[x]
            continue
        inside, before, after = line[first:], unit * samples[0], unit * samples[end - first - 1]
        for x in range(_LINE):
            line[x] = before if x < first else after
        for x in range(end - first):
            inside[x] = unit * samples[x]


@helper
def _fetch(sweep: Sweep, left: int, top: int, rows: int, lines: np.ndarray) -> None:
    """Part of the source. Its edges repeat."""
    if len(sweep.frame):
        _fetch_from(sweep.frame, UNIT, sweep.width, left, top, rows, lines)
    else:
        _fetch_from(sweep.source, 1, sweep.width, left, top, rows, lines)


@inlined
def _convolved(pairs: tuple[Vector, ...], weights: np.ndarray, level: int) -> Vector:
    sums = no_sums()
    for n in range(_RADII[level] // 2 + 1):
        sums = add_pairs(sums, pairs[n], weights, level * _TAPS + 2 * n)
    return as_floats(sums)


@helper
def _blur_across(lines: np.ndarray, rows: int, weights: np.ndarray, tile: np.ndarray) -> None:
    """All levels from one set of reads."""
    for row in range(rows):
        for x in range(0, WIDTH, LANES):
            at, to = row * _LINE + LANES + x, row * _ROW + x
            near = load_folded(lines, at, 0), load_folded(lines, at, 2), load_folded(lines, at, 4)
            pairs = (*near, load_folded(lines, at, 6), load_folded(lines, at, 8), load_folded(lines, at, 10))
            store(tile, to, _convolved(pairs, weights, 0))
            store(tile, to + WIDTH, _convolved(pairs, weights, 1))
            store(tile, to + 2 * WIDTH, _convolved(pairs, weights, 2))
            store(tile, to + 3 * WIDTH, _convolved(pairs, weights, 3))
            store(tile, to + 4 * WIDTH, _convolved(pairs, weights, 4))


@inlined
def _blur_two_rows(tile: np.ndarray, at: int, blurs: np.ndarray, level: int) -> None:
    """They share their reads. Results lie higher by the reach, where no later row needs the half-blurred ones."""
    middle = at + _REACH * _ROW + level * WIDTH
    above, below = load(tile, middle), load(tile, middle + _ROW)
    upper, lower = blurs[level * _TAPS] * above, blurs[level * _TAPS] * below
    for k in range(1, _RADII[level] + 1):
        higher, deeper = load(tile, middle - k * _ROW), load(tile, middle + (k + 1) * _ROW)
        weight = blurs[level * _TAPS + k]
        upper, lower = upper + weight * (higher + below), lower + weight * (above + deeper)
        above, below = higher, deeper
    store(tile, at + level * WIDTH, upper)
    store(tile, at + level * WIDTH + _ROW, lower)


@inlined
def _blur_down(tile: np.ndarray, row: int, blurs: np.ndarray) -> None:
    """Each level has a kernel of its own length, and so its own code."""
    for at in range(row * _ROW, row * _ROW + WIDTH, LANES):
        _blur_two_rows(tile, at, blurs, 0)
        _blur_two_rows(tile, at, blurs, 1)
        _blur_two_rows(tile, at, blurs, 2)
        _blur_two_rows(tile, at, blurs, 3)
        _blur_two_rows(tile, at, blurs, 4)


@inlined
def _keep(row: np.ndarray, left: int, y: int, sweep: Sweep) -> None:
    for level in range(len(sweep.kept)):
        kept = sweep.kept[level, np.uint64(left) // np.uint64(PITCH), np.uint64(y)]
        for x in range(0, WIDTH, LANES):
            store(kept, x, load(row, (sweep.first_kept + level) * WIDTH + x))
    if y % 2 == 0:
        halved = sweep.next_source[y // 2][left // 2 :]
        for x in range(0, WIDTH, 2 * LANES):
            samples = evens(load(row, SCALES * WIDTH + x), load(row, SCALES * WIDTH + x + LANES))
            store(halved, x // 2, samples)


@inlined
def _strength(tile: np.ndarray, at: int) -> Vector:
    return absolute(load(tile, at) - load(tile, at + WIDTH))


@inlined
def _strongest_layers(tile: np.ndarray, at: int) -> tuple[Vector, Vector]:
    """Among each inner layer and the two beside it."""
    inner = maximum(maximum(_strength(tile, at + WIDTH), _strength(tile, at + 2 * WIDTH)), UNIT * MIN_RESPONSE)
    return maximum(_strength(tile, at), inner), maximum(inner, _strength(tile, at + 3 * WIDTH))


@helper
def _bound(tile: np.ndarray, first: int, end: int, bounds: np.ndarray) -> None:
    """For each sample of an inner layer, the greatest strength in the rows and layers around it."""
    for x in range(0, WIDTH, LANES):
        up, middle = _strongest_layers(tile, (first - 1) * _ROW + x), _strongest_layers(tile, first * _ROW + x)
        for row in range(first, end):
            down = _strongest_layers(tile, (row + 1) * _ROW + x)
            for n in range(2):
                store(bounds, LANES + (2 * (row - first) + n) * WIDTH + x, maximum(maximum(up[n], middle[n]), down[n]))
            up, middle = middle, down


@helper
def _find_extrema(tile: np.ndarray, first: int, end: int, found: np.ndarray) -> int:
    """Fills `found` with pairs: where a layer's row starts, and a bit for each of its extrema. Gives their length."""
    count, bounds = 0, local(_BOUNDS, np.float32)
    for top in range(first, end, _ROWS_AT_ONCE):
        bottom = min(top + _ROWS_AT_ONCE, end)
        _bound(tile, top, bottom, bounds)
        for row in range(top, bottom):
            for n in range(2):
                start, bits = row * _ROW + (n + 1) * WIDTH, 0
                for x in range(0, WIDTH, LANES):
                    at = LANES + (2 * (row - top) + n) * WIDTH + x
                    highest = maximum(load(bounds, at), maximum(load(bounds, at - 1), load(bounds, at + 1)))
                    bits |= at_least(_strength(tile, start + x), highest) << x
                found[count], found[count + 1] = start, bits & _INNER
                count += 2 * (bits & _INNER != 0)
    return count


@helper
def _choose(tile: np.ndarray, found: np.ndarray, left: int, top: int, sweep: Sweep) -> None:
    """Each cell takes the strongest extremum that is a blob."""
    side, columns = np.uint32(sweep.cell), (sweep.width + sweep.cell - 1) // sweep.cell
    for n in range(0, len(found), 2):
        start, bits = found[n], found[n + 1]
        y = top + start // _ROW
        first_cell = np.uint32(y) // side * columns
        while bits:
            at, x, bits = start + trailing_zeros(bits), left + trailing_zeros(bits), bits & bits - 1
            index, strength = first_cell + np.uint32(x - STAGGER) // side, abs(_difference(tile, at))
            if MARGIN <= x < sweep.width - MARGIN and strength > sweep.strengths[index] and _is_blob(tile, at):
                cell, sweep.strengths[index] = sweep.cells[index], strength
                cell[X], cell[Y], cell[LAYER] = x, y, start % _ROW // WIDTH
                _localize(tile, at, cell)


@inlined
def _difference(tile: np.ndarray, at: int) -> np.float32:
    return (tile[np.uint64(at)] - tile[np.uint64(at + WIDTH)]) * np.float32(1 / UNIT)


@inlined
def _three(tile: np.ndarray, at: int) -> tuple[np.float32, np.float32, np.float32]:
    return _difference(tile, at - 1), _difference(tile, at), _difference(tile, at + 1)


@inlined
def _is_blob(tile: np.ndarray, at: int) -> bool:
    up, (before, value, after), down = _three(tile, at - _ROW), _three(tile, at), _three(tile, at + _ROW)
    xx, yy, xy = before + after - 2 * value, up[1] + down[1] - 2 * value, 0.25 * (up[0] + down[2] - up[2] - down[0])
    first = (value != before) & (value != up[0]) & (value != up[1]) & (value != up[2])  # of equal neighbours
    return first & (EDGE_LIMIT * (xx * yy - xy * xy) > (xx + yy) ** 2)


@inlined
def _localize(tile: np.ndarray, at: int, cell: np.ndarray) -> None:
    cell[RESPONSE] = response = _difference(tile, at)
    for layer in range(3):
        for row in range(3):
            for column in range(3):
                offset = (layer - 1) * WIDTH + (row - 1) * _ROW + column - 1
                cell[9 * layer + 3 * row + column] = _difference(tile, at + offset) - response
