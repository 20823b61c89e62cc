"""From rays to pixels and back: OpenCV's rational (Brown-Conrady) and fisheye (Kannala-Brandt) lenses.

A ray is (X / Z, Y / Z) in the camera's frame. glsl/content_vertex.glsl is the compositor's form of `to_pixel`.
"""

import math

import numpy as np

from arfeatures.native import helper, jit

MAX_RADIUS = 12.0  # of a ray: 85 degrees off the axis
RADIUS_STEP = 0.01
MAX_ZOOM = 3.0  # the logarithm of a factor
NEWTON_STEPS = 12
EPSILON = 1e-6  # for derivatives

#: `k1` to `k6`, `p1` and `p2` are OpenCV's; a fisheye has `k1` to `k4`. `fold` is the squared radius up to which they
#: hold, and 0 for a perfect lens. `handedness` is -1 for mirrored frames. `width` and `height` are the frame's.
LENS = np.dtype(
    [(name, float) for name in ("fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")]
    + [(name, float) for name in ("fold", "fisheye", "handedness", "width", "height")]
)
Lens = np.void  # one such record


def make_lens(
    matrix: np.ndarray, size: tuple[int, int], distortion: np.ndarray, fisheye: bool = False, mirrored: bool = False
) -> Lens:
    """`distortion` has eight coefficients, in OpenCV's order for that kind of lens."""
    k1, k2, *rest = distortion.tolist()
    coefficients = (k1, k2, 0, 0, *rest[:4]) if fisheye else (k1, k2, *rest)
    intrinsics = matrix[0, 0], matrix[1, 1], matrix[0, 2], matrix[1, 2]
    lens = np.array([(*intrinsics, *coefficients, 0, fisheye, 1 - 2 * mirrored, *size)], LENS)[0]
    if fisheye or any(coefficients):
        _find_fold(lens)
    return lens


def matrix_of(lens: Lens, offset: float = 0.0) -> np.ndarray:
    """From rays to pixels plus an offset, were there no distortion."""
    fx, fy, cx, cy, *_, handedness, _, _ = lens.item()
    return np.array((fx * handedness, 0.0, cx + offset, 0.0, fy, cy + offset, 0.0, 0.0, 1.0)).reshape(3, 3)


def optics_of(lens: Lens) -> np.ndarray:
    """The logarithm of the focal length, and k1 and k2, all with the frame's long side as the unit.

    Unlike OpenCV's, these coefficients say how the image is bent whatever the focal length is.
    """
    focal = lens["fx"] / max(lens["width"], lens["height"])
    return np.array([math.log(focal), lens["k1"] / focal**2, lens["k2"] / focal**4])


def adjusted(lens: Lens, zoom: float, k1: float = 0.0, k2: float = 0.0) -> Lens:
    """With so much added to its `optics_of`."""
    fx, fy, cx, cy, old_k1, old_k2, *rest = lens.item()
    factor = math.exp(min(max(zoom, -MAX_ZOOM), MAX_ZOOM))
    focal = fx * factor / max(lens["width"], lens["height"])
    k1, k2 = old_k1 * factor**2 + k1 * focal**2, old_k2 * factor**4 + k2 * focal**4
    result = np.array([(fx * factor, fy * factor, cx, cy, k1, k2, *rest)], LENS)[0]
    if k1 or k2:
        _find_fold(result)
    return result


@helper
def _magnification(lens: Lens, r2: float) -> float:
    if lens["fisheye"]:
        angle = math.atan(math.sqrt(r2) + 1e-12)
        a2 = angle * angle
        series = 1 + a2 * (lens["k1"] + a2 * (lens["k2"] + a2 * (lens["k3"] + a2 * lens["k4"])))
        return series * angle / (math.sqrt(r2) + 1e-12)
    numerator = 1 + r2 * (lens["k1"] + r2 * (lens["k2"] + r2 * lens["k3"]))
    return numerator / (1 + r2 * (lens["k4"] + r2 * (lens["k5"] + r2 * lens["k6"])))


@jit
def _find_fold(lens: Lens) -> None:
    radius = reached = 0.0
    while radius < MAX_RADIUS:
        further = (radius + RADIUS_STEP) * _magnification(lens, (radius + RADIUS_STEP) ** 2)
        if further <= reached:
            break
        radius, reached = radius + RADIUS_STEP, further
    lens["fold"] = max(radius, RADIUS_STEP) ** 2


@helper
def to_pixel(lens: Lens, x: float, y: float) -> tuple[float, float]:
    """Past the radius where the polynomial folds back, a ray goes on outwards with the last magnification."""
    x *= lens["handedness"]
    if lens["fold"]:
        r2 = x * x + y * y
        radial = _magnification(lens, min(r2, lens["fold"]))
        held = min(lens["fold"] / (r2 + 1e-30), 1.0)
        common = radial + 2 * held * (lens["p1"] * y + lens["p2"] * x)
        x, y = x * common + held * r2 * lens["p2"], y * common + held * r2 * lens["p1"]
    return x * lens["fx"] + lens["cx"], y * lens["fy"] + lens["cy"]


@helper
def to_ray(lens: Lens, column: float, row: float) -> tuple[float, float]:
    """The inverse of `to_pixel`, by Newton's method."""
    x, y = (column - lens["cx"]) / lens["fx"] * lens["handedness"], (row - lens["cy"]) / lens["fy"]
    for _ in range(NEWTON_STEPS if lens["fold"] else 0):
        at_x, at_y = to_pixel(lens, x, y)
        if abs(column - at_x) + abs(row - at_y) < EPSILON:
            break
        (a, c), (b, d) = to_pixel(lens, x + EPSILON, y), to_pixel(lens, x, y + EPSILON)
        a, b, c, d = a - at_x, b - at_x, c - at_y, d - at_y
        scale = EPSILON / (a * d - b * c)
        x += scale * (d * (column - at_x) - b * (row - at_y))
        y += scale * (a * (row - at_y) - c * (column - at_x))
    return x, y


def pixels_of(lens: Lens, rays: np.ndarray) -> np.ndarray:
    _convert(lens, pixels := np.array(rays, float, order="C"), True)
    return pixels


def rays_of(lens: Lens, pixels: np.ndarray) -> np.ndarray:
    _convert(lens, rays := np.array(pixels, float, order="C"), False)
    return rays


@jit
def _convert(lens: Lens, points: np.ndarray, forwards: bool) -> None:
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        points[i, 0], points[i, 1] = to_pixel(lens, x, y) if forwards else to_ray(lens, x, y)
