"""The part of a target that a frame shows, from a grid of points on each face."""

import math
from typing import NamedTuple

import numpy as np

from arfeatures.geometry.lens import to_ray
from arfeatures.geometry.linalg import eigenvalues
from arfeatures.geometry.surfaces import on_surface, transformed
from arfeatures.native import helper, jit
from arfeatures.register.model import Model
from arfeatures.register.projection import POINT, linearize

GRID = 6  # points along each side

#: For one face: the box of its picture that holds what is in view, and the area of that in pixels and in its own units.
WINDOW = np.dtype([(name, float) for name in ("u0", "v0", "u1", "v1", "pixels", "units")])


class Visibility(NamedTuple):
    """Lengths are frame pixels."""

    error: float  # root mean square, under the model's covariance
    windows: np.ndarray
    metric: np.ndarray  # under which a step's squared length is how far it moves what is in view: the mean of J'J
    area: float
    in_frame: float  # the share of what faces the camera that lies in the frame
    scale: float  # pixels per unit of the target
    thickness: float  # across its narrowest direction
    left: float
    top: float
    right: float
    bottom: float
    centre: tuple[float, ...]  # in the target's space

    @property
    def box(self) -> tuple[float, float, float, float]:
        return self.left, self.top, self.right, self.bottom


def visibility(model: Model, covariance: np.ndarray) -> Visibility:
    windows, metric = np.zeros(len(model.surfaces), WINDOW), np.zeros(covariance.shape)
    values = _measure(model, covariance, windows, metric)
    return Visibility._make((values[0], windows, metric, *values[1:-3], values[-3:]))


@helper
def error_under(metric: np.ndarray, covariance: np.ndarray) -> float:
    total = 0.0
    for i in range(len(metric)):
        for j in range(len(metric)):
            total += metric[i, j] * covariance[i, j]
    return math.sqrt(max(total, 0.0))


@helper
def length_under(metric: np.ndarray, step: np.ndarray) -> float:
    total = 0.0
    for i in range(len(metric)):
        for j in range(len(metric)):
            total += metric[i, j] * step[i] * step[j]
    return math.sqrt(max(total, 0.0))


@jit
def _measure(model: Model, covariance: np.ndarray, windows: np.ndarray, metric: np.ndarray) -> tuple[float, ...]:
    points, jacobians = np.empty(GRID * GRID, POINT), np.empty((GRID * GRID, 2, len(metric)))
    area = units = facing = sx = sy = sxx = sxy = syy = cx = cy = cz = 0.0
    left, top, right, bottom = 1e9, 1e9, -1e9, -1e9
    for face in range(len(windows)):
        window, surface = windows[face], model.surfaces[face]
        frame = surface["frame"]
        unit_area = frame[0, 0] ** 2 + frame[1, 0] ** 2 + frame[2, 0] ** 2
        facing += unit_area * _narrow(model, face, window, points, jacobians)
        du, dv = (window["u1"] - window["u0"]) / GRID, (window["v1"] - window["v0"]) / GRID
        for k, point in enumerate(points):
            x, y, weight = point["x"], point["y"], point["area"] * du * dv
            if weight > 0 and 0 <= x < model.lens["width"] and 0 <= y < model.lens["height"]:
                window["pixels"] += weight
                window["units"] += du * dv
                _add_squares(jacobians[k], du * dv * unit_area, metric)
                at = on_surface(surface, model.bend, point["u"], point["v"])
                cx, cy, cz = cx + weight * at[0], cy + weight * at[1], cz + weight * at[2]
                sx, sy = sx + weight * x, sy + weight * y
                sxx, sxy, syy = sxx + weight * x * x, sxy + weight * x * y, syy + weight * y * y
                wide, high = _extent(point, du, dv)
                left, top, right, bottom = (
                    min(left, x - wide),
                    min(top, y - high),
                    max(right, x + wide),
                    max(bottom, y + high),
                )
        area, units = area + window["pixels"], units + unit_area * window["units"]
    if not 0 < area < 1e12:
        return 1e9, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    narrowest = eigenvalues(sxx - sx * sx / area, sxy - sx * sy / area, syy - sy * sy / area)[1] / area
    for k in range(metric.size):
        metric.flat[k] /= units
    return (
        error_under(metric, covariance),
        area,
        min(units / facing, 1.0),
        math.sqrt(area / units),
        math.sqrt(12 * max(narrowest, 0.0)),
        left,
        top,
        right,
        bottom,
        cx / area,
        cy / area,
        cz / area,
    )


