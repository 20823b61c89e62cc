"""The CPU form of the blur, extrema and localization kernels in glsl/.

An octave is made a tile at a time. A tile stays in cache, and its fixed width makes every neighbour a constant offset.
Samples are 16-bit integers, whose rounding is far below any camera's noise.
"""

import functools
import itertools
import math
import threading
from typing import NamedTuple

import numpy as np

from arfeatures import simd
from arfeatures.detect.backend import LAYER, RESPONSE, X, Y
from arfeatures.detect.layout import EDGE_LIMIT, FIRST_BLURS, LEVELS, MARGIN, MIN_RESPONSE, SCALES, STAGGER
from arfeatures.native import helper, inlined, jit
from arfeatures.simd import (
    WORDS,
    Words,
    absolute,
    at_least,
    evens,
    full_words,
    halved,
    load_words,
    local,
    maximum,
    prefetch,
    repeated_pair,
    scaled,
    store,
    trailing_zeros,
)

WIDTH, MAX_HEIGHT = 64, 192  # of a tile, in samples
PITCH = WIDTH - 2  # from one tile to the next, since the outermost samples are only neighbours
_INNER = (1 << WIDTH - 1) - 2  # a bit for each of the others
_RADII = tuple(len(weights) - 1 for weights in FIRST_BLURS)
_REACH = _RADII[-1]
_ROW = LEVELS * WIDTH  # a tile's row holds one of each level
_SIDE = WORDS // 2  # samples of the source on each side of a tile: at least the reach
_LINE = WIDTH + 2 * _SIDE
_TAPS = _REACH + 1  # of half a kernel
UNIT = 128  # a grey level, in all but the frame and the cells: two samples add up within 16 bits
_WHOLE = 2**16  # the sum of half a kernel in integers
_FAINTEST = math.ceil(UNIT * MIN_RESPONSE)
_AHEAD = 16  # rows by which the source is fetched early
_ROWS_AT_ONCE = 12  # that are searched while they are in the nearest cache
_BOUNDS = 2 * (_ROWS_AT_ONCE * WIDTH + WORDS)


class Sweep(NamedTuple):
    """The making of one octave, from the frame or else from the `source` that the one before has left."""

    frame: np.ndarray
    source: np.ndarray
    weights: np.ndarray  # see `kernels`
    width: int
    cell: int
    first_kept: int  # level
    kept: np.ndarray  # (levels, columns of tiles, height, WIDTH)
    next_source: np.ndarray  # with room for a tile beyond its width
    cells: np.ndarray  # each one's strongest extremum, as in `Extrema`
    strengths: np.ndarray  # the size of its response, or 0 if there is none


@functools.cache
def kernels(blurs: tuple[tuple[float, ...], ...]) -> np.ndarray:
    """(levels, taps, 2): each weight twice. They give twice the blur, so that one more bit survives their products."""
    weights = np.rint(2 * _WHOLE * np.array([np.pad(each, (0, _TAPS - len(each))) for each in blurs]))
    weights[:, 0] = np.minimum(_WHOLE - weights[:, 1:].sum(axis=1), _WHOLE - 1)  # the centre is folded onto itself
    return weights.astype(np.uint16)[..., None].repeat(2, axis=2)


