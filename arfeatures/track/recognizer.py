"""From a frame's features to verified targets."""

import functools
import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from arfeatures.catalogue.target_set import TargetSet
from arfeatures.geometry.camera import Camera
from arfeatures.register.elaboration import simplest
from arfeatures.register.estimate import Estimate
from arfeatures.register.frame import FramePyramid
from arfeatures.register.hypotheses import hypotheses
from arfeatures.register.schedule import POOR_SHARE, Effort, grow, register, spread
from arfeatures.register.solver import CLEAR_MAJORITY, SAMPLE_SIZE
from arfeatures.register.template import Templates
from arfeatures.register.voting import Ballot
from arfeatures.verify.lookalikes import Lookalikes
from arfeatures.verify.repeats import best_repeat
from arfeatures.verify.residuals import grid
from arfeatures.verify.reversal import unreversed
from arfeatures.verify.rivalry import cells_at
from arfeatures.verify.stripes import unstretched
from arfeatures.verify.verdict import UNRECOGNISED, Candidate, Reason, Verdict, is_plausible, verify

MIN_VOTES = 0.1
STRONG_VOTES = 2.5  # hypotheses this well supported are always tried
COPY_VOTES = 0.6  # needed by another copy of a found target, or a hypothesis on top of one
AFTERTHOUGHTS = 2  # failures allowed once the expected targets are found
MAX_FAILURES = 40  # beyond the patience, among strong hypotheses
SMALL_SET = 32  # targets; these are laid out at once, so that no first sighting waits for it

logger = logging.getLogger(__name__)


class Keypoints(NamedTuple):
    xy: np.ndarray
    axes: np.ndarray  # (n, 2, 2), from a feature's upright frame in sigmas to pixels
    descriptors: np.ndarray


class Attempt(NamedTuple):
    candidate: Candidate
    matches: np.ndarray  # the CORRESPONDENCE records that led to it


class Recognizer:
    def __init__(self, targets: TargetSet, earlier: Recognizer | None = None) -> None:
        """It takes over the templates of an `earlier` one."""
        self.targets, self._catalogue = targets, targets.catalogue
        self._templates: Templates = earlier._templates if earlier else Templates()
        self._templates.keep_only(lambda key: targets.get(key[0].name) is key[0])
        self.lookalikes = Lookalikes(self._catalogue, self._templates)
        for target in targets.values() if len(targets) <= SMALL_SET else ():
            self._templates.of(target).prepare()

    @functools.cached_property
    def needs_colour(self) -> bool:
        """Whether a frame's colours could decide anything. In a large set, it is cheaper to assume so."""
        return len(self.targets) > SMALL_SET or bool(self.targets.lookalikes())

    def attempts(
        self,
        keypoints: Keypoints,
        frame: FramePyramid,
        camera: Camera,
        known: Sequence[Candidate],
        patience: int,
        expected: int,
    ) -> Iterator[Attempt]:
        """Each hypothesis that is tried, other than the `known` targets. Those that are found may overlap.

        After `patience` failures, only strong ones are tried.
        """
        if not len(keypoints.xy):
            return
        ballot = Ballot(self._catalogue.match(*keypoints))
        for followed in known:
            self._withdraw(ballot, followed)
        failures, tried = 0, set()
        while len(ballot.votes) and failures < patience + MAX_FAILURES:
            seed = int(ballot.votes.argmax())
            votes, (position, ground) = ballot.votes[seed], ballot.correspondences[["target", "ground"]][seed].item()
            if votes < (MIN_VOTES if failures < patience else STRONG_VOTES):
                break
            frame.level(0)  # one pyramid serves all hypotheses
            template = self._templates.of(self._catalogue.target(position), ground)
            guesses, matches = hypotheses(template, camera.lens, ballot, seed)
            for guess in guesses:
                candidate = self._examine(guess, frame, camera, votes >= STRONG_VOTES, len(matches))
                logger.debug(
                    "%r, from %d matches: %s",
                    candidate.estimate.target.name,
                    len(matches),
                    candidate.verdict.reason.value,
                )
                yield Attempt(candidate, matches)
                if candidate.verdict.reason not in UNRECOGNISED:
                    self._withdraw(ballot, candidate)
                    break
            if candidate.verdict.found:
                expected -= 1
                patience = min(patience, failures + AFTERTHOUGHTS) if expected < 1 else patience
            else:
                failures += 1 if position in tried else 2  # decoding a picture in vain costs as much again
                tried.add(position)

    def _examine(self, guess: Estimate, frame: FramePyramid, camera: Camera, likely: bool, matches: int) -> Candidate:
        estimate = register(guess, frame, Effort(likely))
        candidate = (
            self._judge(estimate, frame, camera, likely) if estimate else Candidate(guess, Verdict(Reason.NO_MATCH))
        )
        poor = not candidate.verdict.found and candidate.estimate.share < POOR_SHARE
        if poor and matches >= SAMPLE_SIZE and (grown := grow(guess, frame)):
            second = self._judge(grown, frame, camera, likely)
            return second if second.verdict.found or second.verdict.odds > candidate.verdict.odds else candidate
        return candidate

    def _judge(self, estimate: Estimate, frame: FramePyramid, camera: Camera, likely: bool) -> Candidate:
        if is_plausible(estimate):
            estimate = simplest(unreversed(spread(estimate, frame), frame), frame, camera)
            if not (placed := unstretched(estimate, frame)):
                return _ambiguous(Candidate(estimate, verify(estimate, frame)))
            estimate = estimate if placed is estimate else simplest(placed, frame, camera)
        candidate = Candidate(estimate, verify(estimate, frame))
        if candidate.verdict.reason in UNRECOGNISED and not (
            likely and estimate.share > POOR_SHARE and estimate.template.repeats
        ):
            return candidate
        if not (placed := best_repeat(estimate, frame)):
            return _ambiguous(candidate)
        return self.lookalikes.identify(
            candidate if placed is estimate else Candidate(placed, verify(placed, frame)), frame
        )

    def _withdraw(self, ballot: Ballot, candidate: Candidate) -> None:
        """Features on a target are spent. Only a strong hypothesis, say of a card lying on it, may use them again."""
        found, target = ballot.correspondences, candidate.estimate.target
        cells = cells_at(candidate.estimate, found["x"], found["y"])
        inside = cells >= 0
        own = found["target"] == self._catalogue.number_of(target)
        if candidate.verdict.found:
            alike = self.lookalikes.of(candidate.estimate)
            spent = (own | np.isin(found["target"], alike) if len(alike) else own) & inside
            if not target.is_flat and candidate.estimate.share < CLEAR_MAJORITY:  # another of its sides may fit better
                points = grid(candidate.estimate.seen)[0].ravel()[cells]
                spent &= (points["face"] == found["face"]) & (np.abs(points["u"] - found["u"]) < 0.25)
            ballot.withdraw(spent)
            ballot.votes[(inside | own) & (ballot.votes < COPY_VOTES)] = 0
        else:
            ballot.withdraw(own & inside)


def _ambiguous(candidate: Candidate) -> Candidate:
    return candidate.refused(Reason.PATTERN) if candidate.verdict.found else candidate
