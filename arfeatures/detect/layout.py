"""The shape of the pyramid and of what is read from it. Both backends take every constant from here."""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np

from arfeatures.errors import ArFeaturesError
from arfeatures.images import Size

SCALES = 2  # per octave
LAYERS = SCALES + 2  # differences of Gaussians; extrema lie in the inner ones
LEVELS = SCALES + 3  # Gaussians
FRAME_SIGMA = 0.5  # pixels of blur assumed in a frame
BASE_SIGMA = 0.9  # pixels of blur in each octave's first level; low, so that far targets need no upsampling
KERNEL_REACH = 3.1  # sigmas

MIN_RESPONSE = 0.15  # grey levels; a floor only, since features are chosen by rank
EDGE_RATIO = 12.0  # of principal curvatures
EDGE_LIMIT = (EDGE_RATIO + 1) ** 2 / EDGE_RATIO
MARGIN = 3  # samples at an octave's edge that hold no extremum

MIN_OCTAVE_SIDE = 20  # samples
MAX_OCTAVES = 6  # up to blobs with a sigma of 80 pixels
MAX_SIDE = 12_000  # pixels; five packed levels fit a 16384-texel texture
QUAD = 4  # samples in a texel
STAGGER = QUAD // 2  # samples from the left edge at which cells start; see glsl/extrema.glsl
CELL_SIDES = (8, 12, 16, 24, 32)  # samples; an index into the largest is still exact as a half float
CELLS_PER_FEATURE = 4  # at most, in one octave: this bounds the readback
CELL_TABLE_WIDTH = 64  # cells

RING_RADII = (1.0, 2.0, 3.1, 4.3, 5.7, 7.3)  # feature sigmas
SPOKES = 24
PATCH_SAMPLES = len(RING_RADII) * SPOKES
PATCH_CONTRAST = 16.0  # responses: the contrast that takes half of a patch byte's range


def level_sigma(level: float | np.ndarray) -> float | np.ndarray:
    """The blur of a Gaussian level, in its octave's samples."""
    return BASE_SIGMA * 2 ** (level / SCALES)


def _half_kernel(sigma: float) -> tuple[float, ...]:
    weights = np.exp(-0.5 * (np.arange(round(KERNEL_REACH * sigma) + 1) / sigma) ** 2)
    return tuple((weights / (2 * weights.sum() - 1)).tolist())


#: For each level, the weights (centre first) that make it from the one before, or from the frame.
BLURS = tuple(
    _half_kernel(math.sqrt(after**2 - before**2))
    for before, after in itertools.pairwise([FRAME_SIGMA, *map(level_sigma, range(LEVELS))])
)


@dataclass(frozen=True)
class Octave:
    width: int
    height: int
    cell: int  # side of the squares that each keep one extremum
    first_cell: int  # where this octave starts in the cell table

    @property
    def quads(self) -> int:
        """Texels in a row. Both backends pad rows to whole texels."""
        return -(-self.width // QUAD)

    @property
    def columns(self) -> int:
        return -(-self.width // self.cell)

    @property
    def table_rows(self) -> int:
        return -(-self.columns * -(-self.height // self.cell) // CELL_TABLE_WIDTH)

    @property
    def end_cell(self) -> int:
        return self.first_cell + self.table_rows * CELL_TABLE_WIDTH


Layout = tuple[Octave, ...]


@functools.lru_cache(64)
def plan(size: Size, max_features: int) -> Layout:
    """The octaves for a frame size. Sample (x, y) of octave n lies on frame pixel (x, y) * 2**n."""
    if max(size) > MAX_SIDE:
        raise ArFeaturesError(f"{size[0]}x{size[1]} is over the detector's limit of {MAX_SIDE} pixels a side")
    octaves: list[Octave] = []
    width, height = size
    while not octaves or (min(width, height) >= MIN_OCTAVE_SIDE and len(octaves) < MAX_OCTAVES):
        fitting = (side for side in CELL_SIDES if width * height <= side**2 * CELLS_PER_FEATURE * max_features)
        octaves.append(Octave(width, height, next(fitting, CELL_SIDES[-1]), octaves[-1].end_cell if octaves else 0))
        width, height = (width + 1) // 2, (height + 1) // 2
    return tuple(octaves)
