"""Which alignments to believe, and how much."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from arfeatures.match.alignment import Alignment
from arfeatures.match.contradiction import contradicted
from arfeatures.match.frame import FramePyramid
from arfeatures.match.plane import MIN_DEPTH
from arfeatures.match.suppress import suppress

MIN_EVIDENCE = 3.0  # separate, sharply matching patches
MAX_ERROR = 3.0  # pixels of expected error over the part in view
MIN_IN_VIEW = 0.25  # a sliver at the frame's edge may be no more than a publisher's logo
FRAGMENT_COST = 2.0  # times the evidence asked, with most of a target out of the frame: it could lie in many more ways

# Other print shares letters and ornaments with a target, so the less of it agrees, the more else is needed.
MIN_PROOF = 1.6  # evidence, times the share of patches that agree to the power SHARE_EXPONENT
SHARE_EXPONENT = 1.5
VOTE_WORTH = 0.25  # of a piece of evidence
UNAIDED_SHARE = 0.5  # of patches, which must agree when no features vouch for the target
SURE_VOTES = 12.0  # at which that demand has fallen to nothing

FOLLOWED_DISCOUNT = 0.25  # of the evidence asked, for a target that was there a frame ago
UNANIMOUS = 0.8  # with this share agreeing on one place, such a target is kept however faint its detail

SURE_EVIDENCE = 12.0  # at which confidence has come two thirds of the way
SAME_OUTLINE = 0.5  # intersection over union at which two targets claim one place


def believable(alignment: Alignment, frame: FramePyramid, followed: bool = False, votes: float = 0.0) -> bool:
    """`votes` are those of the features that led to it."""
    return _proven(alignment, followed, votes) and not contradicted(alignment, frame)


def _proven(alignment: Alignment, followed: bool, votes: float) -> bool:
    needed_share = UNAIDED_SHARE * (1 - votes / SURE_VOTES)
    if not followed and (alignment.seen.in_view < MIN_IN_VIEW or alignment.share < needed_share):
        return False
    if followed and alignment.share >= UNANIMOUS and alignment.seen.error <= MAX_ERROR / 3:
        return True
    evidence = alignment.evidence
    if followed:
        evidence /= FOLLOWED_DISCOUNT
    elif not _mostly_shown(alignment):
        evidence /= FRAGMENT_COST
    proof = (evidence + min(VOTE_WORTH * votes, evidence)) * alignment.share**SHARE_EXPONENT
    return evidence >= MIN_EVIDENCE and proof >= MIN_PROOF and alignment.seen.error <= MAX_ERROR


def _mostly_shown(alignment: Alignment) -> bool:
    whole = 4 * alignment.template.half.prod() * alignment.seen.scale**2
    return bool(alignment.seen.area >= whole / 2)


def confidence(alignment: Alignment) -> float:
    """From 0 to 1: grows with the amount of picture that matches, and with its share of what is in view."""
    return (1 - math.exp(-alignment.evidence / SURE_EVIDENCE)) * math.sqrt(alignment.share)


def without_overlaps(alignments: Sequence[Alignment]) -> list[int]:
    """The indices of the alignments that win their place, best first."""
    if len(alignments) < 2:
        return list(range(len(alignments)))
    scores, boxes = [confidence(each) for each in alignments], np.array([each.seen[-4:] for each in alignments])
    centres = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
    if ((centres >= boxes[:, :2]) & (centres <= boxes[:, 2:])).all(axis=2).sum() <= len(boxes):
        return sorted(range(len(scores)), key=lambda index: -scores[index])  # none holds another's centre
    return suppress([_outline(each) for each in alignments], scores, None, SAME_OUTLINE)[0].tolist()


def _outline(alignment: Alignment) -> np.ndarray:
    rays = alignment.template.corners @ alignment.homography.T
    if rays[:, 2].min() > MIN_DEPTH:
        return rays[:, :2] / rays[:, 2:]
    return np.array(alignment.seen[-4:])[[[0, 1], [2, 1], [2, 3], [0, 3]]]  # a corner is behind the camera
