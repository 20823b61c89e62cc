"""What the tracker reports."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from arfeatures import geometry
from arfeatures.catalogue.face import Face
from arfeatures.catalogue.target import Target
from arfeatures.displayable import Displayable
from arfeatures.geometry.camera import Camera
from arfeatures.geometry.lens import matrix_of
from arfeatures.geometry.pose import Pose
from arfeatures.geometry.surfaces import FLIP
from arfeatures.register.model import Model
from arfeatures.register.patches import Blur
from arfeatures.register.projection import pixels, points_at, project, to_camera, to_pixels
from arfeatures.track.filter import Steady
from arfeatures.verify.verdict import Candidate

FIT_GRID = 12  # points a side, to which the homography of what is not flat is fitted
_TO_ROTATION = np.eye(4, 3) * FLIP  # from a placement; a product is quicker than a broadcast


@dataclass(frozen=True, eq=False)
class Track(Displayable):
    """One target in one frame."""

    name: str  #: the target's
    id: int  #: the same for as long as this copy is followed
    pose: Pose = field(repr=False)  #: from the target's frame to the camera's
    confidence: float  #: from 0 to 1
    target: Target = field(repr=False)  #: as it was compiled
    camera: Camera = field(repr=False)  #: what the pose assumes: the one given, scaled, or the current estimate
    model: Model = field(repr=False)  # spatial, and strained by as much as it takes to lie exactly on the picture
    windows: np.ndarray = field(repr=False)  # what is in view of each face
    blur: Blur = field(repr=False)  # the frame's, where it lies

    @property
    def face(self) -> Face:
        """The picture that is most in view."""
        return self.target.faces[self._most_in_view()]

    @functools.cached_property
    def homography(self) -> np.ndarray:
        """3x3, from the pixels of that picture's source image to the frame's. If it is not flat, the best fit."""
        model, number = self.model, self._most_in_view()
        face = self.target.faces[number]
        if face.radius or len(model.bend):
            matrix = _best_fit(model, number, self.windows[number]) @ face.to_units
            return matrix / matrix[2, 2]
        to_rays = model.placement.dot(self.target.from_pixels[number])
        if model.lens["fold"] or len(model.skew):
            corners = geometry.outer_corners(face.size)
            return geometry.homography_between(corners, to_pixels(model, corners @ to_rays[:, :2].T + to_rays[:, 2]))
        matrix = matrix_of(model.lens).dot(to_rays)
        return matrix / matrix[2, 2]

    @functools.cached_property
    def corners(self) -> np.ndarray:
        """(4, 2), under that homography: top left, top right, bottom right, bottom left."""
        return geometry.transform(self.homography, geometry.outer_corners(self.face.size))

    def project(self, points: ArrayLike) -> np.ndarray:
        """The frame pixels (n, 2) of points (n, 3) in the target's frame, in the units of its width."""
        return to_pixels(self.model, self.to_camera(points))

    def to_dict(self) -> dict[str, Any]:
        """Its name, id, confidence, corners, homography, rotation, translation and quaternion, in plain JSON types."""
        arrays = {"corners": self.corners, "homography": self.homography, "rotation": self.pose.rotation}
        arrays |= {"translation": self.pose.translation, "quaternion": self.pose.quaternion}
        named = {"name": self.name, "id": self.id, "confidence": round(self.confidence, 3)}
        return named | {key: array.tolist() for key, array in arrays.items()}

    def to_camera(self, points: ArrayLike) -> np.ndarray:
        """Such `points` in the camera's frame, (n, 3)."""
        return to_camera(self.model, np.multiply(points, FLIP / self.target.unit)) * self.target.unit

    @functools.cached_property
    def placement(self) -> np.ndarray:
        """The pose as a 3x4 matrix, sheared by as much as it takes to lie exactly on the picture.

        With the right camera that is nothing. With a rough one, it keeps what is drawn from sliding.
        """
        return self.model.placement * (*FLIP, self.target.unit)

    def _most_in_view(self) -> int:
        return int(self.windows["pixels"].argmax()) if len(self.windows) > 1 else 0


class Tracks(list[Track], Displayable):
    """A list, which shows in Jupyter as a picture."""


def events(before: Sequence[Track], now: Sequence[Track]) -> list[tuple[str, Track]]:
    """From one frame to the next: "lost" with each last report, and then "found" with each first."""
    changes = ("lost", before, {track.id for track in now}), ("found", now, {track.id for track in before})
    return [(event, track) for event, tracks, others in changes for track in tracks if track.id not in others]


def make_track(identity: int, candidate: Candidate, camera: Camera, steady: Steady) -> Track:
    target, rigid = candidate.estimate.target, steady.pose
    covariance = functools.partial(_covariance, steady, target.unit, camera.focal_error)
    pose = Pose(rigid.dot(_TO_ROTATION), rigid[:, 3] * target.unit, covariance)
    seen = steady.model, candidate.estimate.seen.windows, candidate.estimate.blur
    return Track(target.name, identity, pose, candidate.confidence, target, camera, *seen)


def _covariance(steady: Steady, unit: float, focal_error: float) -> np.ndarray:
    rigid, information = steady.pose, steady.frames * steady.information
    x, y, z, origin = rigid.T
    to_camera_frame = np.zeros((6, 6))
    to_camera_frame[:3, :3], to_camera_frame[3:, 3:] = unit * rigid[:, :3], np.column_stack([-y, x, z])
    covariance = to_camera_frame @ np.linalg.solve(information, to_camera_frame.T)
    covariance[2, 2] += (focal_error * unit * origin[2]) ** 2
    return covariance


def _best_fit(model: Model, face: int, window: np.void) -> np.ndarray:
    """From a picture's units, over its part in view. Where a solid turns away, it counts for little."""
    u0, v0, u1, v1, _, _ = window.item()
    places = (np.indices((FIT_GRID, FIT_GRID)).T.reshape(-1, 2) + 0.5) / FIT_GRID * (u1 - u0, v1 - v0) + (u0, v0)
    project(model, points := points_at(face, places))
    if model.surfaces["curvature"][face]:
        facing = points["area"] > points["area"].max() / 2
        # Across a label's seam, the side with more in view.
        runs = np.cumsum(~facing.reshape(FIT_GRID, FIT_GRID).any(axis=0))[np.arange(len(points)) % FIT_GRID]
        chosen = facing & (runs == np.bincount(runs[facing]).argmax())
        places = np.concatenate([places[chosen] + (side * (u1 - u0) / FIT_GRID / 4, 0) for side in (-1, 1)])
        project(model, points := points_at(face, places))
    return cv2.findHomography(places, pixels(points))[0]
