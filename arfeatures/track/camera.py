"""The camera's intrinsics."""

from __future__ import annotations

import functools
import math
import os

import cv2
import numpy as np
from numpy.typing import ArrayLike

from arfeatures import geometry
from arfeatures.errors import ArFeaturesError
from arfeatures.images import Size
from arfeatures.io import calibration
from arfeatures.io.files import named_errors
from arfeatures.match.plane import PINHOLE, inverse

ASPECT_TOLERANCE = 0.02  # relative; video modes round their sizes
MAX_DECENTRING = 0.2  # of the frame: a principal point further from its middle belongs to another size
MAX_RADIUS = 5.0  # focal lengths from the axis, beyond any lens that this model describes
_UNDISTORTION = (cv2.TERM_CRITERIA_COUNT, 20, 0)


class Camera:
    """OpenCV's pinhole model: a 3x3 `matrix` for frames of `size`, and up to eight `distortion` coefficients."""

    def __init__(self, matrix: ArrayLike, size: Size, distortion: ArrayLike | None = None) -> None:
        self.size = _checked_size(size)
        try:
            self.matrix = np.array(matrix, float)
            coefficients = np.array([] if distortion is None else distortion, float).ravel()
        except (TypeError, ValueError) as error:
            raise ArFeaturesError(f"a camera's matrix and distortion are arrays of numbers: {error}") from error
        k = self.matrix
        if k.shape != (3, 3) or not np.isfinite(k).all() or min(k[0, 0], k[1, 1]) <= 0 or k[2].tolist() != [0, 0, 1]:
            raise ArFeaturesError("a camera's matrix is [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with fx and fy positive")
        if not np.isfinite(coefficients).all() or coefficients[8:].any():
            raise ArFeaturesError(
                "distortion is up to eight finite numbers; thin-prism and tilt terms are not supported"
            )
        self.distortion = np.zeros(8)
        self.distortion[: len(coefficients)] = coefficients[:8]

    def __repr__(self) -> str:
        return f"Camera({self.matrix.round(2).tolist()}, {self.size}, {np.trim_zeros(self.distortion, 'b').tolist()})"

    @classmethod
    def from_fov(cls, degrees: float, size: Size) -> Camera:
        """From the vertical field of view, and the frames' (width, height)."""
        if not 0 < degrees < 180:
            raise ArFeaturesError(f"a field of view lies between 0 and 180 degrees, not {degrees}")
        return cls.from_focal(_checked_size(size)[1] / 2 / math.tan(math.radians(degrees) / 2), size)

    @classmethod
    def from_focal(cls, pixels: float, size: Size) -> Camera:
        return cls(np.array([[pixels, 0, (size[0] - 1) / 2], [0, pixels, (size[1] - 1) / 2], [0, 0, 1]]), size)

    @classmethod
    def load(cls, path: str | os.PathLike, size: Size | None = None) -> Camera:
        """From a calibration in YAML, JSON, XML or .npz. `size`, (width, height), serves a file that has none."""
        with named_errors(path):
            found = calibration.read(path)
            if found.fisheye:
                raise ArFeaturesError("the fisheye model is not supported: undistort the frames first")
            if not (found.size or size):
                raise ArFeaturesError("it has no image_width and image_height: add them, or pass size=(width, height)")
            camera = cls(found.matrix, found.size or size, found.distortion)  # type: ignore[arg-type]
            if not found.size and np.abs(camera.matrix[:2, 2] / camera.size - 0.5).max() > MAX_DECENTRING:
                raise ArFeaturesError(
                    f"it has no image_width and image_height, and its centre, {camera.matrix[:2, 2].round().tolist()}, "
                    f"is not that of a {camera.size[0]}x{camera.size[1]} frame: add the size that it was made for"
                )
            return camera

    def scaled_to(self, size: Size) -> Camera:
        """The same lens at another resolution."""
        if size == self.size:
            return self
        if abs(size[0] * self.size[1] / (size[1] * self.size[0]) - 1) > ASPECT_TOLERANCE:
            raise ArFeaturesError(
                f"the frame is {size[0]}x{size[1]} and the camera is for {self.size[0]}x{self.size[1]}, another shape: "
                "the frame may be cropped or turned, so give a camera for its shape, or none"
            )
        return Camera(geometry.rescaling(self.size, size) @ self.matrix, size, self.distortion)

    def gl_projection(self, near: float = 0.01, far: float = 100.0) -> np.ndarray:
        """OpenGL's 4x4 projection, for column vectors: write `.T` to a uniform. It has no lens distortion."""
        if not 0 < near < far < math.inf:
            raise ArFeaturesError(f"near and far must satisfy 0 < near < far, not {near} and {far}")
        (fx, _, cx), (_, fy, cy), _ = self.matrix
        width, height = self.size
        return np.array(
            [
                [2 * fx / width, 0, 1 - (2 * cx + 1) / width, 0],
                [0, 2 * fy / height, (2 * cy + 1) / height - 1, 0],
                [0, 0, (near + far) / (near - far), 2 * near * far / (near - far)],
                [0, 0, -1, 0],
            ]
        )

    def project(self, points: np.ndarray) -> np.ndarray:
        """The pixels (n, 2) of points (n, 3) in the camera's frame."""
        if self.lens is PINHOLE:
            return points[:, :2] / points[:, 2:] @ self.matrix[:2, :2].T + self.matrix[:2, 2]
        # Past the radius where the model folds back, a point goes on outwards with the lens's last magnification.
        rays = points[:, :2] / points[:, 2:]
        excess = np.sqrt(np.maximum((rays**2).sum(axis=1, keepdims=True) / self.lens[-1], 1))
        held = np.column_stack([rays / excess, np.ones(len(rays))])
        pixels = cv2.projectPoints(held, np.zeros(3), np.zeros(3), self.matrix, self.distortion)[0][:, 0]
        return self.matrix[:2, 2] + (pixels - self.matrix[:2, 2]) * excess

    def undistort(self, pixels: np.ndarray) -> np.ndarray:
        """Where pixels (n, 2) would lie under a perfect lens."""
        if self.lens is PINHOLE or not len(pixels):
            return pixels
        iterate = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 5 merged the two
        return iterate(
            pixels[:, None].astype(float), self.matrix, self.distortion, R=None, P=self.matrix, criteria=_UNDISTORTION
        )[:, 0]

    @functools.cached_property
    def inverse(self) -> np.ndarray:
        return inverse(self.matrix)

    @functools.cached_property
    def lens(self) -> np.ndarray:
        """As `match.plane` takes it."""
        if not self.distortion.any():
            return PINHOLE
        radii = np.linspace(0, MAX_RADIUS, 500)
        rays = np.column_stack([radii, 0 * radii, np.ones(len(radii))])
        bent = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), np.eye(3), self.distortion)[0][:, 0, 0]
        folds = np.flatnonzero(np.diff(bent) <= 0)
        limit = radii[max(folds[0], 1)] if len(folds) else MAX_RADIUS
        return np.array([*self.matrix.diagonal()[:2], *self.matrix[:2, 2], *self.distortion, limit**2])


def _checked_size(size: Size) -> Size:
    try:
        width, height = size
        if min(width, height) >= 1 and width == int(width) and height == int(height):
            return int(width), int(height)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ArFeaturesError(f"a camera's size is (width, height) in whole pixels, not {size!r}")
