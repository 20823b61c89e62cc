"""Predicts a target's next placement, blur and skew from its velocity."""

import math
from collections.abc import Iterator

import numpy as np

from arfeatures.geometry.linalg import gauss_jordan, inverse
from arfeatures.native import jit
from arfeatures.register.blur import SHARP
from arfeatures.register.close_up import close_up
from arfeatures.register.estimate import Estimate
from arfeatures.register.model import GLOBAL_SHUTTER, MOTIONS, ROLL, SHIFT_X, SHIFT_Y, Model
from arfeatures.register.patches import NO_SMEAR, Blur, Smear
from arfeatures.register.priors import FREE, believe, looseness
from arfeatures.register.projection import POINT, place, project
from arfeatures.register.schedule import hypothesis

MIN_MISS = 0.25  # pixels of error always allowed for in a prediction
MISS_MARGIN = 1.5  # times the last prediction's error
SURPRISE, MAX_SURPRISE = 0.12, 24.0  # target units, and pixels, of error allowed for when the prediction fails
MAX_EXTRAPOLATION = 4.0  # times the last interval
MEMORY = 0.85  # of the recent past, that is kept from one frame to the next
FAST = 4.0  # pixels a frame, from which motion blurs and skews enough to matter
SHORT_EXPOSURE = 0.15  # frames; the blur of a shorter one is only measured, not predicted
FLOW_POINTS = 12
BEND_CHANGE = 0.1  # of a sheet's curvature from one frame to the next
BEND_KEPT = 0.5  # of it, that is expected to stay: a part that no patch holds must flatten, and not curl away
SKEW_SHAPE = np.array([1, 0.1, 0.5, 1, 0.4, 0.5])  # how an error in velocity divides among a skew's entries


class Motion:
    """Each step is predicted from the two before it, with weights fitted to the recent past (an AR(2) model).

    Constant velocity, constant acceleration and the shaking of a hand are all of that kind.
    """

    def __init__(self) -> None:
        self.interval = math.inf  #: seconds between the last two frames
        #: The last and the one before: pixels per second at a pixel (x, y, 1), as 2x3 matrices. None if it was slow.
        self.flows: tuple[np.ndarray | None, np.ndarray | None] = None, None
        self._steps = [(0.0, 0.0)] * MOTIONS  # for each entry, the last and the one before; NumPy would be slower
        self._weights, self._sums = (1.0, 0.0), [0.0] * 5  # and the normal equations that give them
        self._miss = math.inf  # pixels
        self._streaks = 0.0, 1e-9  # running sums whose ratio is the exposure squared

    def update(self, last: Estimate, new: Estimate, interval: float) -> None:
        before, after = _unskewed(last.model), _unskewed(new.model)
        if after.optics or before.kind != after.kind:
            self._steps, self._miss, self.interval = [(0.0, 0.0)] * (after.dof - after.optics), math.inf, interval
            return
        step, stretch = before.step_to(after).tolist(), min(interval / self.interval, MAX_EXTRAPOLATION)
        earlier = self._steps if len(self._steps) == len(step) else [(0.0, 0.0)] * len(step)
        steps = [(now, stretch * a, stretch * b) for now, (a, b) in zip(step, earlier, strict=True)]
        missed = [self._weights[0] * a + self._weights[1] * b - now for now, a, b in steps]
        self._miss = new.seen.scale * (
            _travel(new, missed) if after.spatial or close_up(after) else math.hypot(*missed)
        )
        self._steps, self.interval = [each[:2] for each in steps], interval
        self._fit_weights(steps[SHIFT_X], steps[SHIFT_Y], (MIN_MISS / new.seen.scale) ** 2)
        flow = None
        if new.seen.scale * math.hypot(step[SHIFT_X], step[SHIFT_Y], step[ROLL]) > FAST:
            assert new.patches
            _fit_flow(before, after, *new.patches[:2], interval, flow := np.empty((2, 3)))
            (dx, dy), (xx, xy, yy), (pull, weight) = flow.dot(_middle(new)).tolist(), new.blur, self._streaks
            along_less_across = (xx - yy) * (dx * dx - dy * dy) + 4 * xy * dx * dy
            self._streaks = MEMORY * pull + 12 * along_less_across, MEMORY * weight + (dx * dx + dy * dy) ** 2
        self.flows = flow, self.flows[0]

    def _fit_weights(self, x: tuple[float, ...], y: tuple[float, ...], noise: float) -> None:
        """Least squares on three shifts in a row, held to constant velocity by the noise and a little of the motion."""
        pairs = zip(self._sums, ((0, 1), (0, 2), (1, 1), (1, 2), (2, 2)), strict=True)
        self._sums = first, second, a, b, c = [MEMORY * old + x[i] * x[j] + y[i] * y[j] for old, (i, j) in pairs]
        ridge = noise + (a - c) ** 2 / (a + c + noise) / 4 + (a + c) / 200
        a, c, first = a + ridge, c + ridge, first + ridge
        self._weights = (c * first - b * second) / (a * c - b * b), (a * second - b * first) / (a * c - b * b)

    def predictions(self, last: Estimate, elapsed: float, readout: float) -> Iterator[Estimate]:
        """Hypotheses, cheapest first."""
        model, ratio = _unskewed(last.model), elapsed / self.interval
        (first, second), stretch = self._weights, min(ratio, MAX_EXTRAPOLATION)
        step = [stretch * (first * a + second * b) for a, b in self._steps]
        predicted = model.stepped(np.array(step)) if len(step) == model.dof else model
        surprise = min(SURPRISE, MAX_SURPRISE / last.seen.scale)
        usual = (MIN_MISS + MISS_MARGIN * self._miss) * max(1, ratio) / last.seen.scale
        exposure = min(math.sqrt(max(self._streaks[0], 0) / self._streaks[1]), self.interval)
        flow, doubt = self._next_flow(last) if readout or exposure > SHORT_EXPOSURE * self.interval else (None, 0.0)
        blur, smear = (last.blur, NO_SMEAR) if flow is None else _blur(last, flow * exposure, flow * self.interval)
        if usual < surprise / 2 or flow is not None:
            guess = _hypothesis(
                last, predicted, usual if usual < surprise / 2 else surprise, blur, flow, doubt, readout
            )
            yield guess if flow is None else guess._replace(smear=smear)
        yield _hypothesis(last, predicted, surprise, SHARP, flow, doubt, readout)
        if max(map(abs, step)) > surprise / 2:
            yield _hypothesis(last, model, surprise, SHARP, None, doubt, readout)  # it may have stopped dead

    def _next_flow(self, last: Estimate) -> tuple[np.ndarray | None, float]:
        """At the next frame, between the coming interval and the one after; and its error in pixels a second."""
        latest, earlier = self.flows
        if latest is None:
            return None, 0.0 if earlier is None else math.hypot(*earlier.dot(_middle(last)))
        first, second = self._weights
        coming = first * latest + second * (latest if earlier is None else earlier)
        flow, middle = (coming + first * coming + second * latest) / 2, _middle(last)
        change, speed = math.hypot(*(flow - latest).dot(middle)), math.hypot(*flow.dot(middle))
        return flow, change / 2 + min(self._miss, 2 * MAX_SURPRISE) / self.interval + 0.1 * speed


