"""What a model predicts for points of a picture: pixels, local affine maps, Jacobians and expected errors."""

import math

import numpy as np

from arfeatures.geometry.lens import to_pixel
from arfeatures.geometry.surfaces import BEND_SIZE, Point, on_sheet, on_surface, transformed, turning
from arfeatures.native import helper, jit
from arfeatures.register.model import MOTIONS, ROLL, SHEAR, SHIFT_X, STRETCH, TILT_X, TILT_Y, Model

EPSILON = 1e-6  # for derivatives
MIN_DEPTH = 0.02  # nearer points count as behind the camera
NOWHERE = -1e9  # the pixel of such a point

#: `face`, `u` and `v` say which point it is. The model gives its pixel `x` and `y`, their derivatives in u and v,
#: the relative change of its depth with u and v, the signed `area` in pixels of a square unit there (negative from
#: behind), and its standard `error` in pixels.
POINT = np.dtype(
    [("face", int)]
    + [(name, float) for name in ("u", "v", "x", "y", "xu", "xv", "yu", "yv", "depth_u", "depth_v", "area", "error")]
)

_UNIT_BENDS = np.eye(BEND_SIZE)


def points_at(face: np.ndarray | int, places: np.ndarray) -> np.ndarray:
    """POINT records for `places` (n, 2)."""
    points = np.zeros(len(places), POINT)
    points["face"], points["u"], points["v"] = face, places[:, 0], places[:, 1]
    return points


def project(model: Model, points: np.ndarray) -> np.ndarray:
    """Fill in the points' pixels and local maps, and give their Jacobians (n, 2, dof)."""
    _project(model, points, jacobians := np.zeros((len(points), 2, model.dof)))
    return jacobians


def pixels(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points["x"], points["y"]])


@jit
def _project(model: Model, points: np.ndarray, jacobians: np.ndarray) -> None:
    for i in range(len(points)):
        linearize(model, points[i], jacobians[i])


@helper
def pixel_of(model: Model, point: Point) -> tuple[float, float]:
    """Of a point in the target's space."""
    x, y, depth = transformed(model.placement, point, 1.0)
    if not depth > MIN_DEPTH:
        return NOWHERE, NOWHERE
    return on_sensor(model, x / depth, y / depth)


@helper
def on_sensor(model: Model, x: float, y: float) -> tuple[float, float]:
    """A ray's pixel, through the lens and the shutter."""
    x, y = to_pixel(model.lens, x, y)
    if len(model.skew):
        skew, height = model.skew, model.lens["height"]
        s, t = (x - model.lens["cx"]) / height, (y - model.lens["cy"]) / height
        x += height * t * (skew[0] + skew[1] * s + skew[2] * t)
        y += height * t * (skew[3] + skew[4] * s + skew[5] * t)
    return x, y


@helper
def place(model: Model, point: np.void) -> Point:
    """Fill in the pixel alone, and give the point in the target's space."""
    at = on_surface(model.surfaces[point["face"]], model.bend, point["u"], point["v"])
    point["x"], point["y"] = pixel_of(model, at)
    return at


