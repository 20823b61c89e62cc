"""Which levels of a frame's pyramid suit an alignment. Level 0 is the frame itself."""

from __future__ import annotations

import math

import numpy as np

from arfeatures.match import patches
from arfeatures.match.alignment import Alignment
from arfeatures.match.evidence import SHARP
from arfeatures.match.plane import Survey

MIN_AREA = 500  # pixels of a level that a target must cover there
MIN_THICKNESS = 13  # pixels of a level
MAX_MAGNIFICATION = 1.5  # pixels of a level per pixel of the picture
MAX_LEVEL_BLUR = 5.0  # squared pixels, in both directions together, of a level worth starting on
HOPELESS_BLUR = 16.0  # likewise, of a level not worth ending on
CLEAR_SHARE = 0.7  # of patches agreeing
SAFE_LEVEL = 2  # coarse enough for any blur that leaves a target recognisable


def sharpest_level(state: Alignment, blurred: float = 0.0) -> int:
    """Finer than this, the picture has no more detail, or the frame has none, being `blurred` by that factor."""
    excess = max(state.seen.scale / state.template.scale / MAX_MAGNIFICATION, blurred)
    return min(math.ceil(math.log2(excess)), coarsest_level(state.seen)) if excess > 1 else 0


def coarsest_level(seen: Survey) -> int:
    return int(math.log2(max(min(math.sqrt(seen.area / MIN_AREA), seen.thickness / MIN_THICKNESS), 1)))


def finest_level(state: Alignment) -> int:
    """Blur counts only in a frame that clearly shows the target."""
    clear = state.share > CLEAR_SHARE
    return sharpest_level(state, math.sqrt((state.blur[0] + state.blur[2]) / HOPELESS_BLUR) if clear else 0)


def starting_level(state: Alignment) -> int:
    """The finest level on which the typical patch is within reach, and not too blurred."""
    blurred = math.sqrt((state.blur[0] + state.blur[2]) / MAX_LEVEL_BLUR)
    needed = max(patches.REACH_SIGMAS * state.seen.error / patches.REACH, blurred, 1)
    return max(min(math.ceil(math.log2(needed)), coarsest_level(state.seen)), finest_level(state))


def level_blur(state: Alignment, level: int) -> np.ndarray:
    return SHARP + (state.blur - SHARP) / 4**level
