"""From one estimate after another to a placement that holds still, and a pose that does not flip."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from arfeatures.geometry.linalg import inverse
from arfeatures.native import jit
from arfeatures.register.estimate import Estimate
from arfeatures.register.model import MOTIONS, Model, move
from arfeatures.register.planar import RIGID, PoseFit, fit_pose, fit_poses

MEMORY = 1.0  # seconds over which a still target is averaged
MOTION = 36.0  # squared standard deviations of change, over eight unknowns, at which half of it is taken as motion
TURN_RATE = math.radians(100)  # per second: what a pose is expected to turn by, where the picture says little
FLIP_EVIDENCE = 16.0  # squared standard deviations that the other pose must gain, over frames, before it takes over
GOOD_MISFIT = 4.0  # squared standard deviations, within which the other pose is not worth fitting
CAMERA_MISFIT = 25.0  # squared standard deviations at which the camera model is half believed


class Steady(NamedTuple):
    model: Model  # spatial, and strained by as much as it takes to lie exactly on the picture
    pose: np.ndarray  # the placement of the nearest rigid one
    information: np.ndarray  # about that one's rigid motions, from one frame
    frames: float  # that are averaged


class Filter:
    """Averages while changes are within the measurement's own noise, and passes them straight on when they are not.

    Unlike in a Kalman or one-euro filter, what is held back is never more than that noise: there is no lag to see.
    """

    def __init__(self) -> None:
        self._model: Model | None = None
        self._averaged = 0.0  # frames
        self.pose: np.ndarray | None = None  #: the last one's placement
        self.is_rigid = False  #: whether a pose alone explained the last estimate
        self._doubt, self._side = 0.0, 1.0

    def update(self, estimate: Estimate, elapsed: float) -> Steady:
        model = self._smooth(estimate, elapsed)
        if model.spatial:
            self.pose = model.placed(_orthonormal(model.axes), spatial=True).placement
            return Steady(model, self.pose, inverse(estimate.covariance[:RIGID, :RIGID]), self._averaged)
        plain = model.dof == MOTIONS
        fit = self._choose_pose(
            model, estimate.information if plain else inverse(estimate.covariance[:MOTIONS, :MOTIONS]), elapsed
        )
        # A pose has two unknowns fewer, so its homography is the better one, if the camera model fits at all.
        trust, self.is_rigid = plain / (1 + (fit.misfit / CAMERA_MISFIT) ** 2), plain and fit.misfit < CAMERA_MISFIT
        _make_spatial(model.placement, fit.step, trust, fit.placement, placement := np.empty((3, 4)))
        strained = Model(model.surfaces, placement, model.lens, True, skew=model.skew)
        return Steady(strained, fit.placement, fit.information, self._averaged)

    def _smooth(self, estimate: Estimate, elapsed: float) -> Model:
        model, kept = estimate.model, 0.0
        if self._model is not None and self._model.kind == model.kind:
            back = model.step_to(self._model.seen_through(model.lens))
            surprise = back.dot(estimate.information).dot(back) * MOTIONS / len(back) / MOTION
            kept = min(self._averaged / (self._averaged + 1), math.exp(-elapsed / MEMORY)) / (
                1 + min(surprise, 1e6) ** 4
            )
            model = model.stepped(back * kept) if kept > 1e-3 else model
        self._model, self._averaged = model, 1 / (1 - kept)
        return model

    def _choose_pose(self, model: Model, information: np.ndarray, elapsed: float) -> PoseFit:
        if self.pose is not None:
            steady = model.placement, information, self.pose, (TURN_RATE * elapsed) ** -2
            chosen = fit_pose(*steady, self._side)
            if self._doubt or chosen.misfit > GOOD_MISFIT or chosen.turn * steady[-1] > 1:
                chosen, other = sorted([chosen, fit_pose(*steady, -self._side)], key=lambda fit: fit.turn)
                self._doubt = max(0.0, self._doubt + chosen.misfit - other.misfit - 1)
        if self.pose is None or self._doubt > FLIP_EVIDENCE:
            chosen, self._doubt = min(fit_poses(model.placement, information), key=lambda fit: fit.misfit), 0.0
        self.pose, self._side = chosen.placement, chosen.side
        return chosen


@jit
def _make_spatial(homography: np.ndarray, step: np.ndarray, share: float, pose: np.ndarray, result: np.ndarray) -> None:
    """After a share of the step, it takes the pose's distance and normal."""
    taken, distance = np.empty(MOTIONS), math.sqrt(pose[0, 3] ** 2 + pose[1, 3] ** 2 + pose[2, 3] ** 2)
    for k in range(MOTIONS):
        taken[k] = share * step[k]
    move(homography, False, taken, result)
    for row in range(3):
        for column in range(4):
            result[row, column] = pose[row, 2] if column == 2 else distance * result[row, column]


def _orthonormal(axes: np.ndarray) -> np.ndarray:
    _, left, right = cv2.SVDecomp(axes[:, :2])
    return np.column_stack([left @ right, axes[:, 2]])