@helper
def linearize(model: Model, point: np.void, jacobian: np.ndarray) -> None:
    """Fill in the pixel, the local map and the Jacobian (2, dof)."""
    surface, u, v = model.surfaces[point["face"]], point["u"], point["v"]
    at = x, y, z = place(model, point)
    ahead = (
        pixel_of(model, (x + EPSILON, y, z)),
        pixel_of(model, (x, y + EPSILON, z)),
        pixel_of(model, (x, y, z + EPSILON)),
    )
    for row in range(2):
        line, here = jacobian[row], point["y"] if row else point["x"]
        for axis in range(3):
            line[SHIFT_X + axis] = (ahead[axis][row] - here) / EPSILON
        dx, dy, dz = line[SHIFT_X], line[SHIFT_X + 1], line[SHIFT_X + 2]
        line[TILT_X], line[TILT_Y], line[ROLL] = dz * x - dx * z, dz * y - dy * z, dy * x - dx * y
        line[STRETCH], line[SHEAR] = dx * x - dy * y, dx * y + dy * x
    right, down = on_surface(surface, model.bend, u + EPSILON, v), on_surface(surface, model.bend, u, v + EPSILON)
    (point["xu"], point["yu"]), (point["xv"], point["yv"]) = _slope(jacobian, at, right), _slope(jacobian, at, down)
    depth = transformed(model.placement, at, 1.0)[2]
    point["depth_u"] = (transformed(model.placement, right, 1.0)[2] / depth - 1) / EPSILON
    point["depth_v"] = (transformed(model.placement, down, 1.0)[2] / depth - 1) / EPSILON
    point["area"] = (point["xu"] * point["yv"] - point["xv"] * point["yu"]) * model.lens["handedness"]
    if model.optics:
        _lens_columns(model, at, point, jacobian)
    if len(model.bend):
        _bend_columns(model, at, point, jacobian)
    for k in range(len(model.skew)):
        height, column = model.lens["height"], jacobian.shape[1] - len(model.skew) + k
        s, t = _unskewed(model, at)
        jacobian[k // 3, column], jacobian[1 - k // 3, column] = height * t * (1.0, s, t)[k % 3], 0.0


@helper
def _slope(jacobian: np.ndarray, at: Point, ahead: Point) -> tuple[float, float]:
    """The pixel's derivative, given where a change of EPSILON takes the point."""
    x, y, z = (ahead[0] - at[0]) / EPSILON, (ahead[1] - at[1]) / EPSILON, (ahead[2] - at[2]) / EPSILON
    return (
        jacobian[0, 0] * x + jacobian[0, 1] * y + jacobian[0, 2] * z,
        jacobian[1, 0] * x + jacobian[1, 1] * y + jacobian[1, 2] * z,
    )


@helper
def _unskewed(model: Model, at: Point) -> tuple[float, float]:
    x, y, depth = transformed(model.placement, at, 1.0)
    x, y = to_pixel(model.lens, x / depth, y / depth)
    return (x - model.lens["cx"]) / model.lens["height"], (y - model.lens["cy"]) / model.lens["height"]


@helper
def _lens_columns(model: Model, at: Point, point: np.void, jacobian: np.ndarray) -> None:
    lens, (x, y, depth) = model.lens, transformed(model.placement, at, 1.0)
    zoomed = on_sensor(model, x / depth * (1 + EPSILON), y / depth * (1 + EPSILON))
    jacobian[0, MOTIONS], jacobian[1, MOTIONS] = (zoomed[0] - point["x"]) / EPSILON, (zoomed[1] - point["y"]) / EPSILON
    dx, dy = lens["fx"] * lens["handedness"] * x / depth, lens["fy"] * y / depth
    r2 = (x * x + y * y) * (lens["fx"] / depth / max(lens["width"], lens["height"])) ** 2
    for column in range(MOTIONS + 1, MOTIONS + model.optics):
        dx, dy = dx * r2, dy * r2
        jacobian[0, column], jacobian[1, column] = dx, dy


@helper
def _bend_columns(model: Model, at: Point, point: np.void, jacobian: np.ndarray) -> None:
    """A point depends on the bend only through its four turns, which are linear in it."""
    u, v = point["u"], point["v"]
    a, b, c, d = turning(model.bend, u, v)
    by_a = _slope(jacobian, at, on_sheet((a + EPSILON, b, c, d), u, v))
    by_b = _slope(jacobian, at, on_sheet((a, b + EPSILON, c, d), u, v))
    by_c = _slope(jacobian, at, on_sheet((a, b, c + EPSILON, d), u, v))
    by_d = _slope(jacobian, at, on_sheet((a, b, c, d + EPSILON), u, v))
    for k in range(BEND_SIZE):
        a, b, c, d = turning(_UNIT_BENDS[k], u, v)
        for row in range(2):
            jacobian[row, MOTIONS + model.optics + k] = a * by_a[row] + b * by_b[row] + c * by_c[row] + d * by_d[row]


@helper
def standard_error(jacobian: np.ndarray, covariance: np.ndarray) -> float:
    """Of a point's pixel, along one direction."""
    total = 0.0
    for i in range(len(covariance)):
        for j in range(len(covariance)):
            total += covariance[i, j] * (jacobian[0, i] * jacobian[0, j] + jacobian[1, i] * jacobian[1, j])
    return math.sqrt(max(total, 0.0) / 2)


def pixel_map(model: Model, size: tuple[int, int], face: int = 0) -> np.ndarray:
    """For `cv2.remap`: the frame's pixel for each pixel of a face's picture, were that of this size.

    Where a solid turns its back, it is NOWHERE.
    """
    _pixel_map(model, face, positions := np.empty((size[1], size[0], 2), np.float32))
    return positions


@jit
def _pixel_map(model: Model, face: int, positions: np.ndarray) -> None:
    surface, (rows, columns, _) = model.surfaces[face], positions.shape
    for row in range(rows):
        for column in range(columns):
            u, v = (
                ((2 * column + 1) / columns - 1) * surface["half"][0],
                ((2 * row + 1) / rows - 1) * surface["half"][1],
            )
            x, y = pixel_of(model, on_surface(surface, model.bend, u, v))
            if surface["curvature"]:
                right, down = (
                    pixel_of(model, on_surface(surface, model.bend, u + EPSILON, v)),
                    pixel_of(model, on_surface(surface, model.bend, u, v + EPSILON)),
                )
                if ((right[0] - x) * (down[1] - y) - (down[0] - x) * (right[1] - y)) * model.lens["handedness"] <= 0:
                    x = y = NOWHERE
            positions[row, column, 0], positions[row, column, 1] = x, y


def to_camera(model: Model, points: np.ndarray) -> np.ndarray:
    """Points (n, 3) of the target's space in the camera's. Those of a bent sheet are given as if it lay flat."""
    points = np.array(points, float, order="C")
    if len(model.bend):
        _bend(model.bend, points)
    return points @ model.placement[:, :3].T + model.placement[:, 3]


def to_pixels(model: Model, seen: np.ndarray) -> np.ndarray:
    """Of points (n, 3) in the camera's space."""
    _to_pixels(model, result := np.ascontiguousarray(seen[:, :2] / seen[:, 2:]))
    return result


@jit
def _to_pixels(model: Model, rays: np.ndarray) -> None:
    for i in range(len(rays)):
        rays[i, 0], rays[i, 1] = on_sensor(model, rays[i, 0], rays[i, 1])


@jit
def _bend(bend: np.ndarray, points: np.ndarray) -> None:
    for i in range(len(points)):
        u, v, depth = points[i, 0], points[i, 1], points[i, 2]
        at = on_sheet(turning(bend, u, v), u, v)
        right, down = (
            on_sheet(turning(bend, u + EPSILON, v), u + EPSILON, v),
            on_sheet(turning(bend, u, v + EPSILON), u, v + EPSILON),
        )
        for axis in range(3):
            a, b = (axis + 1) % 3, (axis + 2) % 3
            normal = (right[a] - at[a]) * (down[b] - at[b]) - (right[b] - at[b]) * (down[a] - at[a])
            points[i, axis] = at[axis] + depth * normal / EPSILON**2
