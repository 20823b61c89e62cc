"""The camera's intrinsics."""

import copy
import functools
import math
import os
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from arfeatures import geometry
from arfeatures.errors import ArFeaturesError
from arfeatures.geometry.lens import Lens, make_lens, pixels_of, rays_of
from arfeatures.images import Size
from arfeatures.io import calibration
from arfeatures.io.files import named_errors

TYPICAL_FOCAL = 0.832  # long sides, or 62 degrees across one: between webcams and phones
ASPECT_TOLERANCE = 0.02  # relative; video modes round their sizes
MAX_DECENTRING = 0.2  # of the frame: a principal point further from its middle belongs to another size


class CalibrationReport(NamedTuple):
    error: float  #: the root mean square distance, in pixels, between the patches and where the camera puts them
    views: int  #: that were used
    advice: tuple[str, ...]  #: the views that are lacking

    def __str__(self) -> str:
        return "\n".join([f"The error is {self.error:.2f} pixels over {self.views} views.", *self.advice])


class Camera:
    """OpenCV's camera model.

    Parameters
    ----------
    matrix
        [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], in pixels.
    size
        The (width, height) of the frames that it describes.
    distortion
        Up to eight coefficients in OpenCV's order, or a fisheye's four. With None the lens is unknown, and a tracker
        may learn it. Pass zeros for a perfect one.
    fisheye
        Whether the lens is that of `cv2.fisheye`.
    """

    mirrored = False
    learnt = False  #: whether the distortion is a tracker's estimate
    focal_error = 0.0  #: if the focal length is an estimate, its relative standard deviation
    report: CalibrationReport | None = None  #: if it comes from `calibrate`

    def __init__(
        self, matrix: ArrayLike, size: Size, distortion: ArrayLike | None = None, *, fisheye: bool = False
    ) -> None:
        self.size, self.fisheye = _checked_size(size), bool(fisheye)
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
        if fisheye and coefficients[4:].any():
            raise ArFeaturesError("a fisheye has four distortion coefficients")
        self.distortion = (
            None if distortion is None and not fisheye else np.append(coefficients, np.zeros(8))[: 4 if fisheye else 8]
        )

    @property
    def has_unknown_lens(self) -> bool:
        return self.distortion is None or self.learnt

    def __repr__(self) -> str:
        distortion = None if self.distortion is None else np.trim_zeros(self.distortion, "b").round(5).tolist()
        return f"Camera({self.matrix.round(2).tolist()}, {self.size}, {distortion}{', fisheye=True' * self.fisheye})"

    @classmethod
    def from_fov(cls, degrees: float, size: Size) -> Camera:
        """A centred camera with an unknown lens, from its vertical field of view in `degrees`.

        `size` is the frames' (width, height).
        """
        if not 0 < degrees < 180:
            raise ArFeaturesError(f"a field of view lies between 0 and 180 degrees, not {degrees}")
        return cls.from_focal(_checked_size(size)[1] / 2 / math.tan(math.radians(degrees) / 2), size)

    @classmethod
    def from_focal(cls, pixels: float, size: Size) -> Camera:
        """The same, from its focal length in `pixels` and the frames' `size`."""
        return cls(np.array([[pixels, 0, (size[0] - 1) / 2], [0, pixels, (size[1] - 1) / 2], [0, 0, 1]]), size)

    @classmethod
    def load(cls, path: str | os.PathLike, size: Size | None = None) -> Camera:
        """From a calibration file.

        Parameters
        ----------
        path
            YAML, JSON, XML or .npz.
        size
            The (width, height) for a file that has none.
        """
        with named_errors(path):
            found = calibration.read(path)
            if not (found.size or size):
                raise ArFeaturesError("it has no image_width and image_height: add them, or pass size=(width, height)")
            camera = cls(found.matrix, found.size or size, found.distortion, fisheye=found.fisheye)  # type: ignore[arg-type]
            if not found.size and np.abs(camera.matrix[:2, 2] / camera.size - 0.5).max() > MAX_DECENTRING:
                raise ArFeaturesError(
                    f"it has no image_width and image_height, and its centre, {camera.matrix[:2, 2].round().tolist()}, "
                    f"is not that of a {camera.size[0]}x{camera.size[1]} frame: add the size that it was made for"
                )
            return camera

    def save(self, path: str | os.PathLike) -> None:
        """Write YAML to `path` that OpenCV's `FileStorage`, ROS and `load` all read."""
        calibration.write(calibration.Calibration(self.matrix, self.distortion, self.size, self.fisheye), path)

    def to_dict(self) -> dict[str, object]:
        """Its matrix, size, distortion and kind of lens, in plain JSON types. `Camera(**that)` gives it back."""
        distortion = None if self.distortion is None else self.distortion.tolist()
        return {
            "matrix": self.matrix.tolist(),
            "size": list(self.size),
            "distortion": distortion,
            "fisheye": self.fisheye,
        }

    def turned(self, quarters: int) -> Camera:
        """For frames that are turned clockwise so many times. With 0, they are turned once but either way."""
        (fx, _, cx), (_, fy, cy), _ = self.matrix.tolist()
        (width, height), distortion = self.size, self.distortion
        if not quarters:
            cx, cy = (width - 1) / 2, (height - 1) / 2
        if distortion is not None and not self.fisheye:
            distortion = distortion.copy()
            distortion[2:4] = (distortion[3], -distortion[2]) if quarters else 0
        matrix = np.array([[fy, 0, height - 1 - cy], [0, fx, cx], [0, 0, 1]])
        once = self.replace(matrix=matrix, size=(height, width), distortion=distortion)
        return once if quarters % 4 in (0, 1) else once.turned(quarters % 4 - 1)

    def fits(self, size: Size) -> bool:
        """Whether frames of this size have its shape."""
        return abs(size[0] * self.size[1] / (size[1] * self.size[0]) - 1) <= ASPECT_TOLERANCE

    def scaled_to(self, size: Size) -> Camera:
        """The same lens for frames of another `size`, (width, height), of the same shape."""
        if size == self.size:
            return self
        if not self.fits(size):
            raise ArFeaturesError(
                f"the frame is {size[0]}x{size[1]} and the camera is for {self.size[0]}x{self.size[1]}, another shape: "
                "the frame may be cropped, so give a camera for its shape, or none"
            )
        return self.replace(matrix=geometry.rescaling(self.size, size) @ self.matrix, size=size)

    def replace(self, **changes: object) -> Camera:
        """A copy with some attributes changed."""
        changed = copy.copy(self)
        vars(changed).pop("lens", None)
        vars(changed).update(changes)
        return changed

    def gl_projection(self, near: float = 0.01, far: float = 100.0) -> np.ndarray:
        """OpenGL's 4x4 projection, for column vectors: write `.T` to a uniform. It has no lens distortion.

        Parameters
        ----------
        near, far
            The distances of the clipping planes, in the targets' unit.
        """
        if not 0 < near < far < math.inf:
            raise ArFeaturesError(f"near and far must satisfy 0 < near < far, not {near} and {far}")
        (fx, _, cx), (_, fy, cy), _ = self.matrix
        width, height = self.size
        return np.array(
            [
                [2 * fx / width * self.lens["handedness"], 0, 1 - (2 * cx + 1) / width, 0],
                [0, 2 * fy / height, (2 * cy + 1) / height - 1, 0],
                [0, 0, (near + far) / (near - far), 2 * near * far / (near - far)],
                [0, 0, -1, 0],
            ]
        )

    def project(self, points: np.ndarray) -> np.ndarray:
        """The pixels (n, 2) of points (n, 3) in the camera's frame."""
        return pixels_of(self.lens, points[:, :2] / points[:, 2:])

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """The inverse of `project`: for pixels (n, 2), X / Z and Y / Z in the camera's frame."""
        return rays_of(self.lens, pixels)

    @functools.cached_property
    def lens(self) -> Lens:
        """As compiled loops take it."""
        return make_lens(
            self.matrix,
            self.size,
            np.append(self.distortion if self.distortion is not None else [], np.zeros(8))[:8],
            self.fisheye,
            self.mirrored,
        )


def _checked_size(size: Size) -> Size:
    try:
        width, height = size
        if min(width, height) >= 1 and width == int(width) and height == int(height):
            return int(width), int(height)
    except TypeError, ValueError, OverflowError:
        pass
    raise ArFeaturesError(f"a camera's size is (width, height) in whole pixels, not {size!r}")
