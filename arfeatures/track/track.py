"""What the tracker reports."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

import numpy as np

from arfeatures.catalogue.target import Target
from arfeatures.displayable import Displayable
from arfeatures.track.camera import Camera
from arfeatures.track.pose import Pose


@dataclass(frozen=True, eq=False)
class Track(Displayable):
    """One target in one frame."""

    name: str
    id: int  #: the same for as long as this copy is followed
    homography: np.ndarray = field(repr=False)  #: from the pixels of the target's source image to the frame's
    corners: np.ndarray  #: (4, 2): top left, top right, bottom right, bottom left
    pose: Pose = field(repr=False)
    confidence: float  #: from 0 to 1
    target: Target = field(repr=False)
    camera: Camera = field(repr=False)  #: what the pose assumes: the one given, scaled, or the current estimate
    _plane: np.ndarray = field(repr=False)  # a homography as in `match.plane`

    def project(self, points: np.ndarray) -> np.ndarray:
        """The frame pixels (n, 2) of points (n, 3) in the target's frame."""
        return self.camera.project(self.to_camera(points))

    def to_camera(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(points, float) @ self.placement[:, :3].T + self.placement[:, 3]

    @functools.cached_property
    def placement(self) -> np.ndarray:
        """The pose as a 3x4 matrix, sheared by as much as it takes to lie exactly on the picture.

        With the right camera that is nothing. With a rough one, it keeps what is drawn from sliding.
        """
        x, y, origin = (self.camera.inverse @ self._plane * self.pose.translation[2]).T
        return np.column_stack([x / self.target.unit, -y / self.target.unit, self.pose.rotation[:, 2], origin])
