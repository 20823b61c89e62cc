"""Which levels of a frame's pyramid suit an estimate. Level 0 is the frame itself."""

import math

from arfeatures.register.blur import MAX_BLUR
from arfeatures.register.drawing import SIDE
from arfeatures.register.estimate import Estimate
from arfeatures.register.selection import REACH_SIGMAS
from arfeatures.register.solver import CLEAR_MAJORITY
from arfeatures.register.visibility import Visibility
from arfeatures.register.zncc import REACH

MIN_AREA = 500  # pixels of a level that a target must cover there
MIN_THICKNESS = 1.6 * SIDE  # pixels of a level
MAX_MAGNIFICATION = 1.5  # pixels of a level per pixel of the picture
MAX_STARTING_BLUR = 5.0  # squared pixels, in both directions together, of a level worth starting on


def sharpest_level(estimate: Estimate, blurred: float = 0.0) -> int:
    """Finer than this, the picture has no more detail, or the frame has none, being `blurred` by that factor."""
    excess = max(estimate.seen.scale / estimate.template.scale / MAX_MAGNIFICATION, blurred)
    return min(math.ceil(math.log2(excess)), coarsest_level(estimate.seen)) if excess > 1 else 0


def coarsest_level(seen: Visibility) -> int:
    return int(math.log2(max(min(math.sqrt(seen.area / MIN_AREA), seen.thickness / MIN_THICKNESS), 1)))


def finest_level(estimate: Estimate) -> int:
    """Blur counts only in a frame that clearly shows the target."""
    clear = estimate.share > CLEAR_MAJORITY
    blurred = math.sqrt((estimate.blur[0] + estimate.blur[2]) / MAX_BLUR) if clear else 0
    return sharpest_level(estimate, max(blurred, 2**estimate.floor))


def starting_level(estimate: Estimate) -> int:
    """The finest level on which the typical patch is within reach, and not too blurred."""
    blurred = math.sqrt((estimate.blur[0] + estimate.blur[2]) / MAX_STARTING_BLUR)
    needed = max(REACH_SIGMAS * estimate.seen.error / REACH, blurred, 1)
    return max(min(math.ceil(math.log2(needed)), coarsest_level(estimate.seen)), finest_level(estimate))
