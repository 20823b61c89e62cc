"""Chooses a short, well-spread list of extrema from the cell table, as glsl/select_*.glsl do."""

import functools
import math

import numpy as np

from arfeatures.detect.backend import COLUMNS, OCTAVE, Extrema, X, Y
from arfeatures.detect.layout import (
    CONTRAST_LEVELLING,
    OCTAVE_BONUS,
    RANK_OF_ONE,
    RANKS,
    RANKS_PER_DOUBLING,
    Layout,
    districts_of,
)
from arfeatures.native import allocating, jit
from arfeatures.simd import LANES, load, store


@functools.lru_cache(16)
def _homes(layout: Layout) -> np.ndarray:
    """Every cell's octave and district."""
    table, (side, across, _) = np.empty((2, layout[-1].end_cell), np.intp), districts_of(layout)
    for index, octave in enumerate(layout):
        rows, columns = np.divmod(np.arange(octave.end_cell - octave.first_cell), octave.columns)
        x, y = ((at * octave.cell + octave.cell // 2 << index) // side for at in (columns, rows))
        table[:, octave.first_cell : octave.end_cell] = np.broadcast_arrays(index, y * across + x)
    return table


def select(cells: np.ndarray, strengths: np.ndarray, layout: Layout, count: int, mask: np.ndarray | None) -> Extrema:
    """From each cell's extremum, and the size of its response, which is 0 where there is none."""
    octaves, districts = _homes(layout)
    if mask is not None:
        x, y = cells[:, X : Y + 1].T.astype(int) << octaves
        strengths = strengths * (mask[y, x] != 0)
    table, logarithms = np.empty((count, COLUMNS), np.float32), np.log2(np.maximum(strengths, 1e-9))
    return Extrema(table[: _select(cells, strengths, logarithms, octaves, districts, table)])


@jit
def _select(
    cells: np.ndarray,
    strengths: np.ndarray,
    logarithms: np.ndarray,
    octaves: np.ndarray,
    districts: np.ndarray,
    table: np.ndarray,
) -> int:
    """The cells of the highest ranks, in their order. Those of the rank that fills the table are taken as they come."""
    ranks, counts = np.empty(len(cells), np.uint8), np.empty(RANKS, np.int64)
    _rank(strengths, logarithms, octaves, districts, ranks)
    for rank in range(RANKS):
        counts[rank] = 0
    for cell in range(len(cells)):
        counts[ranks[cell]] += 1
    last, spare, filled = RANKS - 1, len(table), 0
    while last > 1 and counts[last] < spare:
        last, spare = last - 1, spare - counts[last]
    for cell in range(len(cells)):
        if ranks[cell] >= last + (spare <= 0):
            for k in range(0, COLUMNS, LANES):
                store(table[filled], k, load(cells[cell], k))
            table[filled, OCTAVE], filled, spare = octaves[cell], filled + 1, spare - (ranks[cell] == last)
    return filled


@allocating
def _rank(
    strengths: np.ndarray, logarithms: np.ndarray, octaves: np.ndarray, districts: np.ndarray, ranks: np.ndarray
) -> None:
    """By each one's strength, relative to its district's mean. An empty cell gets 0."""
    most = 0
    for district in districts:
        most = max(most, district + 1)
    sums, counts = np.empty(most), np.empty(most)
    for district in range(most):
        sums[district] = counts[district] = 1e-9
    for cell, district in enumerate(districts):
        sums[district], counts[district] = sums[district] + strengths[cell], counts[district] + (strengths[cell] > 0)
    for district in range(most):
        sums[district] = CONTRAST_LEVELLING * math.log2(sums[district] / counts[district])
    for cell, district in enumerate(districts):
        levelled = logarithms[cell] - sums[district] + math.log2(OCTAVE_BONUS) * octaves[cell]
        ranks[cell] = int(min(max(RANKS_PER_DOUBLING * levelled + RANK_OF_ONE, 1), RANKS - 1)) * (strengths[cell] > 0)
