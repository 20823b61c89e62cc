"""Learns a rolling shutter's readout time: the factor between a flat target's velocity and its skew."""

import numpy as np

from arfeatures.geometry.camera import Camera
from arfeatures.geometry.surfaces import FLAT
from arfeatures.register.elaboration import SHEET_STRAIN
from arfeatures.register.estimate import Estimate
from arfeatures.register.model import SKEW_SIZE
from arfeatures.register.planar import facing_pose, reflected
from arfeatures.register.priors import believe
from arfeatures.register.refit import refit
from arfeatures.track.motion import SKEW_SHAPE, Motion, skew_of

MAX_READOUT = 0.04  # seconds from the top row to the bottom one
SIGNIFICANT = 3.0  # standard deviations, below which the shutter is taken to be global
WORTHWHILE = 0.1  # of what is known, that a frame must add to be measured
_SHIFTS = [0, 3]  # a skew's entries for motion along x and y


class Shutter:
    def __init__(self) -> None:
        self.readout = 0.0  #: seconds; negative if the rows are read from the bottom up
        self._information, self._pull = MAX_READOUT**-2, 0.0
        self._previous: tuple[Estimate, Motion] | None = None

    def learn(self, estimate: Estimate, motion: Motion, was_rigid: bool, camera: Camera) -> None:
        """A frame's velocity is known only once the next has come, so this measures the one before."""
        previous, self._previous = self._previous, (estimate, motion)
        after, before = motion.flows
        if after is None or before is None or not previous or previous[1] is not motion or not estimate.target.is_flat:
            return
        velocity = skew_of(after + before, estimate.model).take(_SHIFTS) / 2
        strain = SHEET_STRAIN + camera.focal_error / 10
        information, pull = float(velocity.dot(velocity)) / strain**2, 0.0  # as if it had no skew
        if information < WORTHWHILE * self._information:
            return
        if not was_rigid:
            skew, covariance = _measured(previous[0], velocity, strain)
            information, pull = np.linalg.solve(covariance, velocity).dot(np.column_stack([velocity, skew])).tolist()
        self._information, self._pull = self._information + information, self._pull + pull
        significant = self._pull**2 > SIGNIFICANT**2 * self._information
        self.readout = min(max(self._pull / self._information, -MAX_READOUT), MAX_READOUT) * significant


def _measured(estimate: Estimate, velocity: np.ndarray, strain: float) -> tuple[np.ndarray, np.ndarray]:
    """The skew that makes the picture that of a rigid sheet, and its covariance."""
    assert estimate.patches
    model = facing_pose(estimate.model._replace(bend=FLAT, optics=0, skew=np.zeros(SKEW_SIZE)))
    belief = believe(model, strain / 2, skew=2 * MAX_READOUT * np.linalg.norm(velocity) * SKEW_SHAPE)
    fit = min((refit(each, belief, estimate.patches) for each in (model, reflected(model))), key=lambda each: each.cost)
    entries = np.add(_SHIFTS, model.parts[2].start)
    return fit.model.skew[_SHIFTS], fit.covariance[entries][:, entries] * max(
        1, fit.cost / (2 * len(estimate.patches.points))
    )
