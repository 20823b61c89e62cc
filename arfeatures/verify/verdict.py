"""The one decision: is a registered target to be reported, and if not, why."""

import enum
import math
from typing import NamedTuple

import numpy as np

from arfeatures.register.blur import MAX_BLUR
from arfeatures.register.estimate import Estimate
from arfeatures.register.frame import FramePyramid
from arfeatures.register.levels import MIN_AREA
from arfeatures.register.schedule import POOR_SHARE, PROMISING_EVIDENCE
from arfeatures.verify.network import infer
from arfeatures.verify.residuals import Cells, compare

#: Logarithms of the odds that a new target must have: against nothing like it being there, and against another print.
MIN_PRESENCE, MIN_IDENTITY = 2.5, -0.5
FOLLOWED_ODDS = 3.0  # added to them, for having been there a frame ago
AMPLE_EVIDENCE = 10.0  # patches, which do not agree by chance
MAX_ERROR = 3.0  # pixels of expected error over the part in view; twice that while it is followed, and its pose helps
MIN_IN_VIEW = 0.25  # of the target or of the frame; a sliver at the edge may be no more than a publisher's logo
SURE = 0.7  # probability from which a cell has its label
SMALL_AREA, HEAVY_BLUR = 4 * MIN_AREA, MAX_BLUR / 2  # from which they are given as the reason

UNSEEN, MATCHING, COVERED, CONTRADICTING, UNRESOLVED = range(-1, 4)


class Reason(enum.Enum):
    """Each value completes a sentence about a candidate."""

    FOUND = "it is found"
    NO_MATCH = "the frame does not show its detail there"
    TOO_SMALL = "it is too small"
    TOO_BLURRED = "it is too blurred"
    TOO_LITTLE = "too little of it is in view"
    ANOTHER_PRINT = "it is another print with the same layout"
    CHANGED = "a patch of it is changed, and the target is strict"
    MIRRORED = "it is mirrored; for a front camera, pass mirrored=True or --mirrored"
    UNMIRRORED = "it is not mirrored, though the tracker was told so"
    LOOKALIKE = "what tells it from a look-alike is hidden, too small, or a colour that the frame lacks"
    PATTERN = "it is a pattern, and another repeat or stretch fits as well"
    EXPLAINED = "another target explains that place better"


#: The reasons of a candidate in which not even the layout is made out.
UNRECOGNISED = (Reason.NO_MATCH, Reason.TOO_SMALL, Reason.TOO_BLURRED, Reason.TOO_LITTLE)


class Verdict(NamedTuple):
    reason: Reason
    odds: float = -math.inf  # their logarithm, that this is the target
    cells: Cells | None = None  # none if it is carried over from an earlier frame
    labels: np.ndarray | None = None  # (rows, columns), from UNSEEN to UNRESOLVED

    @property
    def found(self) -> bool:
        return self.reason is Reason.FOUND


class Candidate(NamedTuple):
    estimate: Estimate
    verdict: Verdict

    @property
    def confidence(self) -> float:
        """From 0 to 1: how sure the verdict is, lowered by the share of the picture that does not match."""
        return math.sqrt(self.estimate.share) * (1 + math.tanh(self.verdict.odds / 4)) / 2

    def refused(self, reason: Reason) -> Candidate:
        return Candidate(self.estimate, self.verdict._replace(reason=reason))


def verify(estimate: Estimate, frame: FramePyramid, followed: bool = False, gradual: bool = False) -> Verdict:
    """A `followed` target was there a frame ago. If the change since is `gradual`, it has not been swapped either."""
    if not is_plausible(estimate, followed):
        return Verdict(_weakness(estimate))
    cells, chances, labels, (target, other, nothing) = examine(estimate, frame)
    odds = float(target - np.logaddexp(other, nothing))
    if target - other + gradual * FOLLOWED_ODDS < MIN_IDENTITY and other > nothing:
        reason = Reason.ANOTHER_PRINT
    elif target - nothing + (FOLLOWED_ODDS if followed else _chance_odds(estimate)) < MIN_PRESENCE:
        reason = _weakness(estimate, labels)
    elif not followed and _in_view(estimate) < MIN_IN_VIEW:
        reason = Reason.TOO_LITTLE
    elif estimate.target.strict and (chances[cells.seen, CONTRADICTING] > SURE).any():
        reason = Reason.CHANGED
    else:
        reason = Reason.FOUND
    return Verdict(reason, odds, cells, labels)


def examine(estimate: Estimate, frame: FramePyramid) -> tuple[Cells, np.ndarray, np.ndarray, np.ndarray]:
    """The cells, their chances and their labels; and the logits of the target, another print, and nothing like it."""
    cells = compare(estimate, frame)
    chances, logits = infer(cells.cues, cells.seen, summarize(estimate))
    matching = chances[..., MATCHING]
    labels = np.where(chances[..., COVERED] > chances[..., CONTRADICTING], COVERED, CONTRADICTING)
    labels[matching > 1 - SURE], labels[matching > SURE], labels[~cells.seen] = UNRESOLVED, MATCHING, UNSEEN
    return cells, chances, labels, logits


def is_plausible(estimate: Estimate, followed: bool = False) -> bool:
    """Whether it is worth comparing cell by cell."""
    exact = estimate.seen.error <= MAX_ERROR * (1 + followed)
    return exact and (estimate.evidence >= PROMISING_EVIDENCE or estimate.share >= POOR_SHARE)


def summarize(estimate: Estimate) -> np.ndarray:
    """The registration, as the network takes it."""
    seen, blur = estimate.seen, estimate.blur[0] + estimate.blur[2]
    logarithms = np.log([1 + estimate.evidence, 0.1 + seen.error, blur, min(seen.area / MIN_AREA, 200)]) / 2
    return np.array([*logarithms, estimate.share, max(seen.in_frame, MIN_IN_VIEW / 2)], np.float32)


def _chance_odds(estimate: Estimate) -> float:
    """A search tries many places, and somewhere a few patches will agree. The network, which sees one, cannot know."""
    return math.log(min(max(estimate.evidence, 1) / AMPLE_EVIDENCE, 1))


def _in_view(estimate: Estimate) -> float:
    lens = estimate.model.lens
    return max(estimate.seen.in_frame, estimate.seen.area / (lens["width"] * lens["height"]))


def _weakness(estimate: Estimate, labels: np.ndarray | None = None) -> Reason:
    """Why what seems to be the target does not convince."""
    if estimate.share < POOR_SHARE:
        partly = labels is not None and (labels == MATCHING).any()
        return Reason.TOO_LITTLE if partly else Reason.NO_MATCH
    if _in_view(estimate) < 2 * MIN_IN_VIEW:
        return Reason.TOO_LITTLE
    if estimate.blur[0] + estimate.blur[2] > HEAVY_BLUR:
        return Reason.TOO_BLURRED
    return Reason.TOO_SMALL if estimate.seen.area < SMALL_AREA else Reason.NO_MATCH
