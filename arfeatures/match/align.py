"""Aligns a target's picture to a frame, coarse to fine.

One routine serves a guess from a single feature and a prediction from the last frame. They differ only in how
uncertain they are: patches are sought where the guess is good enough, and each round widens that area.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from arfeatures.match import patches, robust
from arfeatures.match.alignment import Alignment
from arfeatures.match.evidence import SHARP, trust, weigh
from arfeatures.match.frame import FramePyramid
from arfeatures.match.levels import (
    CLEAR_SHARE,
    MIN_AREA,
    SAFE_LEVEL,
    coarsest_level,
    finest_level,
    level_blur,
    starting_level,
)
from arfeatures.match.plane import inverse, stepped, survey
from arfeatures.match.template import Template

COARSE_PATCHES = 32
FINE_PATCHES = 100
FEWEST_PATCHES = 24  # whatever the budget
PIXELS_PER_PATCH = 350  # of a target's area: a small one needs fewer fine patches
MIN_PATCHES = 8  # within reach; with fewer, the guess is taken to be better than it claims
MAX_NARROWINGS, NARROWING = 4, 1 / 3  # how often, and by what factor on its covariance
MOSTLY_COVERED = 0.3  # share of patches agreeing, below which few of them fall where they can help
FOCUS_MARGIN = 0.12  # target units by which a cover may draw back in a frame

MAX_ROUNDS = 12
MAX_REPEATS = 3  # rounds on one level
SETTLED = 0.25  # pixels: a smaller correction needs no second look
SETTLED_BLUR = 0.7  # squared pixels of blur newly seen, likewise
COARSE_SETTLED = 1.0  # pixels, before the finest level
PLAIN_SETTLED = 2.0  # pixels, when a clear majority agrees
MIN_AGREEING = 3  # patches, to go on
POOR_SHARE, POOR_EVIDENCE = 0.45, 8.0  # a first round below both may have started too fine
PROBATION, PROMISING_EVIDENCE = 2, 1.0  # after so many rounds, a guess must show this much
FINER_SHARE = 0.5  # of the coarser level's agreement, or else of its evidence, that a finer one must keep
FINER_EVIDENCE = 0.1  # of the coarser level's evidence that it must keep in any case


class Round(NamedTuple):
    step: np.ndarray
    information: np.ndarray
    covariance: np.ndarray
    blur: np.ndarray
    tried: int
    unreached: int
    places: np.ndarray  # (tried, 2)
    support: np.ndarray
    agreeing: float
    evidence: float
    moved: float  # pixels of the level

    @property
    def share(self) -> float:
        return self.agreeing / max(self.tried + self.unreached, 1)


def align(
    template: Template,
    frame: FramePyramid,
    homography: np.ndarray,
    covariance: np.ndarray,
    blur: np.ndarray = SHARP,
    likely: bool = True,
    budget: int = FINE_PATCHES,
    focus: np.ndarray | None = None,
) -> Alignment | None:
    """Refine a guess of the given uncertainty. None if the frame does not bear it out at all.

    Unless the guess is `likely`, it is dropped at the first round that clearly fails. `budget` limits the patches,
    and `focus` confines them to the part that was last seen uncovered.
    """
    seen = survey(homography, covariance, frame.lens, template.half, frame.size)
    if not seen.area >= MIN_AREA / 2:  # also if it is NaN
        return None
    state = Alignment(template, homography, inverse(covariance), covariance, blur, seen, focus=focus)
    level, floor, repeats, last_share = starting_level(state), 0, 0, 0.0
    frame = frame.around(seen, patches.REACH * 2 ** (level + 1))
    for attempt in range(MAX_ROUNDS):
        finest, begun = level <= max(floor, finest_level(state)), state.level >= 0
        result = _measure(state, frame, level, _patch_count(state, finest, budget))
        safe = min(coarsest_level(state.seen), SAFE_LEVEL)
        if attempt == 0 and level < safe and result.share < POOR_SHARE and result.evidence < POOR_EVIDENCE:
            level = safe
        elif not begun and result.agreeing < MIN_AGREEING:
            if finest or (not likely and result.tried >= COARSE_PATCHES // 2):
                break
            level -= 1  # what can be seen may be too small for this level
        elif result.agreeing < MIN_AGREEING or (level < state.level and _too_fine(result, state, last_share)):
            if level == state.level or state.evidence < PROMISING_EVIDENCE:
                break
            floor = level = min(level + 1, state.level)  # finish one level up, with all patches
        else:
            settled = _settled(result, state, level, finest)
            _adopt(state, result, frame, level)
            last_share, repeats = result.share, repeats + 1
            if not state.seen.area >= MIN_AREA / 2:
                return None
            if not likely and attempt >= PROBATION and state.evidence < PROMISING_EVIDENCE:
                break
            if repeats == MAX_REPEATS or settled:
                if finest:
                    break
                level, repeats = min(level - 1, starting_level(state)), 0
    if state.level < 0:
        return None
    if focus is not None:  # what lay outside it counts as covered
        state.share *= float(_within(template.anchors(state.seen.scale), focus).mean())
    return state


def observe(
    state: Alignment, frame: FramePyramid, level: int, count: int, covariance: np.ndarray, blur: np.ndarray
) -> tuple[np.ndarray, int]:
    """Up to `count` rows of `patches.measure`, and the number of patches too uncertain to try."""
    template, found = state.template, np.empty((count, patches.COLUMNS))
    pictures = (frame.level(level), frame.placement(level), template.pixels, template.levels, template.half)
    anchors = template.anchors(state.seen.scale / 2**level)
    if state.focus is not None:
        anchors = anchors[_within(anchors, state.focus)]
    tried, unreached = patches.measure(*pictures, anchors, state.homography, covariance, frame.lens, blur, found)
    return found[:tried], unreached


def _patch_count(state: Alignment, finest: bool, budget: int) -> int:
    if state.focus is not None or (state.evidence >= PROMISING_EVIDENCE and state.share < POOR_SHARE):
        return FINE_PATCHES  # most of them will fall on the cover
    wanted = (
        min(max(int(state.seen.area / PIXELS_PER_PATCH), COARSE_PATCHES), FINE_PATCHES) if finest else COARSE_PATCHES
    )
    return min(wanted, max(budget, FEWEST_PATCHES))


def _measure(state: Alignment, frame: FramePyramid, level: int, count: int) -> Round:
    covariance, blur = state.covariance, level_blur(state, level)
    for _ in range(MAX_NARROWINGS):
        found, unreached = observe(state, frame, level, count, covariance, blur)
        if len(found) >= MIN_PATCHES or not unreached:
            break
        covariance = covariance * NARROWING
    tried, support = len(found), np.empty(len(found))
    trust(found, state.seen.area / 4**level * tried / max(tried + unreached, 1))
    step, information, covariance = robust.fit(found, state.information, robust.SHAPE_PRIOR, support)
    verdict = weigh(found, support, step, blur, 4.0**level)
    return Round(step, information, covariance, blur, tried, unreached, found[:, :2], support, *verdict)


def _within(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    return ((points >= box[0]) & (points <= box[1])).all(axis=1)


def _adopt(state: Alignment, result: Round, frame: FramePyramid, level: int) -> None:
    state.homography = stepped(state.homography, result.step)
    state.information = result.information
    state.covariance = result.covariance
    state.blur = result.blur
    state.level = level
    state.seen = survey(state.homography, state.covariance, frame.lens, state.template.half, frame.size)
    if result.evidence >= state.evidence:
        state.evidence, state.share = result.evidence, result.share
        if state.focus is not None or result.share < MOSTLY_COVERED:
            places = result.places[result.support > 0]
            state.uncovered = np.array([places.min(axis=0) - FOCUS_MARGIN, places.max(axis=0) + FOCUS_MARGIN])


def _settled(result: Round, before: Alignment, level: int, finest: bool) -> bool:
    """Whether another round on this level would add little."""
    allowed = PLAIN_SETTLED if result.share > CLEAR_SHARE else SETTLED if finest else COARSE_SETTLED
    more_blur = (result.blur[0] + result.blur[2] - before.blur[0] - before.blur[2]) / 4**level
    return (
        result.unreached <= result.tried / 4 and result.moved <= allowed and not (finest and more_blur > SETTLED_BLUR)
    )


def _too_fine(result: Round, state: Alignment, last_share: float) -> bool:
    """Whether blur or noise leaves this level worse than the coarser one."""
    kept = result.evidence / (state.evidence + 1e-9)
    return kept < FINER_EVIDENCE or (kept < FINER_SHARE and result.share < FINER_SHARE * last_share)
