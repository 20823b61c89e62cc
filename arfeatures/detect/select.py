"""Chooses a short, well-spread list of extrema from the cell table."""

from __future__ import annotations

import functools

import numpy as np

from arfeatures.detect.layout import STAGGER, Layout

DISTRICTS = 48  # parts of the frame, in each of which contrast is judged separately
CONTRAST_LEVELLING = 0.7  # exponent: 0 ranks by plain response, 1 by response relative to the district's
OCTAVE_BONUS = 1.5  # factor per octave: coarse features are few, and they outlast blur and noise
LIST_COLUMNS = 8  # two texels


@functools.lru_cache(16)
def _cell_origins(layout: Layout) -> np.ndarray:
    """For every cell: left, top, side, octave and district."""
    table = np.empty((5, layout[-1].end_cell), np.int32)
    district_side = max(1, int((layout[0].width * layout[0].height / DISTRICTS) ** 0.5))
    for index, octave in enumerate(layout):
        rows, columns = np.divmod(np.arange(octave.end_cell - octave.first_cell), octave.columns)
        x, y = ((at * octave.cell + octave.cell // 2 << index) // district_side for at in (columns, rows))
        district = y * (layout[0].width // district_side + 1) + x
        parts = (STAGGER + columns * octave.cell, rows * octave.cell, octave.cell, index, district)
        table[:, octave.first_cell : octave.end_cell] = np.broadcast_arrays(*parts)
    return table


def select(cells: np.ndarray, layout: Layout, count: int, mask: np.ndarray | None) -> np.ndarray:
    """Up to `count` extrema, by octave: float32 rows of x, y, layer, octave, response and padding."""
    origins = _cell_origins(layout)
    chosen = np.flatnonzero(cells[:, 0] != 0)
    if mask is not None:
        x, y, _, octave = _decode(cells, origins, chosen)
        chosen = chosen[mask[y << octave, x << octave] != 0]
    if len(chosen) > count:
        strength, district = np.abs(cells[chosen, 0]), origins[4, chosen]
        contrast = np.bincount(district, strength) / np.maximum(np.bincount(district), 1) + 1e-9
        bonus = OCTAVE_BONUS ** np.arange(len(layout))
        priority = strength * (contrast**-CONTRAST_LEVELLING)[district] * bonus[origins[3, chosen]]
        chosen = chosen[np.sort(np.argpartition(priority, -count)[-count:])]
    listed = np.zeros((len(chosen), LIST_COLUMNS), np.float32)
    listed.T[:5] = (*_decode(cells, origins, chosen), cells[chosen, 0])
    return listed


def _decode(cells: np.ndarray, origins: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, ...]:
    left, top, side, octave, _ = origins.take(chosen, axis=1)
    rest, x = np.divmod(cells[chosen, 1].astype(np.int32), side)
    layer, y = np.divmod(rest, side)
    return left + x, top + y, layer + 1, octave
