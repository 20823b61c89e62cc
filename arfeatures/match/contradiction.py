"""Whether the frame's finest detail speaks against an alignment.

Two pages set in one font agree in their lines and gaps, about as well as a blurred view agrees with its own picture.
But blur only takes detail away, while the other page shows detail that the target does not have.
"""

from __future__ import annotations

import math

import cv2
import numpy as np

from arfeatures.match import patches
from arfeatures.match.align import FINE_PATCHES, observe
from arfeatures.match.alignment import Alignment
from arfeatures.match.evidence import MIN_NEIGHBOURHOOD, NEIGHBOURHOOD
from arfeatures.match.frame import FramePyramid
from arfeatures.match.levels import level_blur, sharpest_level

AMPLE_EVIDENCE = 25.0  # with this much, or
AMPLE_SHARE = 0.9  # with this share of patches agreeing on the sharpest level, there is nothing to check
MAX_FOREIGN = 0.07  # of the frame's detail, in the part that fits best
FOREIGN_PER_EVIDENCE = 0.007  # allowed on top: real print is bent, and real lenses alias
LONE_PATCH = 0.1  # weight of the belief that a part is foreign, against one for each patch in it
MIN_NOISE = 2.0  # grey levels
QUIET_SHARE = 0.08  # of a frame, which is taken to hold nothing but noise
NOISE_MARGIN = 1.3  # times the noise there: it is the luckiest part, and often the darkest

_CERTAIN = np.zeros((8, 8))


def contradicted(alignment: Alignment, frame: FramePyramid) -> bool:
    level = sharpest_level(alignment)
    if alignment.evidence >= AMPLE_EVIDENCE or (alignment.level == level and alignment.share >= AMPLE_SHARE):
        return False
    frame = frame.around(alignment.seen, patches.SIDE * 2**level)
    found, _ = observe(alignment, frame, level, FINE_PATCHES, _CERTAIN, level_blur(alignment, level))
    area, allowed = alignment.seen.area / 4**level, MAX_FOREIGN + FOREIGN_PER_EVIDENCE * alignment.evidence
    # Measuring the noise takes a pass over the frame, so that waits until it matters.
    return (
        _foreign_share(found, area, MIN_NOISE) > allowed
        and _foreign_share(found, area, max(MIN_NOISE, _noise(frame.level(level)))) > allowed
    )


def _foreign_share(found: np.ndarray, area: float, noise: float) -> float:
    """How much of the frame's detail neither the picture nor noise explains, in the neighbourhood that fits best."""
    variance, unexplained = found[:, patches.VARIANCE], found[:, patches.UNEXPLAINED]
    foreign = np.maximum(unexplained - noise**2, 0) / (variance + 1e-3)
    telling = (found[:, patches.CORRELATION] > 0) | (foreign > 0.5)  # a blank cover says nothing either way
    places = found[telling, patches.X] + 1j * found[telling, patches.Y]
    near = np.maximum(1 - np.abs(places[:, None] - places) ** 2 / max(NEIGHBOURHOOD * area, MIN_NEIGHBOURHOOD), 0)
    shares = (near.dot(foreign[telling]) + LONE_PATCH) / (near.sum(axis=1) + LONE_PATCH)
    return float(shares.min()) if len(shares) else 0.0


def _noise(grey: np.ndarray) -> float:
    """From the variance of the quietest patches. A camera's noise is no longer white, so a filter would miss it."""
    tiles, values = [max(side // patches.SIDE, 1) for side in grey.shape[::-1]], grey.astype(np.float32)
    mean, square = (cv2.resize(each, tiles, interpolation=cv2.INTER_AREA) for each in (values, values * values))
    return NOISE_MARGIN * math.sqrt(max(np.quantile(square - mean * mean, QUIET_SHARE), 0))