def _blur(last: Estimate, streak: np.ndarray, travel: np.ndarray) -> tuple[Blur, Smear]:
    """From how far pixels move during the exposure, and until the next frame."""
    (xx, xy, yy), middle = last.blur, _middle(last)
    (dx, dy), (x, y) = streak.dot(middle).tolist(), (travel.dot(middle) + middle[:2]).tolist()
    rest = max((xx + yy) / 2 - math.hypot((xx - yy) / 2, xy), SHARP[0])
    return (rest + dx * dx / 12, dx * dy / 12, rest + dy * dy / 12), Smear(
        x, y, dx, dy, *streak[:, :2].ravel().tolist()
    )


def skew_of(flow: np.ndarray, model: Model) -> np.ndarray:
    """That a flow gives, for each second of readout."""
    x, y, height = model.lens["cx"], model.lens["cy"], model.lens["height"]
    return np.array([entry for a, b, c in flow.tolist() for entry in ((a * x + b * y + c) / height, a, b)])


def _hypothesis(
    last: Estimate, model: Model, error: float, blur: Blur, flow: np.ndarray | None, doubt: float, readout: float
) -> Estimate:
    dof, skew_error = model.dof, abs(readout) * doubt / model.lens["height"]
    known = inverse(last.information[:dof, :dof]) if len(last.model.skew) else last.covariance
    covariance = looseness(model, last.seen.centre) * error**2 + 2 * known
    if not (model.spatial or skew_error):
        return hypothesis(last.template, model, covariance, blur)
    if skew_error:
        model = model._replace(skew=readout * skew_of(np.zeros((2, 3)) if flow is None else flow, model))
        covariance = np.block(
            [
                [covariance, np.zeros((dof, len(SKEW_SHAPE)))],
                [np.zeros((len(SKEW_SHAPE), dof)), np.diag((skew_error * SKEW_SHAPE / 2) ** 2)],
            ]
        )
    strain = last.belief.deviation[MOTIONS - 1] if last.belief and model.spatial else FREE
    belief = believe(model, strain, bend=BEND_CHANGE, skew=skew_error * SKEW_SHAPE)
    belief.mean[model.parts[1]] *= BEND_KEPT
    return hypothesis(last.template, model, covariance, blur, belief)


def _unskewed(model: Model) -> Model:
    return model._replace(skew=GLOBAL_SHUTTER) if len(model.skew) else model


def _middle(estimate: Estimate) -> np.ndarray:
    left, top, right, bottom = estimate.seen.box
    return np.array([(left + right) / 2, (top + bottom) / 2, 1])


def _travel(estimate: Estimate, step: list[float]) -> float:
    """How far a step moves the patches, in units."""
    moves = project(_unskewed(estimate.model), estimate.agreeing[:FLOW_POINTS]).dot(step).ravel()
    return math.sqrt(2 * moves.dot(moves) / max(len(moves), 1)) / estimate.seen.scale


@jit
def _fit_flow(
    before: Model, after: Model, points: np.ndarray, observations: np.ndarray, interval: float, flow: np.ndarray
) -> None:
    """The affine map from a pixel to its velocity, by least squares over some patches that agree."""
    point, system, count = np.empty(1, POINT)[0], np.empty((3, 5)), 0
    for k in range(system.size):
        system[k // 5, k % 5] = (1.0, 1.0, 1e-9)[k // 5] * (k // 5 == k % 5)
    for i in range(len(points)):
        if observations[i]["support"] > 0 and count < FLOW_POINTS:
            point["face"], point["u"], point["v"], count = points[i]["face"], points[i]["u"], points[i]["v"], count + 1
            place(before, point)
            x, y = point["x"], point["y"]
            place(after, point)
            terms = point["x"], point["y"], 1.0, (point["x"] - x) / interval, (point["y"] - y) / interval
            for k in range(system.size):
                system[k // 5, k % 5] += terms[k // 5] * terms[k % 5]
    gauss_jordan(system)
    for k in range(flow.size):
        flow[k // 3, k % 3] = system[k % 3, 3 + k // 3]
