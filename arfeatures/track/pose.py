"""A target's pose, from its homography and how well each part of that is known."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from arfeatures.match.plane import adjugate, solve
from arfeatures.native import helper, jit

ITERATIONS = 8
CONVERGED = 1e-6  # a step's length, in radians and shares of the distance
MAX_STEP = 0.4  # likewise
AXIS_SHARE = 0.7  # of a turn's information that each of the two axes carries
KNOWN = 1e12  # the information about a focal length that is not to change


@dataclass(frozen=True, eq=False)
class Pose:
    """Takes the target's frame (origin at its centre, x right, y up, z out of it) to OpenCV's camera frame."""

    rotation: np.ndarray  #: 3x3
    translation: np.ndarray  #: (3,), in the units of the target's width

    @property
    def rvec(self) -> np.ndarray:
        return cv2.Rodrigues(self.rotation)[0].ravel()

    @property
    def gl_matrix(self) -> np.ndarray:
        """OpenGL's 4x4 model-view matrix, for column vectors: write `.T` to a uniform."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.rotation, self.translation
        return matrix * [[1], [-1], [-1], [1]]


class Fit(NamedTuple):
    """A pose in target units (y down): the columns of `plane` are the x axis, the y axis and the origin."""

    plane: np.ndarray
    step: np.ndarray  # from the homography to the one that the pose gives
    misfit: float  # that step's squared length, in standard deviations
    cost: float  # with the priors
    departure: float  # from the expected axes: their squared differences
    zoom: float  # the logarithm of the factor on the focal length
    zoom_variance: float


def fit_both(
    rays: np.ndarray, information: np.ndarray, expected: np.ndarray, steadiness: float, zoom_information: float = KNOWN
) -> list[Fit]:
    """The two poses that a plane's picture allows. `rays` is the homography with the camera's matrix taken out.

    `expected` is a plane whose axes the result should stay near, with the information `steadiness` per squared radian.
    """
    fits = []
    for side in (1.0, -1.0):
        plane, step = np.empty((3, 3)), np.empty(8)
        fits.append(
            Fit(plane, step, *_fit(rays, information, expected, steadiness, zoom_information, side, plane, step))
        )
    return fits


def to_pose(plane: np.ndarray, unit: float) -> Pose:
    """`unit` is the length of one target unit."""
    (a, d, x), (b, e, y), (c, f, z) = plane.tolist()
    rotation = np.array([[a, -d, c * e - b * f], [b, -e, a * f - c * d], [c, -f, b * d - a * e]])
    return Pose(rotation, np.array([x * unit, y * unit, z * unit]))


@helper
def _orthonormalize(plane: np.ndarray) -> None:
    for axis in range(2):
        along = axis * (plane[0, 0] * plane[0, 1] + plane[1, 0] * plane[1, 1] + plane[2, 0] * plane[2, 1])
        x = plane[0, axis] - along * plane[0, 0]
        y = plane[1, axis] - along * plane[1, 0]
        z = plane[2, axis] - along * plane[2, 0]
        length = math.sqrt(x * x + y * y + z * z) + 1e-30
        plane[0, axis], plane[1, axis], plane[2, axis] = x / length, y / length, z / length


@helper
def _start(h: np.ndarray, side: float, plane: np.ndarray) -> None:
    """Across the line of sight the axes are seen directly. Their parts along it follow from their being orthonormal,
    up to one sign: the two-fold ambiguity."""
    length = math.sqrt(h[0, 2] ** 2 + h[1, 2] ** 2 + h[2, 2] ** 2)
    for row in range(3):
        plane[row, 2] = h[row, 2] / length
    for axis in range(2):
        along = h[0, axis] * plane[0, 2] + h[1, axis] * plane[1, 2] + h[2, axis] * plane[2, 2]
        for row in range(3):
            plane[row, axis] = h[row, axis] - along * plane[row, 2]
    xx = xy = yy = 0.0
    for row in range(3):
        xx, xy, yy = xx + plane[row, 0] ** 2, xy + plane[row, 0] * plane[row, 1], yy + plane[row, 1] ** 2
    full = 0.5 * (xx + yy) + math.sqrt(0.25 * (xx - yy) ** 2 + xy * xy)
    depth_x, depth_y = side * math.sqrt(max(full - xx, 0.0)), side * math.copysign(math.sqrt(max(full - yy, 0.0)), -xy)
    for row in range(3):
        plane[row, 0] += depth_x * plane[row, 2]
        plane[row, 1] += depth_y * plane[row, 2]
        plane[row, 2] *= length / math.sqrt(full)
    _orthonormalize(plane)


