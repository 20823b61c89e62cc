"""Which of a set's look-alikes a frame shows."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from arfeatures.catalogue.target import Target
from arfeatures.catalogue.target_set import TargetSet
from arfeatures.register.estimate import Estimate
from arfeatures.register.frame import FramePyramid
from arfeatures.register.schedule import register
from arfeatures.register.solver import SAMPLE_SIZE
from arfeatures.register.template import Template
from arfeatures.verify.identity import Family
from arfeatures.verify.repeats import moved
from arfeatures.verify.verdict import Candidate, Reason, verify

DECISIVE = 0.3  # a lead; see `Family.leads`
MAX_SWAPS = 4  # from one look-alike to the next


class _Rival(NamedTuple):
    lead: float  # of the estimate's own target over it
    target: Target
    move: np.ndarray  # from its space to that target's, as `moved` takes it


class Lookalikes:
    def __init__(self, targets: TargetSet, template_of: Callable[[Target, int], Template], kept: int) -> None:
        self._targets, self._template_of = targets, template_of
        self._family = functools.lru_cache(kept)(self._gather)

    def of(self, estimate: Estimate) -> list[Target]:
        """The targets that look like it on every face that matches."""
        families = [self._family(estimate.target, face, estimate.template.ground) for face in _faces_shown(estimate)]
        owners = [[other for other, _ in family[1]] if family else [] for family in families]
        return (
            [other for other in dict.fromkeys(owners[0][1:]) if all(other in each for each in owners[1:])]
            if owners
            else []
        )

    def identify(self, candidate: Candidate, frame: FramePyramid, followed: bool = False) -> Candidate:
        """The candidate itself, or the look-alike that the frame shows instead.

        When the frame cannot decide, a target that is followed keeps its name, and any other is refused.
        """
        estimate = candidate.estimate
        for swaps in range(MAX_SWAPS if len(self._targets) > 1 else 0):
            rival = min(self._rivals(estimate, frame), key=lambda each: each.lead, default=None)
            if not rival or rival.lead > DECISIVE or (rival.lead > -DECISIVE and followed and not swaps):
                return Candidate(estimate, verify(estimate, frame)) if swaps else candidate
            template = self._template_of(rival.target, estimate.template.ground * bool(rival.target.picture.opacity))
            if rival.lead > -DECISIVE or not (
                swapped := register(moved(estimate._replace(template=template), rival.move), frame)
            ):
                break
            estimate = swapped
        return candidate.refused(Reason.LOOKALIKE) if candidate.verdict.found and len(self._targets) > 1 else candidate

    def _rivals(self, estimate: Estimate, frame: FramePyramid) -> list[_Rival]:
        """Each with the lead on the face that says most. A flat copy under another name is no rival."""
        target, suspects, rivals = estimate.target, set(self.of(estimate)), dict[Target, _Rival]()
        for face in _faces_shown(estimate) if suspects else ():
            gathered = self._family(target, face, estimate.template.ground)
            assert gathered  # or there were no suspects
            family, owners = gathered
            leads = family.leads(estimate, face, frame)
            for member, (other, other_face) in enumerate(owners):
                lead = leads.get(member, 1.0 if target.is_flat else 0.0)
                if other in suspects and (other not in rivals or abs(lead) > abs(rivals[other].lead)):
                    move = (
                        family.moves[member]
                        if target.is_flat
                        else _frame(target, face) @ np.linalg.inv(_frame(other, other_face))
                    )
                    rivals[other] = _Rival(lead, other, move)
        return list(rivals.values())

    def _gather(self, target: Target, face: int, ground: int) -> tuple[Family, list[tuple[Target, int]]] | None:
        """The family, and whose face each member is."""
        if not (alike := self._targets.faces_like(target, face)):
            return None
        owners = {owner.sheets[number]: (owner, number) for owner, number in [(target, face), *alike]}
        family = Family([self._template_of(sheet, ground * bool(sheet.picture.opacity)) for sheet in owners])
        return family, [owners[member.target] for member in family.members]


def _faces_shown(estimate: Estimate) -> list[int]:
    if len(estimate.target.faces) == 1:
        return [0]
    counts = np.bincount(estimate.agreeing["face"])
    return np.flatnonzero(counts >= min(SAMPLE_SIZE, counts.max())).tolist()


def _frame(target: Target, face: int) -> np.ndarray:
    return np.vstack([target.surfaces["frame"][face], (0, 0, 0, 1)])