@helper
def _add_squares(jacobian: np.ndarray, weight: float, metric: np.ndarray) -> None:
    for i in range(len(metric)):
        x, y = weight * jacobian[0, i], weight * jacobian[1, i]
        for j in range(len(metric)):
            metric[i, j] += x * jacobian[0, j] + y * jacobian[1, j]


@helper
def _footprint(model: Model, surface: np.void) -> tuple[float, float, float, float]:
    """The box on a face's plane that holds the frame's corners. It is empty if they do not all meet that plane."""
    lens, placement, frame = model.lens, model.placement, surface["frame"]
    u = transformed(placement, transformed(frame, (1.0, 0.0, 0.0), 0.0), 0.0)
    v = transformed(placement, transformed(frame, (0.0, 1.0, 0.0), 0.0), 0.0)
    origin = transformed(placement, transformed(frame, (0.0, 0.0, 0.0), 1.0), 1.0)
    u0, v0, u1, v1 = 1e9, 1e9, -1e9, -1e9
    for corner in range(4):
        x, y = to_ray(lens, corner % 2 * lens["width"], corner // 2 * lens["height"])
        a, b, c = u[0] - x * u[2], v[0] - x * v[2], origin[0] - x * origin[2]
        d, e, f = u[1] - y * u[2], v[1] - y * v[2], origin[1] - y * origin[2]
        at_u, at_v = (b * f - e * c) / (a * e - b * d), (d * c - a * f) / (a * e - b * d)
        if surface["curvature"] or len(model.bend) or not u[2] * at_u + v[2] * at_v + origin[2] > 0:
            return 0.0, 0.0, 0.0, 0.0
        u0, v0, u1, v1 = min(u0, at_u), min(v0, at_v), max(u1, at_u), max(v1, at_v)
    return u0, v0, u1, v1


@helper
def _extent(point: np.void, du: float, dv: float) -> tuple[float, float]:
    """Half the width and height, in pixels, of the grid's cell around a point."""
    return (abs(point["xu"]) * du + abs(point["xv"]) * dv) / 2, (abs(point["yu"]) * du + abs(point["yv"]) * dv) / 2


@helper
def _narrow(model: Model, face: int, window: np.void, points: np.ndarray, jacobians: np.ndarray) -> float:
    """Shrink the window to the cells that touch the frame, while that halves it. Gives the area facing the camera."""
    half, facing = model.surfaces[face]["half"], 0.0
    u0, v0, u1, v1, last = -half[0], -half[1], half[0], half[1], 1e9
    low_u, low_v, high_u, high_v = _footprint(model, model.surfaces[face])
    if 0 < (high_u - low_u) * (high_v - low_v) < half[0] * half[1]:  # the grid would be too coarse to find it
        u0, v0, u1, v1 = max(u0, low_u), max(v0, low_v), min(u1, high_u), min(v1, high_v)
        facing, last = 4 * half[0] * half[1], 1e8
    while 1e-6 < (u1 - u0) * (v1 - v0) < 0.6 * last and u1 > u0:
        window["u0"], window["v0"], window["u1"], window["v1"] = u0, v0, u1, v1
        du, dv, first = (u1 - u0) / GRID, (v1 - v0) / GRID, last == 1e9
        u0, v0, u1, v1, last = 1e9, 1e9, -1e9, -1e9, (u1 - u0) * (v1 - v0)
        for k in range(GRID * GRID):
            point = points[k]
            u, v = window["u0"] + (k % GRID + 0.5) * du, window["v0"] + (k // GRID + 0.5) * dv
            point["face"], point["u"], point["v"] = face, u, v
            linearize(model, point, jacobians[k])
            if point["area"] > 0:
                facing += first * du * dv
                wide, high = _extent(point, du, dv)
                if -wide < point["x"] < model.lens["width"] + wide and -high < point["y"] < model.lens["height"] + high:
                    u0, v0, u1, v1 = min(u0, u - du / 2), min(v0, v - dv / 2), max(u1, u + du / 2), max(v1, v + dv / 2)
    return facing
