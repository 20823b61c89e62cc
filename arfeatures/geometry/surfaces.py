"""Where the points of a picture lie in space: on a plane, around a cone, or on a bent sheet.

A picture's coordinates (u, v) are in half long sides from its centre, v down. Inside the library a target's space has
the same handedness as the camera's: y points down, and z into the picture.
"""

import math

import numpy as np

from arfeatures.native import helper, jit

#: `half` is the picture's half width and height, and `frame` (3x4) leads from its space to the target's. A picture
#: that is wrapped has the `curvature` 1 / radius at its centre; the radius grows upwards by `taper` per unit of slope.
SURFACE = np.dtype([("half", float, 2), ("frame", float, (3, 4)), ("curvature", float), ("taper", float)])

#: A bend is a sheet's curvature tensor at its centre (uu, uv, vv), and that tensor's slope (uuu, uuv, uvv, vvv).
BEND_SIZE = 7
FLAT = np.zeros(0)
SERIES_TERMS = 10  # exact to 1e-4 for a quarter turn between centre and edge

FLIP = np.array([1.0, -1, -1])  # between a target's frame as users know it, and its space here

type Point = tuple[float, float, float]


@helper
def transformed(matrix: np.ndarray, point: Point, weight: float) -> Point:
    """Through a 3x4 matrix. `weight` is 1 for a point and 0 for a direction."""
    x, y, z = point
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3] * weight,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3] * weight,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3] * weight,
    )


@helper
def on_surface(surface: np.void, bend: np.ndarray, u: float, v: float) -> Point:
    """In the target's space."""
    point = (u, v, 0.0)
    if surface["curvature"]:
        point = _on_cone(surface["curvature"], surface["taper"], u, v)
    elif len(bend):
        point = on_sheet(turning(bend, u, v), u, v)
    return transformed(surface["frame"], point, 1.0)


def points_on(surface: np.void, places: np.ndarray) -> np.ndarray:
    """The points (n, 3) of places (n, 2)."""
    _fill(surface, FLAT, np.array(places, float, order="C"), points := np.empty((len(places), 3)))
    return points


@jit
def _fill(surface: np.void, bend: np.ndarray, places: np.ndarray, points: np.ndarray) -> None:
    for i in range(len(places)):
        points[i, 0], points[i, 1], points[i, 2] = on_surface(surface, bend, places[i, 0], places[i, 1])


@helper
def _on_cone(curvature: float, taper: float, u: float, v: float) -> Point:
    # Unrolled, the cone is a fan whose apex lies 1 / fan below the centre. This form stays exact as that goes to 0.
    fan, cosine = taper * curvature, math.sqrt(1 - taper * taper)
    growth = math.hypot(u * fan, 1 - v * fan)
    angle = math.atan2(u * fan, 1 - v * fan) / taper if taper else u * curvature
    down = (2 * v - fan * (u * u + v * v)) / (growth + 1) * cosine
    inwards = (1 - growth * math.cos(angle)) / curvature
    return growth * math.sin(angle) / curvature, down * cosine + inwards * taper, inwards * cosine - down * taper


@helper
def turning(bend: np.ndarray, u: float, v: float) -> tuple[float, float, float, float]:
    """How the u and v tangents turn on the way from the centre to a point: at first, and how much more at the end."""
    return (
        bend[0] * u + bend[1] * v,
        bend[1] * u + bend[2] * v,
        bend[3] * u * u + 2 * bend[4] * u * v + bend[5] * v * v,
        bend[4] * u * u + 2 * bend[5] * u * v + bend[6] * v * v,
    )


@helper
def on_sheet(turns: tuple[float, float, float, float], u: float, v: float) -> Point:
    """Integrates the Gauss-Weingarten equations along the straight line from the centre.

    So no such line stretches. Unlike an axis with a profile, this has no singularity where the sheet is flat.
    """
    return (
        _series(turns, u, v, (1.0, 0.0, 0.0)),
        _series(turns, u, v, (0.0, 1.0, 0.0)),
        _series(turns, u, v, (0.0, 0.0, 1.0)),
    )


@helper
def _series(turns: tuple[float, float, float, float], u: float, v: float, start: Point) -> float:
    """One coordinate, from that coordinate of the two tangents and the normal at the centre."""
    (a, b, late_a, late_b), (along_u, along_v, normal) = turns, start
    total = last_u = last_v = last_normal = 0.0
    for order in range(1, SERIES_TERMS + 1):
        share = 1 / order
        total += share * (u * along_u + v * along_v)
        next_u, next_v = a * normal + late_a * last_normal, b * normal + late_b * last_normal
        next_normal = -(a * along_u + b * along_v + late_a * last_u + late_b * last_v)
        last_u, last_v, last_normal = along_u, along_v, normal
        along_u, along_v, normal = share * next_u, share * next_v, share * next_normal
    return total
