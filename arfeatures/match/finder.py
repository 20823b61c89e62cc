"""Searches a frame's features for targets."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from arfeatures import geometry
from arfeatures.catalogue.target import Target
from arfeatures.catalogue.target_set import TargetSet
from arfeatures.match import candidates as columns
from arfeatures.match.align import align
from arfeatures.match.alignment import Alignment
from arfeatures.match.belief import SURE_VOTES, believable
from arfeatures.match.candidates import Catalogue
from arfeatures.match.frame import FramePyramid
from arfeatures.match.lookalikes import Family
from arfeatures.match.patterns import best_repeat
from arfeatures.match.template import Template

MIN_VOTES = 0.1
STRONG_VOTES = 2.5  # guesses this well supported are always tried
COPY_VOTES = 0.6  # needed by another copy of a found target, or a guess on top of one
STILL_PATIENCE = 10  # guesses that alignment refutes, before the weak ones are left untried
LATER_PATIENCE = 2  # once a target is found, since most frames hold only one
VIDEO_PATIENCE = 4  # the next frame gives another chance
MAX_STRONG_FAILURES = 40
NEW_TEMPLATE_COST = 2  # failures that decoding a picture in vain counts as
EXPLAINED = 0.15  # target units between a match and where a found target puts it
RIM = 0.05  # of a found target's size, around it, whose features are its own
SWAP_WIDENING = 9  # of the covariance, in going over to a look-alike
WHOLE_SHARE = 0.75  # of patches agreeing; with less, another target on the same layout may fit better
KEPT_TEMPLATES = 256
PREPARED_TARGETS = 32  # a catalogue this small is laid out at once, so that no first sighting waits for it
MAX_SWAPS = 4


class Sighting(NamedTuple):
    """A frame's features in ideal pixels."""

    xy: np.ndarray
    axes: np.ndarray  # (n, 2, 2), from a feature's upright frame in sigmas
    descriptors: np.ndarray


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
            if alignment and believable(alignment, frame, votes=votes):
                self._withdraw(candidates, alignment)
                placed = best_repeat(alignment, frame, votes)
                if identified := placed and self.identify(placed, frame, benefit_of_doubt=False):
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
                family.members[verdict],
                frame,
                guess / guess[2, 2],
                SWAP_WIDENING * alignment.covariance,
                alignment.blur,
            )
            if not (swapped and believable(swapped, frame, votes=SURE_VOTES)):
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
        inside = (np.abs(places) < (1 + RIM) * alignment.template.half).all(axis=1)
        explained = np.abs(places - candidates.matches[:, :2]).max(axis=1) < EXPLAINED
        own = candidates.sheets // 2 == self._catalogue.positions.get(alignment.template.target)
        candidates.withdraw((own & (explained | inside)) | (explained & (alignment.share > WHOLE_SHARE)))
        candidates.votes[(inside | own) & (candidates.votes < COPY_VOTES)] = 0
