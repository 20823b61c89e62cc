"""Follows one target from frame to frame."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from arfeatures.match.align import MOSTLY_COVERED, align
from arfeatures.match.alignment import Alignment
from arfeatures.match.belief import believable
from arfeatures.match.evidence import SHARP
from arfeatures.match.frame import FramePyramid
from arfeatures.match.plane import step_between, stepped
from arfeatures.track.steady import Steadier

MIN_MISS = 0.25  # pixels of error always allowed for in a prediction
MISS_MARGIN = 1.5  # times the last prediction's error
JOLT = 0.12  # target units of error allowed for when the prediction fails
MAX_JOLT = 24.0  # pixels
MAX_EXTRAPOLATION = 4.0  # times the last interval
MAX_WARP = 0.2  # relative change of shape from the prediction; beyond it, having been followed proves nothing
KEPT_SHARE = 0.7  # of the last frame's agreement; with less, a wider search may do better

# How an error of one unit divides among a step's entries: most of it is a shift.
_ERROR_SHAPE = np.diag([0.3, 0.3, 1, 0.3, 0.3, 1, 0.15, 0.15]) ** 2


class Follower:
    """Predicts where a target will be, and aligns it there. Only the prediction comes from earlier frames."""

    def __init__(self, identity: int, alignment: Alignment, time: float) -> None:
        self.id, self.alignment, self.time = identity, alignment, time
        self.target = alignment.template.target
        self.steadier = Steadier()
        self._motion = np.zeros(8)  # a step
        self._interval = math.inf  # seconds that the step took
        self._miss = math.inf  # pixels

    def seek(self, frame: FramePyramid, time: float, followed: bool, budget: int) -> Alignment | None:
        best = None
        attempts = ((focus, *guess) for focus in self._focuses() for guess in self._guesses(time))
        for focus, homography, error, blur in attempts:
            covariance = _ERROR_SHAPE * error**2 + 2 * self.alignment.covariance
            found = align(self.alignment.template, frame, homography, covariance, blur, followed, budget, focus)
            if found and believable(found, frame, followed and _same_shape(homography, found.homography)):
                best = found if best is None or found.evidence > best.evidence else best
                if found.share >= KEPT_SHARE * self.alignment.share:
                    break
        return best

    def advance(self, alignment: Alignment, time: float) -> None:
        missed = step_between(alignment.homography, self._predict(time))
        self._miss = alignment.seen.scale * math.sqrt(missed.dot(missed))
        self._motion = step_between(self.alignment.homography, alignment.homography)
        self.alignment, self._interval, self.time = alignment, time - self.time, time

    def _predict(self, time: float) -> np.ndarray:
        return stepped(
            self.alignment.homography, self._motion, min((time - self.time) / self._interval, MAX_EXTRAPOLATION)
        )

    def _focuses(self) -> Iterator[np.ndarray | None]:
        """The uncovered part of a mostly covered target, and then all of it."""
        if self.alignment.uncovered is not None and self.alignment.share < MOSTLY_COVERED:
            yield self.alignment.uncovered
        yield None

    def _guesses(self, time: float) -> Iterator[tuple[np.ndarray, float, np.ndarray]]:
        """Homographies, each with its error in target units and the blur to expect, cheapest first."""
        last, predicted = self.alignment, self._predict(time)
        jolt = min(JOLT, MAX_JOLT / last.seen.scale)
        usual = (MIN_MISS + MISS_MARGIN * self._miss) * max(1, (time - self.time) / self._interval) / last.seen.scale
        if usual < jolt / 2:
            yield predicted, usual, last.blur
        yield predicted, jolt, SHARP
        if np.abs(self._motion).max() > jolt / 2:
            yield last.homography, jolt, SHARP  # it may have stopped dead


def _same_shape(predicted: np.ndarray, found: np.ndarray) -> bool:
    xx, xy, _, yx, yy, _, lean_x, lean_y = step_between(predicted, found).tolist()
    return max(map(abs, (xx, xy, yx, yy, lean_x, lean_y))) <= MAX_WARP