class _Scratch(threading.local):
    def __init__(self) -> None:
        rows = MAX_HEIGHT + 2 * _REACH + 3
        self.arrays = *(simd.zeros(rows * length, np.int16) for length in (_ROW, _LINE)), np.empty(4 * rows, np.int64)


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
        _fetch(sweep, left - _SIDE, top - _REACH, rows + 1 + 2 * _REACH, lines)
        _blur_across(lines, rows + 1 + 2 * _REACH, sweep.weights, tile)
        for pair in range(0, rows, 2):
            _blur_down(tile, pair, sweep.weights)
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
def _rounding(level: int) -> Words:
    """What a level's products and its halving cut off, on average."""
    return full_words(_RADII[level] // 2 + 1)


@inlined
def _weighted(folded: Words, weights: np.ndarray, level: int, tap: int) -> Words:
    """`folded` is the sum of the two samples at that distance."""
    return scaled(folded, repeated_pair(weights, 2 * (level * _TAPS + tap)))


@inlined
def _convolved(lines: np.ndarray, at: int, weights: np.ndarray, level: int) -> Words:
    sums = _rounding(level)
    for tap in range(_RADII[level] + 1):
        sums = sums + _weighted(load_words(lines, at - tap) + load_words(lines, at + tap), weights, level, tap)
    return halved(sums)


@helper
def _blur_across(lines: np.ndarray, rows: int, weights: np.ndarray, tile: np.ndarray) -> None:
    """No level is stored before all are known, so that they share their reads."""
    for row in range(rows):
        for x in range(0, WIDTH, WORDS):
            at = row * _LINE + _SIDE + x
            levels = (
                _convolved(lines, at, weights, 0),
                _convolved(lines, at, weights, 1),
                _convolved(lines, at, weights, 2),
                _convolved(lines, at, weights, 3),
                _convolved(lines, at, weights, 4),
            )
            for level in range(LEVELS):
                store(tile, row * _ROW + level * WIDTH + x, levels[level])


@inlined
def _blur_two_rows(tile: np.ndarray, at: int, weights: np.ndarray, level: int) -> None:
    """They share their reads. Results lie higher by the reach, where no later row needs the half-blurred ones."""
    middle = at + _REACH * _ROW + level * WIDTH
    upper = lower = _rounding(level)
    above, below = load_words(tile, middle + _ROW), load_words(tile, middle)
    for tap in range(_RADII[level] + 1):
        higher, deeper = load_words(tile, middle - tap * _ROW), load_words(tile, middle + (tap + 1) * _ROW)
        upper = upper + _weighted(higher + below, weights, level, tap)
        lower = lower + _weighted(above + deeper, weights, level, tap)
        above, below = higher, deeper
    store(tile, at + level * WIDTH, halved(upper))
    store(tile, at + level * WIDTH + _ROW, halved(lower))


@inlined
def _blur_down(tile: np.ndarray, row: int, weights: np.ndarray) -> None:
    """Each level has a kernel of its own length, and so its own code."""
    for at in range(row * _ROW, row * _ROW + WIDTH, WORDS):
        _blur_two_rows(tile, at, weights, 0)
        _blur_two_rows(tile, at, weights, 1)
        _blur_two_rows(tile, at, weights, 2)
        _blur_two_rows(tile, at, weights, 3)
        _blur_two_rows(tile, at, weights, 4)


@inlined
def _keep(row: np.ndarray, left: int, y: int, sweep: Sweep) -> None:
    for level in range(len(sweep.kept)):
        kept = sweep.kept[level, np.uint64(left) // np.uint64(PITCH), np.uint64(y)]
        for x in range(0, WIDTH, WORDS):
            store(kept, x, load_words(row, (sweep.first_kept + level) * WIDTH + x))
    if y % 2 == 0:
        samples = evens(load_words(row, SCALES * WIDTH), load_words(row, SCALES * WIDTH + WORDS))
        store(sweep.next_source[y // 2], left // 2, samples)


@inlined
def _strength(tile: np.ndarray, at: int) -> Words:
    return absolute(load_words(tile, at) - load_words(tile, at + WIDTH))


@inlined
def _strongest_layers(tile: np.ndarray, at: int) -> tuple[Words, Words]:
    """Among each inner layer and the two beside it."""
    inner = maximum(maximum(_strength(tile, at + WIDTH), _strength(tile, at + 2 * WIDTH)), full_words(_FAINTEST))
    return maximum(_strength(tile, at), inner), maximum(inner, _strength(tile, at + 3 * WIDTH))


@helper
def _bound(tile: np.ndarray, first: int, end: int, bounds: np.ndarray) -> None:
    """For each sample of an inner layer, the greatest strength in the rows and layers around it."""
    for x in range(0, WIDTH, WORDS):
        up, middle = _strongest_layers(tile, (first - 1) * _ROW + x), _strongest_layers(tile, first * _ROW + x)
        for row in range(first, end):
            down = _strongest_layers(tile, (row + 1) * _ROW + x)
            for n in range(2):
                store(bounds, WORDS + (2 * (row - first) + n) * WIDTH + x, maximum(maximum(up[n], middle[n]), down[n]))
            up, middle = middle, down


@helper
def _find_extrema(tile: np.ndarray, first: int, end: int, found: np.ndarray) -> int:
    """Fills `found` with pairs: where a layer's row starts, and a bit for each of its extrema. Gives their length."""
    count, bounds = 0, local(_BOUNDS, np.int16)
    for top in range(first, end, _ROWS_AT_ONCE):
        bottom = min(top + _ROWS_AT_ONCE, end)
        _bound(tile, top, bottom, bounds)
        for row in range(top, bottom):
            for n in range(2):
                start, bits = row * _ROW + (n + 1) * WIDTH, 0
                for x in range(0, WIDTH, WORDS):
                    at = WORDS + (2 * (row - top) + n) * WIDTH + x
                    highest = maximum(
                        load_words(bounds, at), maximum(load_words(bounds, at - 1), load_words(bounds, at + 1))
                    )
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
    return np.float32(tile[np.uint64(at)] - tile[np.uint64(at + WIDTH)]) * np.float32(1 / UNIT)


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
