"""Aligns a target's picture to a frame, coarse to fine, and weighs the evidence that it is really there.

One routine serves a guess from a single feature and a prediction from the last frame. They differ only in how
uncertain they are: patches are sought where the guess is good enough, and each round widens that area.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from arfeatures.match import patches, robust
from arfeatures.match.evidence import trust, weigh
from arfeatures.match.frame import FramePyramid
from arfeatures.match.plane import Survey, stepped, survey
from arfeatures.match.template import Template

COARSE_PATCHES = 40
FINE_PATCHES = 110
PIXELS_PER_PATCH = 350  # of a target's area: a small one needs fewer patches
MIN_PATCHES = 40
MAX_ROUNDS = 12
MAX_REPEATS = 3  # rounds on one level
MIN_AREA = 500  # pixels of a level that a target must cover there
MIN_THICKNESS = 13  # pixels of a level
MAX_MAGNIFICATION = 1.5  # pixels of a level per pixel of the picture
SETTLED = 0.25  # pixels of a level: a smaller correction needs no second look
PROBATION = 2  # rounds after which a guess must show some evidence
PROMISING_EVIDENCE = 1.0
MIN_AGREEING = 3  # patches, to go on
POOR_AGREEMENT = 0.45  # of the patches tried
SAFE_LEVEL = 2  # coarse enough for any blur that leaves a target recognisable
MAX_LEVEL_BLUR = 5.0  # squared pixels, in both directions together, of a level worth starting on
FINER_SHARE = 0.5  # of the coarser level's agreement that a finer one must keep to be believed

SHARP = np.array([0.5, 0.0, 0.5])  # squared pixels (xx, xy, yy) of blur in a sharp frame, and in every halving


@dataclass(slots=True)
class Alignment:
    template: Template
    homography: np.ndarray
    information: np.ndarray
    covariance: np.ndarray
    blur: np.ndarray  # xx, xy, yy in squared frame pixels
    seen: Survey
    level: int
    evidence: float  # about the number of separate patches that match perfectly
    share: float  # of the patches tried, weighted likewise


def align(
    template: Template,
    frame: FramePyramid,
    homography: np.ndarray,
    covariance: np.ndarray,
    blur: np.ndarray = SHARP,
    prior: np.ndarray | None = None,
) -> Alignment | None:
    """Refine a guess of the given uncertainty. None if the frame does not bear it out at all."""
    if TRACE is not None: TRACE.append([])
    seen = survey(homography, covariance, frame.lens, template.half, frame.size)
    if seen.area < MIN_AREA / 2:
        return None
    guide = np.linalg.inv(covariance)
    prior = guide if prior is None else prior
    level = _level_for(seen, template, blur)
    frame = frame.around(seen, patches.REACH * 2 ** (level + 1))
    best: Alignment | None = None
    repeats, evidence, share, agreement = 0, 0.0, 0.0, 0.0
    for attempt in range(MAX_ROUNDS):
        last = level <= _finest_level(seen, template)
        count = min(FINE_PATCHES, max(MIN_PATCHES, int(seen.area / PIXELS_PER_PATCH))) if last else COARSE_PATCHES
        found, support = np.empty((count, patches.COLUMNS)), np.empty(count)
        level_blur = SHARP + (blur - SHARP) * 0.25**level
        tried, unreached = patches.measure(
            *(frame.level(level), frame.placement(level)),
            *(template.pixels, template.levels, template.half, template.anchors(seen.scale / 2**level)),
            *(homography, covariance, frame.lens, level_blur, found),
        )
        trust(found[:tried], seen.area / 4**level * tried / max(tried + unreached, 1))
        step, information, fitted = robust.fit(found[:tried], guide, prior, support)
        agreeing, separate, moved = weigh(found[:tried], support, step, level_blur)
        agreed = agreeing / max(tried + unreached, 1)
        if TRACE is not None: TRACE[-1].append(' '.join(map(str,(level,'tried',tried,'unr',unreached,'agree',round(agreeing,1),'sep',round(separate,1),'moved',round(moved,2),'err',round(seen.error,2),blur.round(2)))))
        if attempt == 0 and agreed < POOR_AGREEMENT and level < min(_coarsest_level(seen), SAFE_LEVEL):
            level = min(_coarsest_level(seen), SAFE_LEVEL)  # blur or noise may have hidden the fine detail
            continue
        if agreeing < MIN_AGREEING or (best and level < best.level and agreed < FINER_SHARE * agreement and separate < FINER_SHARE * evidence):
            if best or last or (tried >= COARSE_PATCHES // 2 and attempt != 1):
                break
            level -= 1  # too few patches fit a level this coarse
            continue
        homography, guide, covariance, agreement = stepped(homography, step), information, fitted, agreed
        blur = SHARP + (level_blur - SHARP) * 4**level if level == 0 or eigen_max(level_blur) > 0.8 else blur
        seen = survey(homography, covariance, frame.lens, template.half, frame.size)
        if seen.area < MIN_AREA / 2:
            return None
        if separate > evidence:
            evidence, share = separate, agreed
        best = Alignment(template, homography, information, covariance, blur, seen, level, evidence, share)
        if attempt >= PROBATION and evidence < PROMISING_EVIDENCE:
            break
        repeats += 1
        if repeats < MAX_REPEATS and (unreached > tried / 4 or moved > (SETTLED if last else 1)):
            continue
        if last:
            break
        level, repeats = min(level - 1, _level_for(seen, template, blur)), 0
    return best

TRACE=None
def eigen_max(b): return max(b[0],b[2])

def _coarsest_level(seen: Survey) -> int:
    return max(0, int(math.log2(max(min(math.sqrt(seen.area / MIN_AREA), seen.thickness / MIN_THICKNESS), 1))))


def _finest_level(seen: Survey, template: Template) -> int:
    """Finer than this, the picture has no more detail."""
    return min(math.ceil(math.log2(max(seen.scale / template.scale / MAX_MAGNIFICATION, 1))), _coarsest_level(seen))


def _level_for(seen: Survey, template: Template, blur: np.ndarray) -> int:
    """The finest level on which the typical patch is within reach."""
    needed = max(1.1 * patches.REACH_SIGMAS * seen.error / patches.REACH, math.sqrt((blur[0] + blur[2]) / MAX_LEVEL_BLUR), 1)
    return max(min(math.ceil(math.log2(needed)), _coarsest_level(seen)), _finest_level(seen, template))
