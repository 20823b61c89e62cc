"""Everything that decides which pixel shows which point of a target, and the steps by which it is refined.

A step's entries are the eight MOTIONS of the placement, then whichever of the lens, the bend and the skew are free.
"""

import math
from typing import NamedTuple

import numpy as np

from arfeatures.geometry.lens import Lens, adjusted, matrix_of, optics_of
from arfeatures.geometry.surfaces import FLAT
from arfeatures.native import helper, jit

#: In the target's own space. A tilt lifts one axis towards the third, and a strain changes the first two alone.
SHIFT_X, SHIFT_Y, SHIFT_Z, TILT_X, TILT_Y, ROLL, STRETCH, SHEAR = range(MOTIONS := 8)
#: A rolling shutter moves a pixel by t * (a + b * s + c * t), where s and t are its column and row in frame heights
#: from the principal point. A skew is (a, b, c) for x and then for y, in frame heights.
SKEW_SIZE = 6
GLOBAL_SHUTTER = np.zeros(0)


class Model(NamedTuple):
    """Two kinds of placement share one set of steps. They differ only in their third axis.

    In a `spatial` one it is the normal, so the placement is a pose, strained a little if the camera is not as assumed.
    Otherwise it is the line of sight. That makes the steps those of a homography, which needs no pose to be chosen.
    """

    surfaces: np.ndarray  # a SURFACE for each face
    placement: np.ndarray  # 3x4, from the target's space to the camera's, up to scale
    lens: Lens
    spatial: bool = False
    optics: int = 0  # how many of the focal length, k1 and k2 are free
    bend: np.ndarray = FLAT
    skew: np.ndarray = GLOBAL_SHUTTER

    @property
    def dof(self) -> int:
        return MOTIONS + self.optics + len(self.bend) + len(self.skew)

    @property
    def kind(self) -> tuple[int, ...]:
        """Models of one kind have the same steps."""
        return self.spatial, self.optics, len(self.bend), len(self.skew)

    @property
    def parts(self) -> tuple[slice, slice, slice]:
        """A step's entries for the lens, the bend and the skew."""
        bend = MOTIONS + self.optics
        return slice(MOTIONS, bend), slice(bend, bend + len(self.bend)), slice(bend + len(self.bend), None)

    def stepped(self, step: np.ndarray) -> Model:
        _move(self.placement, self.spatial, step, placement := np.empty((3, 4)))
        if len(step) == MOTIONS:
            return Model(self.surfaces, placement, *self[2:])
        optics, bend, skew = (step[part] for part in self.parts)
        lens = adjusted(self.lens, *optics) if self.optics else self.lens
        return Model(self.surfaces, placement, lens, self.spatial, self.optics, self.bend + bend, self.skew + skew)

    def step_to(self, other: Model) -> np.ndarray:
        """The inverse of `stepped`, for a model of the same kind."""
        _motion(self.placement, other.placement, step := np.zeros(self.dof))
        if len(step) > MOTIONS:
            optics, bend, skew = self.parts
            step[bend], step[skew] = other.bend - self.bend, other.skew - self.skew
            step[optics] = (optics_of(other.lens) - optics_of(self.lens))[: self.optics] if self.optics else ()
        return step

    def placed(self, axes: np.ndarray, spatial: bool) -> Model:
        """With a placement whose x axis, y axis and origin are the columns of `axes`."""
        rough = axes[:, [0, 1, 2, 2]].copy()
        _move(rough, spatial, np.zeros(MOTIONS), placement := np.empty((3, 4)))
        return self._replace(placement=placement, spatial=spatial)

    def seen_through(self, lens: Lens) -> Model:
        """Under another focal length or resolution, with the plane z = 0 where it was in the frame."""
        if lens is self.lens:
            return self
        return self._replace(lens=lens).placed(
            np.linalg.solve(_framing(lens), _framing(self.lens) @ self.axes), self.spatial
        )

    @property
    def axes(self) -> np.ndarray:
        """The homography from the target's plane z = 0 to rays."""
        return self.placement.take((0, 1, 3), axis=1)


def _framing(lens: Lens) -> np.ndarray:
    """From rays to shares of the frame."""
    return matrix_of(lens, 0.5) / ((lens["width"],), (lens["height"],), (1,))


@helper
def move(placement: np.ndarray, spatial: bool, step: np.ndarray, result: np.ndarray) -> None:
    squares = 0.0
    for row in range(3):
        x, y, z = placement[row, 0], placement[row, 1], placement[row, 2]
        result[row, 0] = x * (1 + step[STRETCH]) + y * (step[SHEAR] + step[ROLL]) + z * step[TILT_X]
        result[row, 1] = y * (1 - step[STRETCH]) + x * (step[SHEAR] - step[ROLL]) + z * step[TILT_Y]
        result[row, 3] = placement[row, 3] + x * step[SHIFT_X] + y * step[SHIFT_Y] + z * step[SHIFT_Z]
        squares += result[row, 0] ** 2 + result[row, 1] ** 2
    # In a close-up the origin may lie behind the camera, so its distance sets the scale, and not its depth.
    scale = 1 / math.sqrt(squares / 2 if spatial else result[0, 3] ** 2 + result[1, 3] ** 2 + result[2, 3] ** 2)
    for k in range(12):
        result[k // 4, k % 4] *= scale
    for row in range(3):
        normal = result[row - 2, 0] * result[row - 1, 1] - result[row - 1, 0] * result[row - 2, 1]
        result[row, 2] = normal if spatial else result[row, 3]


@helper
def motion(placement: np.ndarray, other: np.ndarray, step: np.ndarray) -> None:
    x, y = _in_axes(placement, other[:, 0]), _in_axes(placement, other[:, 1])
    origin, old = _in_axes(placement, other[:, 3]), _in_axes(placement, placement[:, 3])
    scale = 2 / (x[0] + y[1])
    for axis in range(3):
        step[SHIFT_X + axis] = scale * origin[axis] - old[axis]
    step[TILT_X], step[TILT_Y], step[ROLL] = scale * x[2], scale * y[2], scale * (x[1] - y[0]) / 2
    step[STRETCH], step[SHEAR] = scale * (x[0] - y[1]) / 2, scale * (x[1] + y[0]) / 2


@helper
def _in_axes(placement: np.ndarray, vector: np.ndarray) -> tuple[float, float, float]:
    """By Cramer's rule."""
    p, x, y, z, determinant = placement, 0.0, 0.0, 0.0, 0.0
    for row in range(3):
        a, b = row - 2, row - 1
        cofactor = p[a, 1] * p[b, 2] - p[b, 1] * p[a, 2]
        x, determinant = x + vector[row] * cofactor, determinant + p[row, 0] * cofactor
        y += vector[row] * (p[a, 2] * p[b, 0] - p[b, 2] * p[a, 0])
        z += vector[row] * (p[a, 0] * p[b, 1] - p[b, 0] * p[a, 1])
    return x / determinant, y / determinant, z / determinant


@jit
def _move(placement: np.ndarray, spatial: bool, step: np.ndarray, result: np.ndarray) -> None:
    move(placement, spatial, step, result)


@jit
def _motion(placement: np.ndarray, other: np.ndarray, step: np.ndarray) -> None:
    motion(placement, other, step)
