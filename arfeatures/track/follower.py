"""Follows one target from frame to frame."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np

from arfeatures.geometry.camera import Camera
from arfeatures.geometry.lens import Lens
from arfeatures.register.close_up import close_up
from arfeatures.register.elaboration import misses, simplest
from arfeatures.register.estimate import Estimate
from arfeatures.register.frame import FramePyramid
from arfeatures.register.model import MOTIONS, SHIFT_Z, Model
from arfeatures.register.projection import project
from arfeatures.register.refit import recalibrated
from arfeatures.register.schedule import Effort, Registration, spread
from arfeatures.register.selection import EVERYWHERE, Box
from arfeatures.register.solver import CLEAR_MAJORITY
from arfeatures.track.filter import Filter
from arfeatures.track.motion import SURPRISE, Motion
from arfeatures.track.shutter import Shutter
from arfeatures.verify.residuals import grid
from arfeatures.verify.verdict import Candidate, Reason, Verdict, is_plausible, verify

MAX_WARP = 0.2  # relative change of shape from the prediction; beyond it, having been followed proves nothing
KEPT_SHARE = 0.75  # of the last frame's agreement; with less, a wider search may do better
SLIP = 0.12  # of the patches: if more stop agreeing, the print may have been swapped
HELD_EVIDENCE = 0.6  # of the best since the last verdict; likewise
MOSTLY_COVERED = 0.3  # share of patches agreeing, below which few of them fall where they can help
VERDICT_LIFE = 10  # frames; three times as many while most of the target matches

logger = logging.getLogger(__name__)


class Follower:
    """Predicts where a target will be, and registers it there. Only the prediction comes from earlier frames."""

    def __init__(self, identity: int, candidate: Candidate, time: float) -> None:
        """`identity` is 0 for what is not yet reported."""
        self.id, self.candidate, self.time = identity, candidate, time
        self.target = candidate.estimate.target
        self.filter, self.motion = Filter(), Motion()
        self._best = candidate.estimate.share, candidate.estimate.evidence  # since the verdict
        self._verdict_age = (identity - 1) % VERDICT_LIFE  # targets found together must not all fall due together
        self._reviewed, self._review_age = candidate.estimate.misfit, 0  # of the choice of model

    def attempts(
        self, frame: FramePyramid, camera: Camera, shutter: Shutter, time: float, followed: bool, budget: int
    ) -> Iterator[Registration]:
        """The ways to find it in a frame, cheapest first."""
        self.look_through(camera.lens)
        last = self.candidate.estimate
        for focused in self._focuses():
            for guess in self.motion.predictions(last, time - self.time, shutter.readout):
                effort = Effort(followed, budget, self._focus(guess.model) if focused else EVERYWHERE)
                yield Registration(guess._replace(floor=last.floor) if last.floor else guess, frame, effort)

    def follow(self, attempts: Iterable[Registration], frame: FramePyramid, camera: Camera) -> Candidate | None:
        best = None
        for attempt in attempts:
            if not (found := attempt.finish()):
                continue
            followed, _, focus = attempt.effort
            if focus is not EVERYWHERE:  # its share is of the focus, and must be of the whole
                found = found._replace(share=found.share * _share_within(found, focus))
            same = followed and _same_shape(attempt.guess.model, found.model)
            if self._needs_review(found):
                found = simplest(spread(found, frame) if focus is EVERYWHERE else found, frame, camera)
                self._reviewed, self._review_age = found.misfit, 0
            candidate = Candidate(found, self._verdict(found, frame, same))
            if candidate.verdict.found:
                best = candidate if best is None or found.evidence > best.estimate.evidence else best
                if found.share >= KEPT_SHARE * self.candidate.estimate.share:
                    break
        return best

    def look_through(self, lens: Lens) -> None:
        """Take on another camera or resolution."""
        if lens is not self.candidate.estimate.model.lens:
            self.candidate = self.candidate._replace(estimate=recalibrated(self.candidate.estimate, lens))

    def turned(self, quarters: int, camera: Camera) -> Follower:
        """A follower for frames that are turned clockwise."""
        estimate, sine = self.candidate.estimate, (-1 if camera.mirrored else 1) * (2 - quarters % 4)
        model = estimate.model._replace(
            placement=np.array([[0.0, -sine, 0], [sine, 0, 0], [0, 0, 1]]) @ estimate.model.placement, lens=camera.lens
        )
        return Follower(self.id, self.candidate._replace(estimate=estimate._replace(model=model)), self.time)

    def advance(self, candidate: Candidate, time: float) -> None:
        new = candidate.estimate
        self.motion.update(self.candidate.estimate, new, time - self.time)
        if candidate.verdict.cells is None:
            self._best, self._verdict_age = (
                (max(self._best[0], new.share), max(self._best[1], new.evidence)),
                self._verdict_age + 1,
            )
        else:
            self._best, self._verdict_age = (new.share, new.evidence), 0
        self.candidate, self.time, self._review_age = candidate, time, self._review_age + 1

    def _needs_review(self, estimate: Estimate) -> bool:
        """Whether a wider search or another model may now suit it better."""
        due = self._review_age >= VERDICT_LIFE
        doubtful = misses(estimate) and (due or estimate.misfit > self._reviewed / KEPT_SHARE)
        slipped = estimate.share < min(self.candidate.estimate.share - SLIP, CLEAR_MAJORITY)
        return (
            doubtful
            or slipped
            or (due and (len(estimate.model.bend) + estimate.floor > 0 or estimate.share < CLEAR_MAJORITY))
        )

    def _verdict(self, estimate: Estimate, frame: FramePyramid, followed: bool) -> Verdict:
        """The last one holds for a while, as long as the patches agree as they did."""
        (share, evidence), last = self._best, self.candidate.estimate
        held = estimate.share >= share - SLIP and (
            estimate.share > KEPT_SHARE or estimate.evidence >= HELD_EVIDENCE * evidence
        )
        life = VERDICT_LIFE * (3 if estimate.share > KEPT_SHARE else 1)
        if (
            followed
            and held
            and self.id
            and self._verdict_age < life
            and not self.target.strict
            and is_plausible(estimate, followed)
        ):
            return Verdict(Reason.FOUND, self.candidate.verdict.odds)
        # What already lay on it may move on by more.
        gradual = estimate.share >= last.share - SLIP * (1 if last.share > CLEAR_MAJORITY else 2)
        verdict = verify(estimate, frame, followed, gradual=followed and gradual)
        logger.debug("%r, as track %d: %s", self.target.name, self.id, verdict.reason.value)
        return verdict

    def _focuses(self) -> tuple[bool, ...]:
        """The uncovered part of a mostly covered target, and then all of it."""
        return (True, False) if self.candidate.estimate.share < MOSTLY_COVERED else (False,)

    def _focus(self, model: Model) -> Box:
        last = self.candidate.estimate
        project(model, points := last.agreeing)
        x, y, margin = points["x"], points["y"], SURPRISE * last.seen.scale  # by which a cover may draw back
        return x.min() - margin, y.min() - margin, x.max() + margin, y.max() + margin


def _share_within(estimate: Estimate, box: Box) -> float:
    project(estimate.model, points := grid(estimate.seen)[0].ravel())
    x, y = points["x"], points["y"]
    return float(np.mean((x > box[0]) & (y > box[1]) & (x < box[2]) & (y < box[3])))


def _same_shape(predicted: Model, found: Model) -> bool:
    step = predicted.step_to(found)[:MOTIONS]
    step = near.from_step @ step if (near := close_up(found)) else step
    return max(map(abs, step[SHIFT_Z + found.spatial :].tolist())) <= MAX_WARP
