"""Which of a set's look-alikes a frame shows.

A deck is narrowed in three steps, each of bounded work. Signatures rule out the cards that differ a lot from what is
seen; thumbnails rank the others; and the first few are compared with the candidate in the pixels where they differ.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from arfeatures.cache import Cache
from arfeatures.catalogue.matching import Catalogue, Deck
from arfeatures.catalogue.signatures import correlations, distances
from arfeatures.catalogue.target import Target
from arfeatures.register.estimate import Estimate
from arfeatures.register.frame import FramePyramid
from arfeatures.register.schedule import register
from arfeatures.register.solver import SAMPLE_SIZE
from arfeatures.register.template import Templates
from arfeatures.verify.identity import Pair, Sight
from arfeatures.verify.repeats import moved
from arfeatures.verify.verdict import Candidate, Reason, verify

DECISIVE = 0.3  # a lead; see `Pair.lead`
RULED_OUT = (
    0.15  # by which a signature must correlate less with the frame than the candidate's, if its lead is decisive
)
COMPARED = 4  # look-alikes, pixel by pixel
MAX_SWAPS = 4  # from one look-alike to the next
DECK_BYTES, PAIR_BYTES = 12_000_000, 60_000_000  # that are cached


class _Rival(NamedTuple):
    lead: float  # of the estimate's own target over it
    target: Target
    move: np.ndarray  # from its space to that target's, as `moved` takes it


class Lookalikes:
    def __init__(self, catalogue: Catalogue, templates: Templates) -> None:
        self._catalogue, self._templates = catalogue, templates
        self._decks: Cache[tuple[str, int], Deck] = Cache(DECK_BYTES)
        self._pairs: Cache[tuple[str, int, int, int, int], Pair] = Cache(PAIR_BYTES)

    def of(self, estimate: Estimate) -> np.ndarray:
        """The numbers of the targets that look like it on every face that matches."""
        return functools.reduce(
            np.intersect1d, (self._deck(estimate.target, face).targets for face in _faces_shown(estimate))
        )

    def identify(self, candidate: Candidate, frame: FramePyramid, followed: bool = False) -> Candidate:
        """The candidate itself, or the look-alike that the frame shows instead.

        When the frame cannot decide, a target that is followed keeps its name, and any other is refused.
        """
        estimate = candidate.estimate
        for swaps in range(MAX_SWAPS):
            rival = self._strongest_rival(estimate, frame)
            if not rival or rival.lead > DECISIVE or (rival.lead > -DECISIVE and followed and not swaps):
                return Candidate(estimate, verify(estimate, frame)) if swaps else candidate
            if rival.lead > -DECISIVE:
                break
            guess = moved(
                estimate._replace(template=self._templates.of(rival.target, estimate.template.ground)), rival.move
            )
            if not (swapped := register(guess, frame)):
                break
            estimate = swapped
        return candidate.refused(Reason.LOOKALIKE) if candidate.verdict.found else candidate

    def _strongest_rival(self, estimate: Estimate, frame: FramePyramid) -> _Rival | None:
        strongest = None
        for rival in self._rivals(estimate, frame):
            strongest = rival if not strongest or rival.lead < strongest.lead else strongest
            if rival.lead < -DECISIVE:
                break
        return strongest

    def _rivals(self, estimate: Estimate, frame: FramePyramid) -> Iterator[_Rival]:
        """Likeliest first, each with the lead on the face that says most."""
        target, shown = estimate.target, _faces_shown(estimate)
        if not all(len(self._deck(target, face).faces) for face in shown):
            return
        sights = {face: Sight(estimate, face, frame) for face in shown}
        suspects = {face: self._suspects(estimate, face, sight) for face, sight in sights.items()}
        numbers = [number for number in suspects[shown[0]] if all(number in each for each in suspects.values())]
        for number in numbers[:COMPARED]:
            rivals = [self._rival(estimate, face, sights[face], number, suspects[face][number]) for face in shown]
            if None not in rivals:
                yield max(filter(None, rivals), key=lambda rival: abs(rival.lead))

    def _suspects(self, estimate: Estimate, face: int, sight: Sight) -> dict[int, int]:
        """The targets that this face may be of, likeliest first, and which of their faces it would be."""
        deck = self._deck(estimate.target, face)
        margins = correlations(estimate.target.faces[face].signature[None], sight.signature) - correlations(
            deck.signatures, sight.signature
        )
        # Signatures are of pictures on a light ground.
        left = np.flatnonzero(
            (margins < np.maximum(RULED_OUT, DECISIVE * (1 - deck.correlations))) | estimate.template.ground
        )
        if len(left) > 1:
            left = left[
                np.argsort(
                    distances(self._catalogue.rows_of("thumbnails", deck.faces[left]), sight.thumbnail), kind="stable"
                )
            ]
        suspects: dict[int, int] = {}
        for index in left[: COMPARED if estimate.target.is_flat else None].tolist():
            suspects.setdefault(int(deck.targets[index]), int(deck.sides[index]))
        return suspects

    def _rival(self, estimate: Estimate, face: int, sight: Sight, number: int, other_face: int) -> _Rival | None:
        """A flat copy under another name is none."""
        target, other, ground = estimate.target, self._catalogue.target(number), estimate.template.ground
        pair = self._pairs.get(
            (target.name, face, number, other_face, ground),
            lambda: Pair(self._templates.of(target.sheets[face], ground), other.faces[other_face].picture),
        )
        if pair.move is None:
            return None
        if (lead := pair.lead(sight)) is None and target.is_flat:
            return None
        return _Rival(
            lead or 0.0,
            other,
            pair.move if target.is_flat else _frame(target, face) @ np.linalg.inv(_frame(other, other_face)),
        )

    def _deck(self, target: Target, face: int) -> Deck:
        return self._decks.get((target.name, face), lambda: self._catalogue.deck(target, face))


def _faces_shown(estimate: Estimate) -> list[int]:
    if len(estimate.target.faces) == 1:
        return [0]
    counts = np.bincount(estimate.agreeing["face"], minlength=1)
    return np.flatnonzero(counts >= min(SAMPLE_SIZE, int(counts.max()))).tolist()


def _frame(target: Target, face: int) -> np.ndarray:
    return np.vstack([target.surfaces["frame"][face], (0, 0, 0, 1)])
