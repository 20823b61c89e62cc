"""The two poses that a plane's homography allows: IPPE (Collins and Bartoli), then Gauss-Newton.

Ours minimises the distance to the homography under that one's own information, so it needs no points.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from arfeatures.geometry.linalg import gauss_jordan
from arfeatures.native import helper, jit
from arfeatures.register.model import MOTIONS, ROLL, STRETCH, TILT_X, TILT_Y, Model, motion, move
from arfeatures.register.projection import EPSILON

ITERATIONS = 8
MAX_TURN = 0.4  # radians in one step
RIGID = STRETCH  # the motions before it are those of a rigid body


class PoseFit(NamedTuple):
    placement: np.ndarray  # spatial, with no strain
    step: np.ndarray  # from the homography to the one that the pose gives
    misfit: float  # that step's squared length, in standard deviations
    information: np.ndarray  # about a step's rigid motions
    turn: float  # squared radians from the expected axes
    side: float  # 1 or -1


def fit_poses(placement: np.ndarray, information: np.ndarray) -> list[PoseFit]:
    """`placement` is a homography's."""
    return [fit_pose(placement, information, placement, 0.0, side) for side in (1.0, -1.0)]


def fit_pose(
    placement: np.ndarray, information: np.ndarray, expected: np.ndarray, steadiness: float, side: float
) -> PoseFit:
    """The one on that side. Its axes stay near `expected`'s, with the information `steadiness` per radian."""
    pose, step, known = np.empty((3, 4)), np.empty(MOTIONS), np.empty((RIGID, RIGID))
    misfit, turn = _fit(placement, information, expected, steadiness, side, pose, step, known)
    return PoseFit(pose, step, misfit, known, turn, side)


def facing_pose(model: Model) -> Model:
    """One of the two spatial models that a placement's affine part allows, whatever its perspective says."""
    affine = np.diag([1, 1, 1, 0, 0, 1, 1, 1]) / EPSILON
    homography = model.placed(model.axes, spatial=False).placement
    return model._replace(placement=fit_pose(homography, affine, homography, 0.0, 1.0).placement, spatial=True)


def reflected(model: Model, pivot: ArrayLike = (0, 0, 0), normal: ArrayLike = (0, 0, 1)) -> Model:
    """The other pose in which a plane looks the same from afar: depth is reversed about a point of it."""
    seen = model.placement @ np.append(pivot, 1)
    axes = _mirror(seen) @ model.placement[:, :3] @ _mirror(np.asarray(normal))
    return model._replace(bend=-model.bend).placed(np.column_stack([axes[:, :2], seen - axes @ pivot]), spatial=True)


def _mirror(normal: np.ndarray) -> np.ndarray:
    return np.eye(3) - 2 * np.outer(normal, normal) / (normal @ normal)


@helper
def _ippe(h: np.ndarray, side: float, pose: np.ndarray) -> None:
    """Across the line of sight the axes are seen directly. Their parts along it follow from their being orthonormal,
    up to one sign: the two-fold ambiguity."""
    length = math.sqrt(h[0, 3] ** 2 + h[1, 3] ** 2 + h[2, 3] ** 2)
    for axis in range(2):
        along = (h[0, axis] * h[0, 3] + h[1, axis] * h[1, 3] + h[2, axis] * h[2, 3]) / length**2
        for row in range(3):
            pose[row, axis] = h[row, axis] - along * h[row, 3]
    xx = xy = yy = 0.0
    for row in range(3):
        xx, xy, yy = xx + pose[row, 0] ** 2, xy + pose[row, 0] * pose[row, 1], yy + pose[row, 1] ** 2
    full = 0.5 * (xx + yy) + math.sqrt(0.25 * (xx - yy) ** 2 + xy * xy)
    depth_x, depth_y = side * math.sqrt(max(full - xx, 0.0)), side * math.copysign(math.sqrt(max(full - yy, 0.0)), -xy)
    for row in range(3):
        pose[row, 0] += depth_x * h[row, 3] / length
        pose[row, 1] += depth_y * h[row, 3] / length
        pose[row, 2], pose[row, 3] = 0.0, h[row, 3]


@helper
def move_rigidly(pose: np.ndarray, step: np.ndarray, spare: np.ndarray) -> None:
    """In place. What strain the step brings is taken out again."""
    move(pose, True, step, spare)
    for k in range(MOTIONS):
        step[k] = 0
    for row in range(3):
        step[STRETCH] -= (spare[row, 0] ** 2 - spare[row, 1] ** 2) / 4
        step[STRETCH + 1] -= spare[row, 0] * spare[row, 1] / 2
    move(spare, True, step, pose)


@jit
def _fit(
    homography: np.ndarray,
    information: np.ndarray,
    expected: np.ndarray,
    steadiness: float,
    side: float,
    pose: np.ndarray,
    residual: np.ndarray,
    known: np.ndarray,
) -> tuple[float, float]:
    moved, step = np.empty((3, 4)), np.empty(MOTIONS)
    columns, system = np.empty((RIGID + 1, MOTIONS)), np.empty((RIGID, RIGID + 1))
    step[:] = 0
    _ippe(homography, side, pose)
    misfit = turn = 0.0
    for _ in range(ITERATIONS):
        move_rigidly(pose, step, moved)
        motion(homography, pose, residual)
        for column in range(RIGID + 1):
            for k in range(MOTIONS):
                step[k] = EPSILON * (k == column)
            move(pose, True, step, moved)
            motion(homography, moved, columns[column])
            for k in range(MOTIONS):
                columns[column, k] = (columns[column, k] - residual[k]) / EPSILON if column < RIGID else -residual[k]
        misfit = _normal_equations(columns, information, step, system)
        turn = _steady(pose, expected, steadiness, system)
        for k in range(known.size):
            known[k // RIGID, k % RIGID] = system[k // RIGID, k % RIGID]
        gauss_jordan(system)
        angle = math.sqrt(system[TILT_X, RIGID] ** 2 + system[TILT_Y, RIGID] ** 2 + system[ROLL, RIGID] ** 2)
        if angle + abs(system[0, RIGID]) + abs(system[1, RIGID]) + abs(system[2, RIGID]) < EPSILON:
            break
        for k in range(MOTIONS):
            step[k] = system[k, RIGID] * min(1.0, MAX_TURN / (angle + 1e-30)) if k < RIGID else 0.0
    return misfit, turn


@helper
def _normal_equations(columns: np.ndarray, information: np.ndarray, weighted: np.ndarray, system: np.ndarray) -> float:
    """The last of the columns is the residual, whose squared length it gives."""
    total = 0.0
    for column in range(RIGID + 1):
        for i in range(MOTIONS):
            total = 0.0
            for j in range(MOTIONS):
                total += information[i, j] * columns[column, j]
            weighted[i] = total
        for row in range(RIGID + 1):
            total = 0.0
            for i in range(MOTIONS):
                total += columns[row, i] * weighted[i]
            if row < RIGID:
                system[row, column] = total
    return total


@helper
def _steady(pose: np.ndarray, expected: np.ndarray, steadiness: float, system: np.ndarray) -> float:
    """Add the pull towards the expected axes, and give the squared angle to them."""
    squares = 0.0
    for about, turned, towards in ((TILT_X, 0, 2), (TILT_Y, 1, 2), (ROLL, 0, 1)):
        system[about, about] += steadiness + 1
        for row in range(3):
            sine = (expected[row, turned] * pose[row, towards] - expected[row, towards] * pose[row, turned]) / 2
            system[about, RIGID] += steadiness * sine
            squares += (pose[row, about - TILT_X] - expected[row, about - TILT_X]) ** 2 / 2
    return squares
