"""A target's pose."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np


@dataclass(frozen=True, eq=False)
class Pose:
    """Takes the target's frame (origin at its centre, x right, y up, z out of it) to OpenCV's camera frame.

    Parameters
    ----------
    rotation
        (3, 3).
    translation
        (3,): the target's origin as the camera sees it, in the unit of the target's width.
    """

    rotation: np.ndarray  #: 3x3
    translation: np.ndarray  #: (3,), in the units of the target's width
    _covariance: Callable[[], np.ndarray] | None = field(default=None, repr=False)  # few callers want it

    @functools.cached_property
    def covariance(self) -> np.ndarray:
        """6x6, in the camera's frame: of the translation, then of a small turn in radians. Zeros for a given pose."""
        return self._covariance() if self._covariance else np.zeros((6, 6))

    @property
    def quaternion(self) -> np.ndarray:
        """(x, y, z, w) as in SciPy, with w not negative."""
        (a, b, c), (d, e, f), (g, h, i) = np.asarray(self.rotation).tolist()
        # Every row is a multiple of the quaternion (Shepperd), and the longest is the most exact.
        rows = np.array(
            [
                [1 + a - e - i, b + d, c + g, h - f],
                [b + d, 1 - a + e - i, f + h, c - g],
                [c + g, f + h, 1 - a - e + i, d - b],
                [h - f, c - g, d - b, 1 + a + e + i],
            ]
        )
        best = rows[rows.diagonal().argmax()]
        return best / np.copysign(np.linalg.norm(best), best[3])

    def inverse(self) -> Pose:
        """From the camera's frame to the target's: its translation is where the camera is."""
        back = np.transpose(self.rotation)
        return Pose(back, -back @ self.translation, functools.partial(_inverse_covariance, self))

    def __matmul__(self, first: Pose) -> Pose:
        """This after another."""
        return Pose(np.dot(self.rotation, first.rotation), np.dot(self.rotation, first.translation) + self.translation)

    @property
    def is_rigid(self) -> bool:
        try:
            rotation, translation = np.array(self.rotation, float), np.array(self.translation, float)
        except TypeError, ValueError:
            return False
        if (
            rotation.shape != (3, 3)
            or translation.shape != (3,)
            or not np.isfinite(translation).all()
            or not np.abs(rotation).max() < 2
        ):
            return False
        return bool(np.abs(rotation @ rotation.T - np.eye(3)).max() < 1e-3 and np.linalg.det(rotation) > 0)

    @property
    def rvec(self) -> np.ndarray:
        """(3,): the rotation's axis times its angle in radians, as OpenCV takes it."""
        return cv2.Rodrigues(self.rotation)[0].ravel()

    @property
    def gl_matrix(self) -> np.ndarray:
        """OpenGL's 4x4 model-view matrix, for column vectors: write `.T` to a uniform."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.rotation, self.translation
        return matrix * [[1], [-1], [-1], [1]]


IDENTITY = Pose(np.eye(3), np.zeros(3))


def _inverse_covariance(pose: Pose) -> np.ndarray:
    back = np.transpose(pose.rotation)
    jacobian = np.block([[-back, -back @ np.cross(np.eye(3), pose.translation)], [np.zeros((3, 3)), -back]])
    return jacobian @ pose.covariance @ jacobian.T
