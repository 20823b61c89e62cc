"""The textures of one frame size, and the draws that turn a frame into a list of extrema."""

import cv2
import numpy as np

from arfeatures.detect import layout as constants
from arfeatures.detect.backend import COLUMNS, LAYER, OCTAVE, Extrema, X, Y
from arfeatures.detect.layout import (
    CELL_TABLE_WIDTH,
    FIRST_BLURS,
    LATER_BLURS,
    LAYERS,
    LEVELS,
    MAX_OCTAVES,
    PAIRS,
    QUAD,
    RANKS,
    SCALES,
    Layout,
    districts_of,
)
from arfeatures.gl.context import TEXTURE_UNITS
from arfeatures.gl.programs import Kernels, Pipeline, source
from arfeatures.gl.surface import Surface, check_size
from arfeatures.native import jit

#: What every shader of the detector may name.
CONSTANTS = {name: value for name, value in vars(constants).items() if name.isupper()}
INNER_PAIR = (SCALES + 1) // 2  # of levels, which patches and the next octave read


def _sampled_together(octave_count: int) -> list[range]:
    """As many octaves as there are texture units for."""
    step = (TEXTURE_UNITS - 1) // PAIRS
    return [range(first, min(first + step, octave_count)) for first in range(0, octave_count, step)]


def localization_source(octave_count: int) -> str:
    """The generated kernels that gather 3x3 neighbourhoods from a pyramid of so many octaves."""
    return "\n".join(source("localize", octaves=group, **CONSTANTS) for group in _sampled_together(octave_count))


@jit
def _unpack(table: np.ndarray) -> int:
    """The places, which glsl/localize.glsl has fitted into half floats. Gives how many rows are filled."""
    for count, row in enumerate(table):
        quotients, kind = int(row[LAYER]), int(row[OCTAVE])
        if not kind:
            return count
        row[X], row[Y] = row[X] + 1024 * (quotients & 15), row[Y] + 1024 * (quotients >> 4)
        row[LAYER], row[OCTAVE] = kind & 3, kind >> 2
    return len(table)


class GlPyramid(Pipeline):
    """Everything is allocated, compiled and bound here, once. `extrema` then reads `frame` and `mask`."""

    def __init__(self, kernels: Kernels, layout: Layout, count: int, masked: bool) -> None:
        super().__init__(kernels, CONSTANTS)
        size = layout[0].width, layout[0].height
        check_size(kernels.ctx, size, "a frame")
        self.layout, self.frame = layout, self.surface(layout[0].quads, size[1], "f1")
        self.mask = self.surface(*size, "f1", 1) if masked else None
        self.gaussians: list[list[Surface]] = []
        self._sheets: dict[bool, Pipeline] = {}
        cells = self.surface(CELL_TABLE_WIDTH, layout[-1].end_cell // CELL_TABLE_WIDTH)
        for index in range(len(layout)):
            self._add_blurs(index)
        with self.side_by_side():
            for index in range(len(layout)):
                self._add_extrema(index, cells)
        listed, self._blocks = self._add_selection(cells, count), self.surface(COLUMNS // QUAD, count, "f2")
        with self.side_by_side():
            for group in _sampled_together(len(layout)):
                pairs = [pair for octave in group for pair in self.gaussians[octave]]
                self.add("localize", self._blocks, {"octaves": group}, pairs=pairs, list=listed)

    def extrema(self) -> Extrema:
        self.run()
        halves = self._blocks.read().reshape(-1, COLUMNS)
        table = cv2.add(halves, 0, dtype=cv2.CV_32F)  # NumPy converts half floats one by one
        return Extrema(table[: _unpack(table)])

    def bind_patches(self, listed: Surface, rings: Surface, together: bool) -> None:
        """One draw serves all octaves, or each has its own: a software renderer pays for every branch."""
        self._patches, step = self.own(Pipeline(self.kernels, CONSTANTS)), len(self.layout) if together else 1
        for first in range(0, len(self.layout), step):
            pairs = [octave[INNER_PAIR] for octave in self.gaussians[first : first + step]]
            self._patches.add("patches", rings, {"octave_count": step}, pairs=pairs, list=listed)

    def sample_patches(self, octaves: np.ndarray) -> None:
        """Of the listed features, whose sorted octaves are given."""
        draws = self._patches.draws
        edges = [*octaves.searchsorted(np.arange(len(draws))).tolist(), len(octaves)]
        for draw, start, stop in zip(draws, edges, edges[1:], strict=False):
            if stop > start:
                draw.run_rows(start, stop)

    def sheets(self, differences: bool) -> list[Surface]:
        """For each octave, its Gaussians or their differences side by side."""
        if differences not in self._sheets:
            sheets = self._sheets[differences] = self.own(Pipeline(self.kernels, CONSTANTS))
            for octave, pairs in zip(self.layout, self.gaussians, strict=True):
                sheet = sheets.surface((LAYERS if differences else LEVELS) * octave.quads, octave.height)
                sheets.add("side_by_side", sheet, {"differences": differences}, pairs=pairs)
        self._sheets[differences].run()
        return [draw.outputs[0] for draw in self._sheets[differences].draws]

    def _add_blurs(self, index: int) -> None:
        octave, blurs = self.layout[index], {"blurs": LATER_BLURS if index else FIRST_BLURS}
        halves, pairs = ([self.surface(octave.quads, octave.height, "u4") for _ in range(PAIRS)] for _ in range(2))
        finer = self.gaussians[-1][INNER_PAIR] if index else self.frame
        self.add("blur_down", halves, blurs | {"from_frame": not index}, source=finer, width=octave.width)
        self.add("blur_across", pairs, blurs, half_blurred=halves, width=octave.width)
        self.gaussians.append(pairs)

    def _add_extrema(self, index: int, cells: Surface) -> None:
        octave = self.layout[index]
        self.add(
            "extrema",
            cells,
            {"masked": bool(self.mask)},
            (0, octave.first_cell // CELL_TABLE_WIDTH, CELL_TABLE_WIDTH, octave.table_rows),
            pairs=self.gaussians[index],
            octave=(octave.width, octave.height, octave.cell, index),
            **({"mask": self.mask} if self.mask else {}),
        )

    def _add_selection(self, cells: Surface, count: int) -> Surface:
        (side, across, down), rows = districts_of(self.layout), cells.size[1]
        octaves = [(each.columns, each.rows, each.cell << n, each.first_cell) for n, each in enumerate(self.layout)]
        octaves += [(0, 0, 1, self.layout[-1].end_cell)] * (MAX_OCTAVES - len(octaves))
        contrasts, ranks = self.surface(across, down, "f4", 1), self.surface(*cells.size, "f4", 2)
        counts, sums = self.surface(RANKS // QUAD, rows), self.surface(RANKS // QUAD, rows + 1)
        listed = self.surface(CELL_TABLE_WIDTH, -(-count // CELL_TABLE_WIDTH))
        self.add("select_contrast", contrasts, cells=cells, octaves=octaves, side=side)
        self.add("select_rank", ranks, cells=cells, contrasts=contrasts, octaves=octaves, side=side)
        self.add("select_count", counts, ranks=ranks)
        self.add("select_accumulate", sums, counts=counts)
        self.add("select_list", listed, cells=cells, ranks=ranks, sums=sums, count=count)
        return listed
