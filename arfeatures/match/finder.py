"""Searches a frame's features for targets, and decides which alignments to believe."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from arfeatures import geometry
from arfeatures.match import candidates as columns
from arfeatures.match.align import Alignment, align
from arfeatures.match.candidates import Catalogue
from arfeatures.match.frame import FramePyramid
from arfeatures.match.lookalikes import Family
from arfeatures.match.plane import MIN_DEPTH
from arfeatures.match.suppress import suppress
from arfeatures.match.template import Template
from arfeatures.targets.target import Target
from arfeatures.targets.target_set import TargetSet

MIN_EVIDENCE = 3.0  # separate, sharply matching patches
# Other print shares letters and ornaments with a target, so the less of it agrees, the more evidence is needed.
MIN_PROOF = 1.6  # evidence times the share of patches that agree, to the power below
SHARE_EXPONENT = 1.5
VOTE_WORTH = 0.25  # of a patch
MIN_IN_VIEW = 0.25  # a sliver at the frame's edge may be no more than a publisher's logo
FOLLOWED_DISCOUNT = 0.25  # of both, for a target that was there a frame ago
UNANIMOUS = 0.8  # with this share agreeing on one place, such a target is kept however faint its detail
MAX_ERROR = 3.0  # pixels of expected error over the part in view
SURE_EVIDENCE = 12.0  # at which confidence has come two thirds of the way

MIN_VOTES = 0.1
STRONG_VOTES = 2.5  # guesses this well supported are always tried
COPY_VOTES = 0.6  # needed by another copy of a found target, or a guess on top of one
STILL_PATIENCE = 10  # guesses that alignment refutes, before the weak ones are left untried
LATER_PATIENCE = 2  # once a target is found, since most frames hold only one
VIDEO_PATIENCE = 4  # the next frame gives another chance
MAX_STRONG_FAILURES = 40
NEW_TEMPLATE_COST = 2  # failures that decoding a picture in vain counts as
WHOLE_SHARE = 0.75  # of patches agreeing; with less, another target on the same layout may fit better
SAME_OUTLINE = 0.5  # intersection over union at which two targets claim one place
KEPT_TEMPLATES = 256
PREPARED_TARGETS = 32  # a catalogue this small is laid out at once, so that no first sighting waits for it
MAX_SWAPS = 4


class Sighting(NamedTuple):
    """A frame's features in ideal pixels."""

    xy: np.ndarray
    axes: np.ndarray  # (n, 2, 2), from a feature's upright frame in sigmas
    descriptors: np.ndarray


def believable(alignment: Alignment, followed: bool = False, votes: float = 0.0) -> bool:
    """`votes` are those of the features that led to it."""
    if not followed and alignment.seen.in_view < MIN_IN_VIEW:
        return False
    if followed and alignment.share >= UNANIMOUS and alignment.seen.error <= MAX_ERROR / 3:
        return True
    evidence = alignment.evidence / (FOLLOWED_DISCOUNT if followed else 1)
    proof = (evidence + min(VOTE_WORTH * votes, evidence)) * alignment.share**SHARE_EXPONENT
    return evidence >= MIN_EVIDENCE and proof >= MIN_PROOF and alignment.seen.error <= MAX_ERROR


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


class Finder:
    def __init__(self, targets: TargetSet) -> None:
        self.targets = targets
        self._catalogue = Catalogue(list(targets.values())) if targets else None
        self._template = functools.lru_cache(KEPT_TEMPLATES)(Template)
        self._family = functools.lru_cache(KEPT_TEMPLATES)(self._gather_family)
        for target in targets.values() if len(targets) <= PREPARED_TARGETS else ():
            self._template(target, 0).prepare()

    def search(
        self, sighting: Sighting, frame: FramePyramid, known: Sequence[Alignment], patience: int
    ) -> list[Alignment]:
        """The targets that the features lead to, other than the `known` ones. They may overlap."""
        if self._catalogue is None or not len(sighting.xy):
            return []
        candidates = self._catalogue.match(*sighting)
        for followed in known:
            self._withdraw(candidates, followed)
        frame.level(0)  # one pyramid serves all guesses
        found: list[Alignment] = []
        failures, tried = 0, set()
        while len(candidates.votes) and failures < MAX_STRONG_FAILURES:
            seed = int(candidates.votes.argmax())
            if candidates.votes[seed] < (MIN_VOTES if failures < patience else STRONG_VOTES):
                break
            index, ground = divmod(int(candidates.sheets[seed]), 2)
            template = self._template(self._catalogue.targets[index], ground)
            votes = float(candidates.votes[seed])
            alignment = align(template, frame, *candidates.guess(seed), likely=votes >= STRONG_VOTES)
            if alignment and believable(alignment, votes=votes):
                self._withdraw(candidates, alignment)
                if identified := self.identify(alignment, frame, benefit_of_doubt=False):
                    found.append(identified)
                    patience = min(patience, failures + LATER_PATIENCE)
                    continue
            failures += 1 if index in tried else NEW_TEMPLATE_COST
            tried.add(index)
        return found

    def identify(self, alignment: Alignment, frame: FramePyramid, benefit_of_doubt: bool) -> Alignment | None:
        """The alignment itself, or that of the look-alike which the frame shows instead.

        When the frame cannot decide, the answer is None, unless the alignment has the benefit of the doubt.
        """
        for swaps in range(MAX_SWAPS):
            family = self._family(alignment.template.target, alignment.template.ground)
            verdict = family.judge(alignment, frame) if family else 0
            if not verdict:
                return alignment if verdict == 0 or (benefit_of_doubt and not swaps) else None
            assert family
            guess = alignment.homography @ family.placements[verdict]
            swapped = align(
                family.members[verdict], frame, guess / guess[2, 2], 9 * alignment.covariance, alignment.blur
            )
            if not (swapped and believable(swapped)):
                break
            alignment = swapped
        return None

    def _gather_family(self, target: Target, ground: int) -> Family | None:
        others = [
            self._template(other, ground * bool(other.picture.opacity)) for other in self.targets.lookalikes_of(target)
        ]
        return Family([self._template(target, ground), *others]) if others else None

    def _withdraw(self, candidates: columns.Candidates, alignment: Alignment) -> None:
        """Features on a found target are explained. Only a strong guess, say of a card lying on it, may use them."""
        assert self._catalogue
        places = geometry.transform(
            np.linalg.inv(alignment.homography), candidates.matches[:, columns.X : columns.Y + 1]
        )
        inside = (np.abs(places) < 1.05 * alignment.template.half).all(axis=1)
        explained = np.abs(places - candidates.matches[:, :2]).max(axis=1) < 0.15
        own = candidates.sheets // 2 == self._catalogue.positions.get(alignment.template.target)
        candidates.withdraw((own & (explained | inside)) | (explained & (alignment.share > WHOLE_SHARE)))
        candidates.votes[(inside | own) & (candidates.votes < COPY_VOTES)] = 0