@jit
def _fit(
    rays: np.ndarray,
    information: np.ndarray,
    expected: np.ndarray,
    steadiness: float,
    zoom_information: float,
    side: float,
    plane: np.ndarray,
    step: np.ndarray,
) -> tuple[float, ...]:
    """Gauss-Newton over a turn (3), a move (3) and a zoom."""
    _start(rays, side, plane)
    inverse, changes, mapped, system = np.empty((3, 3)), np.empty((8, 3, 3)), np.empty((8, 9)), np.empty((7, 9))
    for k in range(9):
        inverse[k // 3, k % 3] = adjugate(rays, k // 3, k % 3)
    zoom = misfit = departure = 0.0
    for iteration in range(ITERATIONS):
        # The plane's derivatives in the seven parameters, and last the plane itself.
        for k in range(9):
            row, column = k // 3, k % 3
            for axis in range(3):
                turn = plane[row - 1, column] if axis == (row + 1) % 3 else -plane[row - 2, column] * (axis != row)
                changes[axis, row, column] = turn * (column < 2)
                changes[3 + axis, row, column] = plane[2, 2] * (column == 2 and row == axis)
            changes[6, row, column], changes[7, row, column] = plane[row, column] * (row < 2), plane[row, column]
        for k in range(72):
            change, row, column = changes[k // 9], inverse[k % 9 // 3], k % 3
            mapped[k // 9, k % 9] = (
                math.exp(zoom) * (row[0] * change[0, column] + row[1] * change[1, column]) + row[2] * change[2, column]
            )
        for k in range(8):
            step[k] = mapped[7, k] / mapped[7, 8]
            for parameter in range(7):
                mapped[parameter, k] = (mapped[parameter, k] - step[k] * mapped[parameter, 8]) / mapped[7, 8]
            step[k] -= k % 4 == 0
            mapped[7, k] = -step[k]
        for k in range(63):
            system[k // 9, k % 9] = 0
        misfit = 0.0
        for i in range(8):
            for first in range(8):
                weighted = 0.0
                for j in range(8):
                    weighted += information[i, j] * mapped[first, j]
                misfit += weighted * mapped[7, i] * (first == 7)
                for second in range(7):
                    system[second, first] += weighted * mapped[second, i]
        departure = 0.0
        for axis in range(3):
            system[axis, axis] += steadiness + 1
            for column in range(2):
                pull = (
                    plane[axis - 2, column] * expected[axis - 1, column]
                    - plane[axis - 1, column] * expected[axis - 2, column]
                )
                system[axis, 7] += AXIS_SHARE * steadiness * pull
                departure += (plane[axis, column] - expected[axis, column]) ** 2
        system[6, 6] = system[6, 6] + zoom_information
        system[6, 7] = system[6, 7] - zoom_information * zoom
        system[6, 8] = 1
        solve(system)
        length = 0.0
        for parameter in range(7):
            length += system[parameter, 7] ** 2
        if length < CONVERGED**2 or iteration == ITERATIONS - 1:
            break
        shrink = min(1.0, MAX_STEP / math.sqrt(length))
        for k in range(54):
            plane[k % 9 // 3, k % 3] += shrink * system[k // 9, 7] * changes[k // 9, k % 9 // 3, k % 3]
        zoom += shrink * system[6, 7]
        _orthonormalize(plane)
    return (
        misfit,
        misfit + zoom_information * zoom * zoom + AXIS_SHARE * steadiness * departure,
        departure,
        zoom,
        system[6, 8],
    )
