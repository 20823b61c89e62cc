"""The shape of the pyramid and of what is read from it. Both backends take every constant from here."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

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
MAX_SIDE = 12_000  # pixels; `pyramid_textures` fits five packed levels in a 16384-texel texture
QUAD = 4  # samples in a texel
PAIRS = LEVELS // 2 + 1  # textures of an octave, each of two levels; see glsl/packing.glsl
STAGGER = QUAD // 2  # samples from the left edge at which cells start; see glsl/extrema.glsl
CELL_SIDES = (8, 12, 16, 24, 32)  # samples
CELLS_PER_FEATURE = 4  # at most, in one octave: this bounds the selection
CELL_TABLE_WIDTH = 128  # cells

DISTRICTS = 48  # parts of the frame, in each of which contrast is judged separately
CONTRAST_LEVELLING = 0.7  # exponent: 0 ranks by plain response, 1 by response relative to the district's
OCTAVE_BONUS = 1.5  # factor per octave: coarse features are few, and they outlast blur and noise
RANKS = 256  # steps of priority; within one, the earlier cell wins
RANKS_PER_DOUBLING = 20
RANK_OF_ONE = 96

RING_RADII = (1.0, 2.0, 3.1, 4.3, 5.7, 7.3)  # feature sigmas
SPOKES = 24
PATCH_SAMPLES = len(RING_RADII) * SPOKES
PATCH_CONTRAST = 16.0  # responses: the contrast that takes half of a patch byte's range


@register_jitable
def level_sigma(level: float | np.ndarray) -> float | np.ndarray:
    """The blur of a Gaussian level, in its octave's samples."""
    return BASE_SIGMA * 2.0 ** (level / SCALES)


def _half_kernel(level: int, present: float) -> tuple[float, ...]:
    """The weights, centre first, that take a picture with the blur `present` to a level's."""
    radius = round(KERNEL_REACH * math.sqrt(level_sigma(level) ** 2 - FRAME_SIGMA**2))
    weights = np.exp(-0.5 * np.arange(radius + 1) ** 2 / max(level_sigma(level) ** 2 - present**2, 1e-9))
    return tuple((weights / (2 * weights.sum() - 1)).tolist())


#: Every level is made straight from its octave's source, so that one sweep gives them all. The first octave's source is
#: the frame, and a later one's is every second sample of level SCALES of the one before.
FIRST_BLURS, LATER_BLURS = (
    tuple(_half_kernel(level, present) for level in range(LEVELS)) for present in (FRAME_SIGMA, BASE_SIGMA)
)


class Octave(NamedTuple):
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
    def rows(self) -> int:
        return -(-self.height // self.cell)

    @property
    def table_rows(self) -> int:
        return -(-self.columns * self.rows // CELL_TABLE_WIDTH)

    @property
    def end_cell(self) -> int:
        return self.first_cell + self.table_rows * CELL_TABLE_WIDTH


type Layout = tuple[Octave, ...]


def districts_of(layout: Layout) -> tuple[int, int, int]:
    """Their side in pixels, and how many lie across and down. A cell belongs to the one that holds its centre."""
    side = max(CELL_SIDES[0], int((layout[0].width * layout[0].height / DISTRICTS) ** 0.5))
    width, height = (max(o[axis] + o.cell << index for index, o in enumerate(layout)) for axis in (0, 1))
    return side, width // side + 1, height // side + 1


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
