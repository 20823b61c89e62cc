"""Chooses a short, well-spread list of extrema from the cell table, as glsl/select_*.glsl do."""

import functools

import numpy as np

from arfeatures.detect.backend import OCTAVE, Extrema, X, Y
from arfeatures.detect.layout import (
    CONTRAST_LEVELLING,
    OCTAVE_BONUS,
    RANK_OF_ONE,
    RANKS,
    RANKS_PER_DOUBLING,
    Layout,
    districts_of,
)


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
    (octaves, districts), chosen = _homes(layout), np.flatnonzero(strengths > 0)
    if mask is not None:
        x, y = cells[chosen, X : Y + 1].T.astype(int) << octaves[chosen]
        chosen = chosen[mask[y, x] != 0]
    if len(chosen) > count:
        strength, district = strengths[chosen], districts[chosen]
        contrast = np.bincount(district, strength) / np.maximum(np.bincount(district), 1) + 1e-9
        levelled = np.log2(strength) - (CONTRAST_LEVELLING * np.log2(contrast))[district]
        ranks = RANKS_PER_DOUBLING * (levelled + np.log2(OCTAVE_BONUS) * octaves[chosen]) + RANK_OF_ONE
        order = np.argsort(~ranks.clip(1, RANKS - 1).astype(np.uint8), kind="stable")
        chosen = chosen[np.sort(order[:count])]
    table = cells.take(chosen, axis=0)
    table[:, OCTAVE] = octaves[chosen]
    return Extrema(table)
