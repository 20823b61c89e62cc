"""Registers a target's picture with a frame, coarse to fine.

One routine serves a hypothesis from a single feature and a prediction from the last frame. They differ only in how
uncertain they are: patches are sought where the covariance puts them within reach, and each round widens that area.
First it *locks on*, on any level where patches agree. Then it *descends*, repeating a level until that has settled.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from arfeatures.native import in_bands
from arfeatures.register.blur import SHARP
from arfeatures.register.estimate import Estimate
from arfeatures.register.evidence import MAX_PATCHES
from arfeatures.register.frame import FramePyramid
from arfeatures.register.levels import MIN_AREA, coarsest_level, finest_level, starting_level
from arfeatures.register.model import Model
from arfeatures.register.patches import TOLERANCE, Blur
from arfeatures.register.priors import Belief, looseness
from arfeatures.register.round import Round, prepare_round
from arfeatures.register.selection import EVERYWHERE, Box
from arfeatures.register.solver import CLEAR_MAJORITY, SAMPLE_SIZE
from arfeatures.register.template import Template
from arfeatures.register.visibility import visibility
from arfeatures.register.zncc import REACH

COARSE_PATCHES = 32
FINE_PATCHES = MAX_PATCHES
PIXELS_PER_PATCH = 350  # of a target's area: a small one needs fewer fine patches
SAFE_LEVEL = 2  # coarse enough for any blur that leaves a target recognisable
POOR_SHARE = 0.45  # of patches agreeing
MAX_REPEATS = 3  # rounds on one level
GROWING_LEVEL, MAX_GROWTH = 1, 6  # for `grow`, and its rounds
SETTLED = 0.3  # tolerances: on the finest level, a smaller correction needs no second look
SETTLED_BLUR = 0.7  # squared pixels of blur newly seen, likewise
MIN_BAND = 2  # rounds; a single one is not worth a thread
SAME_VIEW = 2.0  # pixels; a shorter step leaves the same part in view
PROMISING_EVIDENCE = 1.0  # that a doubtful hypothesis must show after its first rounds
FINER_SHARE = 0.5  # of the coarser level's agreement, or else of its evidence, that a finer one must keep


class Effort(NamedTuple):
    likely: bool = True  # otherwise it is dropped at the first round that clearly fails
    budget: int = FINE_PATCHES
    focus: Box = EVERYWHERE


def hypothesis(
    template: Template, model: Model, covariance: np.ndarray, blur: Blur = SHARP, belief: Belief | None = None
) -> Estimate:
    return Estimate(template, model, covariance, blur, visibility(model, covariance), belief)


def register(guess: Estimate, frame: FramePyramid, effort: Effort = Effort()) -> Estimate | None:  # noqa: B008
    """Refine a hypothesis. None if the frame does not bear it out at all."""
    return Registration(guess, frame, effort).finish()


class Registration:
    """`register` in stages. Following seldom needs more than the first round, and several of those can run at once."""

    def __init__(self, guess: Estimate, frame: FramePyramid, effort: Effort) -> None:
        self.guess, self.effort, self.possible = guess, effort, _large_enough(guess)
        self.first: Round | None = None
        if self.possible:
            self._level = starting_level(guess)
            self._frame = frame.around(guess.seen, REACH * 2 ** (self._level + 1))

    def prepare(self) -> Callable[[], Round]:
        """The first round."""
        return _prepare(self.guess, self._frame, self._level, self._level <= finest_level(self.guess), self.effort)

    def finish(self) -> Estimate | None:
        locked = self.possible and _lock_on(self.guess, self.first or self.prepare()(), self._frame, self.effort)
        return _descend(self.guess, locked, self._frame, self.effort) if locked else None


def start_together(registrations: Iterable[Registration]) -> None:
    rounds = [(each, each.prepare()) for each in registrations if each.possible]

    def band(first: int, end: int) -> None:
        for registration, run in rounds[first:end]:
            registration.first = run()

    in_bands(band, len(rounds), MIN_BAND)


def grow(guess: Estimate, frame: FramePyramid) -> Estimate | None:
    """As `register`, but outwards from the hypothesis's features on one fine level.

    On coarse levels, handwriting drowns a form's thin rules.
    """
    if not _large_enough(guess) or starting_level(guess) <= (level := max(finest_level(guess), GROWING_LEVEL)):
        return None
    estimate = guess
    for _ in range(MAX_GROWTH):
        result = _round(estimate, frame, level, True, Effort())
        if result.evidence < max(FINER_SHARE * estimate.evidence, PROMISING_EVIDENCE) or result.agreeing < SAMPLE_SIZE:
            return None
        if not _large_enough(estimate := _adopt(estimate, result)):
            return None
        if not result.unreached:
            break
    return register(estimate, frame)


def spread(estimate: Estimate, frame: FramePyramid) -> Estimate:
    """Seek the patches that do not agree further afield, for as long as that helps.

    A model that has locked on to one part is sure of itself, and may have missed the rest rather than found it covered.
    """
    for _ in range(MAX_REPEATS):
        if estimate.share > CLEAR_MAJORITY:
            break
        found = register(loosened(estimate, estimate.model, estimate.covariance, estimate.belief, REACH), frame)
        if not found or found.share < estimate.share or found.evidence < FINER_SHARE * estimate.evidence:
            break
        estimate, gain = found, found.share - estimate.share
        if gain < 0.05:
            break
    return estimate


def loosened(
    estimate: Estimate, model: Model, covariance: np.ndarray, belief: Belief | None, pixels: float
) -> Estimate:
    """A hypothesis in place of an estimate, which may be off by so many pixels more."""
    covariance = 4 * covariance + looseness(model, estimate.seen.centre) * (pixels / estimate.seen.scale) ** 2
    return hypothesis(estimate.template, model, covariance, estimate.blur, belief)._replace(
        smear=estimate.smear, floor=estimate.floor
    )


def _lock_on(guess: Estimate, result: Round, frame: FramePyramid, effort: Effort) -> Round | None:
    poor = result.share < POOR_SHARE and result.evidence < COARSE_PATCHES / 4
    if poor and result.level < (safe := min(coarsest_level(guess.seen), SAFE_LEVEL)):  # it may be blurred
        result = _round(guess, frame, safe, safe <= finest_level(guess), effort)
    while result.agreeing < SAMPLE_SIZE:  # what can be seen may be too small for this level
        floor = finest_level(guess)
        if result.level <= floor or (not effort.likely and len(result.patches.points) >= COARSE_PATCHES // 2):
            return None
        result = _round(guess, frame, result.level - 1, result.level - 1 <= floor, effort)
    return result


def _descend(estimate: Estimate, result: Round, frame: FramePyramid, effort: Effort) -> Estimate | None:
    floor = rounds = repeats = 0
    while True:
        finest = result.level <= max(floor, finest_level(estimate))
        rounds, repeats = rounds + 1, repeats + 1
        settled = repeats == MAX_REPEATS or _settled(result, estimate, finest)
        estimate, level, last = _adopt(estimate, result), result.level, result
        if not _large_enough(estimate):
            return None
        promising = estimate.evidence >= PROMISING_EVIDENCE
        if (settled and finest) or not (effort.likely or promising or rounds < MAX_REPEATS):
            return estimate
        if settled:
            level, repeats = min(level - 1, starting_level(estimate)), 0
        result = _round(estimate, frame, level, level <= max(floor, finest_level(estimate)), effort)
        while result.agreeing < SAMPLE_SIZE or (level < last.level and _too_fine(result, last, estimate)):
            if level == last.level or not promising:
                return estimate
            floor = level = level + 1  # finish one level up, with all patches
            result = _round(estimate, frame, level, True, effort)


def _round(estimate: Estimate, frame: FramePyramid, index: int, finest: bool, effort: Effort) -> Round:
    return _prepare(estimate, frame, index, finest, effort)()


def _prepare(estimate: Estimate, frame: FramePyramid, index: int, finest: bool, effort: Effort) -> Callable[[], Round]:
    return prepare_round(estimate, frame, index, _patch_count(estimate, finest, effort), effort.focus)


def _patch_count(estimate: Estimate, finest: bool, effort: Effort) -> int:
    if effort.focus is not EVERYWHERE or (estimate.evidence >= PROMISING_EVIDENCE and estimate.share < POOR_SHARE):
        return FINE_PATCHES  # most of them will fall on the cover
    wanted = min(int(estimate.seen.area / PIXELS_PER_PATCH), FINE_PATCHES, effort.budget) if finest else 0
    return max(wanted, COARSE_PATCHES)


def _adopt(estimate: Estimate, result: Round) -> Estimate:
    step, information, covariance = result.solution
    model, evidence = estimate.model.stepped(step), max(result.evidence, estimate.evidence)
    seen = estimate.seen._replace(error=result.error) if result.travel < SAME_VIEW else visibility(model, covariance)
    misfit = result.misfit * TOLERANCE * 2**result.level
    known = estimate.template, model, covariance, result.blur, seen, estimate.belief, result.patches, information
    return Estimate(*known, result.level, evidence, result.share, misfit, estimate.smear, estimate.floor)


def _large_enough(estimate: Estimate) -> bool:
    return estimate.seen.area >= MIN_AREA / 2  # false for NaN too


def _settled(result: Round, before: Estimate, finest: bool) -> bool:
    """Whether another round on this level would add little."""
    allowed = REACH / 2 if result.share > CLEAR_MAJORITY else SETTLED if finest else 1
    more_blur = (result.blur[0] + result.blur[2] - before.blur[0] - before.blur[2]) / 4**result.level
    reached = result.unreached <= len(result.patches.points) / 4
    return reached and result.moved <= allowed and not (finest and more_blur > SETTLED_BLUR)


def _too_fine(result: Round, coarser: Round, estimate: Estimate) -> bool:
    """Whether blur or noise leaves this level worse than the coarser one."""
    kept = result.evidence / (estimate.evidence + 1e-9)
    return kept < FINER_SHARE**3 or (kept < FINER_SHARE and result.share < FINER_SHARE * coarser.share)
