"""The maths of a target's plane.

Inside the matcher a *homography* maps target units (half long sides from the centre, y down) to ideal frame pixels,
those of a lens without distortion. A *step* is eight numbers d that refine it to H @ (I + d), row by row with the last
entry 0. *Information* and *covariance* are 8x8 matrices over a step.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from arfeatures.native import helper, jit

#: A lens is fx, fy, cx, cy, then OpenCV's k1, k2, p1, p2, k3, k4, k5, k6, then the squared radius where they end.
PINHOLE = np.zeros(13)
SURVEY_GRID = 7  # points along each side
MIN_DEPTH = 0.05  # relative to the centre's; nearer points count as behind the camera


class Survey(NamedTuple):
    """The part of a target that is in view. Lengths are frame pixels."""

    area: float
    in_view: float  # the larger of the share of the target that is in the frame, and of the frame that it fills
    scale: float  # pixels per target unit
    thickness: float  # across its narrowest direction
    error: float  # root mean square, under the covariance
    left: float
    top: float
    right: float
    bottom: float


def inverse(matrix: np.ndarray) -> np.ndarray:
    return cv2.invert(matrix)[1]  # a fraction of NumPy's overhead


def stepped(homography: np.ndarray, step: np.ndarray, share: float = 1.0) -> np.ndarray:
    _stepped(homography, step, share, result := np.empty((3, 3)))
    return result


def step_between(homography: np.ndarray, other: np.ndarray) -> np.ndarray:
    _step_between(homography, other, step := np.empty(8))
    return step


@jit
def _stepped(h: np.ndarray, step: np.ndarray, share: float, result: np.ndarray) -> None:
    last = h[2, 2] + share * (h[2, 0] * step[2] + h[2, 1] * step[5])
    for k in range(9):
        row, column = h[k // 3], k % 3
        change = row[0] * step[column] + row[1] * step[3 + column] + (row[2] * step[6 + column] if column < 2 else 0.0)
        result[k // 3, column] = (row[column] + share * change) / last


@helper
def adjugate(h: np.ndarray, row: int, column: int) -> float:
    """An entry of the inverse, up to a common scale."""
    return h[column - 2, row - 2] * h[column - 1, row - 1] - h[column - 2, row - 1] * h[column - 1, row - 2]


@jit
def _step_between(h: np.ndarray, other: np.ndarray, step: np.ndarray) -> None:
    last = 1.0
    for k in range(8, -1, -1):
        entry = 0.0
        for i in range(3):
            entry += adjugate(h, k // 3, i) * other[i, k % 3]
        if k == 8:
            last = entry
        else:
            step[k] = entry / last - (k % 4 == 0)


@helper
def project(homography: np.ndarray, lens: np.ndarray, u: float, v: float) -> tuple[float, float]:
    """A target point's pixel, or one far outside any frame if the camera cannot see it."""
    h = homography
    depth = h[2, 0] * u + h[2, 1] * v + h[2, 2]
    if depth < MIN_DEPTH:
        return -1e9, -1e9
    x, y = (h[0, 0] * u + h[0, 1] * v + h[0, 2]) / depth, (h[1, 0] * u + h[1, 1] * v + h[1, 2]) / depth
    if lens[0] == 0:
        return x, y
    x, y = (x - lens[2]) / lens[0], (y - lens[3]) / lens[1]
    r = x * x + y * y
    if r > lens[12]:
        return -1e9, -1e9
    radial = (1 + r * (lens[4] + r * (lens[5] + r * lens[8]))) / (1 + r * (lens[9] + r * (lens[10] + r * lens[11])))
    bent_x = x * radial + 2 * lens[6] * x * y + lens[7] * (r + 2 * x * x)
    bent_y = y * radial + 2 * lens[7] * x * y + lens[6] * (r + 2 * y * y)
    return bent_x * lens[0] + lens[2], bent_y * lens[1] + lens[3]


@jit
def project_grid(
    homography: np.ndarray, lens: np.ndarray, left: float, top: float, step: float, positions: np.ndarray
) -> None:
    """Fill `positions` (rows, columns, 2) with where each (column, row) lands on a pyramid level."""
    for row in range(positions.shape[0]):
        for column in range(positions.shape[1]):
            x, y = project(homography, lens, 1.0 * column, 1.0 * row)
            positions[row, column, 0], positions[row, column, 1] = (x - left) / step, (y - top) / step


@helper
def jacobian(homography: np.ndarray, lens: np.ndarray, u: float, v: float) -> tuple[float, float, float, float]:
    """Pixels per target unit around a point, row by row."""
    x, y = project(homography, lens, u, v)
    xu, yu = project(homography, lens, u + 1e-5, v)
    xv, yv = project(homography, lens, u, v + 1e-5)
    return (xu - x) * 1e5, (xv - x) * 1e5, (yu - y) * 1e5, (yv - y) * 1e5


