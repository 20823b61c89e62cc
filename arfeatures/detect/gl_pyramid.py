"""The textures of one frame size, and the passes that fill them."""

from __future__ import annotations

from functools import partial

import numpy as np

from arfeatures.detect import layout as constants
from arfeatures.detect.layout import BLURS, CELL_TABLE_WIDTH, LAYERS, LEVELS, RING_RADII, SCALES, SPOKES, Layout, Octave
from arfeatures.gl.programs import Kernels, source
from arfeatures.gl.surface import Surface, check_size


def localization_source(octave_count: int) -> str:
    """The generated kernel that gathers 3x3 neighbourhoods from a pyramid of so many octaves."""
    return source("localize", octave_count=octave_count, layer_count=LAYERS)


def pyramid_size(layout: Layout) -> tuple[int, int]:
    """Of the largest texture."""
    return LEVELS * layout[0].quads, layout[0].height


class GlPyramid:
    """Everything is allocated and compiled here, once. `passes` then turns `frame` into `cells`."""

    def __init__(self, kernels: Kernels, layout: Layout) -> None:
        first = layout[0]
        check_size(kernels.ctx, pyramid_size(layout), f"the pyramid of a {first.width}x{first.height} frame")
        self.layout = layout
        self._kernels = kernels
        self._surfaces: list[Surface] = []
        self.frame = self._surface(layout[0].quads, layout[0].height)
        self.cells = self._surface(CELL_TABLE_WIDTH, layout[-1].end_cell // CELL_TABLE_WIDTH, 2, "f2")
        self.gaussians: list[Surface] = []
        self.differences: list[Surface] = []
        self.passes: list[partial[None]] = []
        for octave in layout:
            self._add_gaussians(octave)
            self._add_extrema(octave)
        self.localize = partial(
            kernels.get("localize", octave_count=len(layout), layer_count=LAYERS),
            **{f"dog{index}": surface.texture for index, surface in enumerate(self.differences)},
        )
        self.patches = kernels.get("patches", level_count=LEVELS, radii=RING_RADII, spokes=SPOKES)

    def read(self, surfaces: list[Surface]) -> list[np.ndarray]:
        """Unpack `gaussians` or `differences` to (levels, height, width) for each octave."""
        return [
            surface.read().reshape(octave.height, -1, constants.QUAD * octave.quads).swapaxes(0, 1)[..., : octave.width]
            for surface, octave in zip(surfaces, self.layout, strict=True)
        ]

    def release(self) -> None:
        for surface in self._surfaces:
            surface.release()

    def _surface(self, width: int, height: int, components: int = 4, dtype: str = "f4") -> Surface:
        self._surfaces.append(Surface(self._kernels.ctx, (width, height), components, dtype))
        return self._surfaces[-1]

    def _add_gaussians(self, octave: Octave) -> None:
        get = self._kernels.get
        gaussians = self._surface(LEVELS * octave.quads, octave.height)
        half_blurred = self._surface(octave.quads, octave.height)
        for level, weights in enumerate(BLURS):
            place = (level * octave.quads, 0, octave.quads, octave.height)
            if level == 0 and self.gaussians:
                decimate = get("decimate", level_count=LEVELS, level=SCALES)
                self.passes.append(partial(decimate, gaussians, place, gaussian=self.gaussians[-1].texture))
                continue
            before, count = (gaussians, LEVELS) if level else (self.frame, 1)
            down = get("blur", axis="y", weights=weights, level_count=count, level=max(level - 1, 0))
            across = get("blur", axis="x", weights=weights, level_count=1, level=0)
            self.passes.append(partial(down, half_blurred, image=before.texture))
            self.passes.append(partial(across, gaussians, place, image=half_blurred.texture))
        self.gaussians.append(gaussians)

    def _add_extrema(self, octave: Octave) -> None:
        get = self._kernels.get
        differences = self._surface(LAYERS * octave.quads, octave.height)
        strongest = self._surface(octave.quads, octave.height, 2)
        extrema = get(
            "extrema",
            layer_count=LAYERS,
            min_response=constants.MIN_RESPONSE,
            edge_limit=constants.EDGE_LIMIT,
            stagger=constants.STAGGER,
            margin=constants.MARGIN,
        )
        place = (0, octave.first_cell // CELL_TABLE_WIDTH, CELL_TABLE_WIDTH, octave.table_rows)
        self.passes += [
            partial(get("difference", level_count=LEVELS), differences, gaussian=self.gaussians[-1].texture),
            partial(extrema, strongest, dog=differences.texture, size=(octave.width, octave.height)),
            partial(get("reduce"), self.cells, place, extrema=strongest.texture, cell=octave.cell),
        ]
        self.differences.append(differences)
