"""From one alignment after another to tracks that hold still."""

from __future__ import annotations

import math

import numpy as np

from arfeatures import geometry
from arfeatures.match.alignment import Alignment
from arfeatures.match.belief import confidence
from arfeatures.match.plane import PINHOLE, step_between, stepped
from arfeatures.track.camera import Camera
from arfeatures.track.pose import Fit, fit_both, to_pose
from arfeatures.track.track import Track

MEMORY = 1.0  # seconds over which a still target is averaged
MOTION = 36.0  # squared standard deviations of change, over eight unknowns, at which half of it is taken as motion
TURN_RATE = math.radians(100)  # per second: what a pose is expected to turn by, where the picture says little
FLIP_EVIDENCE = 16.0  # squared standard deviations that the other pose must gain, over frames, before it takes over
CAMERA_MISFIT = 25.0  # squared standard deviations at which the camera model is half believed


class Steadier:
    """Averages while changes are within the measurement's own noise, and passes them straight on when they are not.

    So what is held back is never more than that noise: there is no lag to see, and nothing to tune.
    """

    def __init__(self) -> None:
        self._homography: np.ndarray | None = None
        self._averaged = 0.0  # frames
        self._plane: np.ndarray | None = None
        self._doubt = 0.0

    def report(self, identity: int, alignment: Alignment, camera: Camera, elapsed: float) -> Track:
        homography = self._smooth(alignment, elapsed)
        fit = self._pose(camera.inverse.dot(homography), alignment.information, elapsed)
        # A pose has two unknowns fewer, so its homography is the better one, if the camera model fits at all.
        homography = stepped(homography, fit.step, 1 / (1 + (fit.misfit / CAMERA_MISFIT) ** 2))
        target = alignment.template.target
        rays = alignment.template.corners.dot(homography.T)
        if camera.lens is PINHOLE:
            corners, matrix = rays[:, :2] / rays[:, 2:], homography.dot(alignment.template.from_source)
        else:
            corners = camera.project(rays @ camera.inverse.T)
            matrix = geometry.homography_between(geometry.outer_corners(target.size), corners)
        pose = to_pose(fit.plane, target.unit)
        return Track(
            target.name,
            identity,
            matrix / matrix[2, 2],
            corners,
            pose,
            confidence(alignment),
            target,
            camera,
            homography,
        )

    def _smooth(self, alignment: Alignment, elapsed: float) -> np.ndarray:
        homography, kept = alignment.homography, 0.0
        if self._homography is not None:
            back = step_between(homography, self._homography)
            surprise = back.dot(alignment.information).dot(back) / MOTION
            kept = min(self._averaged / (self._averaged + 1), math.exp(-elapsed / MEMORY)) / (1 + surprise**4)
            homography = stepped(homography, back, kept)
        self._homography, self._averaged = homography, 1 / (1 - kept)
        return homography

    def _pose(self, rays: np.ndarray, information: np.ndarray, elapsed: float) -> Fit:
        if self._plane is None:
            chosen = min(fit_both(rays, information, rays, 0.0), key=lambda fit: fit.cost)
        else:
            fits = fit_both(rays, information, self._plane, (TURN_RATE * elapsed) ** -2)
            chosen, other = sorted(fits, key=lambda fit: fit.departure)
            self._doubt = max(0.0, self._doubt + chosen.misfit - other.misfit - 1)
            if self._doubt > FLIP_EVIDENCE:
                self._plane, self._doubt = None, 0.0
                return self._pose(rays, information, elapsed)
        self._plane = chosen.plane
        return chosen