@helper
def variance(covariance: np.ndarray, u: float, v: float, local: tuple[float, float, float, float]) -> float:
    """The expected squared error, in pixels, of a point whose `jacobian` is `local`."""
    total = 0.0
    for a, b in ((local[0], local[1]), (local[2], local[3])):
        row = (a * u, a * v, a, b * u, b * v, b, -(a * u + b * v) * u, -(a * u + b * v) * v)
        for i in range(8):
            for j in range(8):
                total += row[i] * row[j] * covariance[i, j]
    return total


@helper
def eigen(xx: float, xy: float, yy: float) -> tuple[float, float]:
    """The larger and the smaller eigenvalue of a symmetric 2x2 matrix."""
    spread = math.sqrt(0.25 * (xx - yy) * (xx - yy) + xy * xy)
    return 0.5 * (xx + yy) + spread, 0.5 * (xx + yy) - spread


@helper
def solve(system: np.ndarray) -> None:
    """Gauss-Jordan in place, for a positive definite matrix with its right-hand sides beside it."""
    for pivot in range(len(system)):
        scale = 1 / max(system[pivot, pivot], 1e-30)
        for column in range(pivot, system.shape[1]):
            system[pivot, column] *= scale
        for row in range(len(system)):
            factor = system[row, pivot]
            if row != pivot:
                for column in range(pivot, system.shape[1]):
                    system[row, column] -= factor * system[pivot, column]


def survey(
    homography: np.ndarray, covariance: np.ndarray, lens: np.ndarray, half: np.ndarray, size: tuple[int, int]
) -> Survey:
    """`half` is the target's half width and height in its units, and `size` the frame's."""
    return Survey._make(_survey(homography, covariance, lens, half, *size))


@jit
def _survey(
    homography: np.ndarray, covariance: np.ndarray, lens: np.ndarray, half: np.ndarray, width: int, height: int
) -> tuple[float, ...]:
    # In a close-up the grid goes over the part that the frame's corners enclose.
    h, u0, v0, u1, v1 = homography, 1e9, 1e9, -1e9, -1e9
    for corner in range(4):
        x, y = (corner % 2 * 1.2 - 0.1) * width, (corner // 2 * 1.2 - 0.1) * height
        a, b, c = h[0, 0] - x * h[2, 0], h[0, 1] - x * h[2, 1], x * h[2, 2] - h[0, 2]
        d, e, f = h[1, 0] - y * h[2, 0], h[1, 1] - y * h[2, 1], y * h[2, 2] - h[1, 2]
        if a * e - b * d > 1e-9:
            u, v = (c * e - b * f) / (a * e - b * d), (a * f - c * d) / (a * e - b * d)
            u0, v0, u1, v1 = min(u0, u), min(v0, v), max(u1, u), max(v1, v)
        else:
            u0, v0, u1, v1 = -1e9, -1e9, 1e9, 1e9
    u0, v0, u1, v1 = max(u0, -half[0]), max(v0, -half[1]), min(u1, half[0]), min(v1, half[1])
    du, dv = (u1 - u0) / SURVEY_GRID, (v1 - v0) / SURVEY_GRID
    count = area = squares = sx = sy = sxx = sxy = syy = reach = 0.0
    left, top, right, bottom = 1e9, 1e9, -1e9, -1e9
    for point in range(SURVEY_GRID**2 if du > 0 and dv > 0 else 0):
        u, v = u0 + (point % SURVEY_GRID + 0.5) * du, v0 + (point // SURVEY_GRID + 0.5) * dv
        x, y = project(h, lens, u, v)
        if 0 <= x < width and 0 <= y < height:
            j = jacobian(h, lens, u, v)
            count, area = count + 1, area + (j[0] * j[3] - j[1] * j[2])
            squares += variance(covariance, u, v, j)
            sx, sy, sxx, sxy, syy = sx + x, sy + y, sxx + x * x, sxy + x * y, syy + y * y
            reach = 0.6 * (max(abs(j[0]), abs(j[2])) * du + max(abs(j[1]), abs(j[3])) * dv)
            left = min(left, x - reach)
            top = min(top, y - reach)
            right = max(right, x + reach)
            bottom = max(bottom, y + reach)
    if area <= 0:
        return 0.0, 0.0, 0.0, 0.0, 1e9, 0.0, 0.0, 0.0, 0.0
    narrowest = eigen(sxx - sx * sx / count, sxy - sx * sy / count, syy - sy * sy / count)[1] / count
    thickness, error = math.sqrt(12 * max(narrowest, 0.0)), math.sqrt(max(squares, 0.0) / count)
    in_view = max(count * du * dv / (4 * half[0] * half[1]), area * du * dv / (width * height))
    return area * du * dv, in_view, math.sqrt(area / count), thickness, error, left, top, right, bottom
