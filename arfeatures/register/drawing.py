"""Draws a patch of a picture as a frame should show it: through a local affine map, with anisotropic filtering."""

import math
from typing import NamedTuple

import numpy as np

from arfeatures.bilinear import interpolated, split
from arfeatures.geometry.linalg import eigenvalues
from arfeatures.native import helper
from arfeatures.simd import LANES, load, store

SIDE = 8  # pixels of the frame's level
SPACING = SIDE // 2  # between patches, at least
DRAWN = SIDE + 2  # with a border for derivatives
AREA, DRAWN_SIZE = SIDE**2, DRAWN**2 + -(DRAWN**2) % LANES  # whole vectors
MAX_TAPS = 6
MAX_STRETCH = 0.6 * MAX_TAPS  # of blur along the taps, relative to a mipmap's own, that they give without gaps
TEXEL_VARIANCE = 0.5  # squared pixels of blur in any sharp image, once interpolated

#: Where a picture's copy `start`s among the atlas's pixels, its size, its pixels per unit, and the pixel of (0, 0).
MIPMAP = np.dtype([("start", int), ("width", int), ("height", int), ("scale", float, 2), ("centre", float, 2)])

_GRID_Y, _GRID_X = (
    np.array(np.divmod(np.arange(DRAWN_SIZE).clip(max=DRAWN**2 - 1), DRAWN), np.float32) - (DRAWN - 1) / 2
)


class Atlas(NamedTuple):
    pixels: np.ndarray
    mipmaps: np.ndarray  # (faces, half octaves)


class Brush(NamedTuple):
    """The local map from a level's pixels to a picture's units, and the taps that blur along one direction."""

    ux: float
    uy: float
    vx: float
    vy: float
    depth_x: float  # its relative change per pixel: the perspective
    depth_y: float
    mipmap: int
    taps: int
    tap_u: float
    tap_v: float


@helper
def brush_for(point: np.void, step: float, blur: tuple[float, float, float], mipmaps: np.ndarray) -> Brush:
    """`blur` is the level's covariance (xx, xy, yy), and `step` the frame's pixels in one of the level's."""
    scale = step / (point["xu"] * point["yv"] - point["xv"] * point["yu"])
    a, b, c, d = scale * point["yv"], -scale * point["xv"], -scale * point["yu"], scale * point["xu"]
    uu = a * a * blur[0] + 2 * a * b * blur[1] + b * b * blur[2]
    uv = a * c * blur[0] + (a * d + b * c) * blur[1] + b * d * blur[2]
    vv = c * c * blur[0] + 2 * c * d * blur[1] + d * d * blur[2]
    long, short = eigenvalues(uu, uv, vv)
    even = math.sqrt(long * short) if long < 2 * short else max(short, long / MAX_STRETCH**2)
    level = min(max(int(math.log2(even / _texel(mipmaps[0])) + 0.5), 0), len(mipmaps) - 1)
    texel = _texel(mipmaps[level])
    depth_x, depth_y = point["depth_u"] * a + point["depth_v"] * c, point["depth_u"] * b + point["depth_v"] * d
    if long < 2 * min(short, texel) or long < 1.5 * texel:
        return Brush(a, b, c, d, depth_x, depth_y, level, 1, 0.0, 0.0)
    taps = min(int(math.sqrt(2 * (long - texel) / texel) + 1), MAX_TAPS)
    u, v = (long - vv, uv) if uu > vv else (uv, long - uu)
    spacing = math.sqrt(12 * (long - texel) / max(taps * taps - 1, 1) / (u * u + v * v + 1e-40))
    return Brush(a, b, c, d, depth_x, depth_y, level, taps, u * spacing, v * spacing)


@helper
def _texel(mipmap: np.void) -> float:
    """Its blur, in squared units."""
    return TEXEL_VARIANCE / (mipmap["scale"][0] * mipmap["scale"][1])


@helper
def draw(pixels: np.ndarray, mipmap: np.void, brush: Brush, u: float, v: float, drawn: np.ndarray) -> None:
    """The picture around (u, v)."""
    image, width, height = pixels[mipmap["start"] :], mipmap["width"], mipmap["height"]
    scale_u, scale_v = mipmap["scale"][0], mipmap["scale"][1]
    for k in range(0, DRAWN_SIZE, LANES):
        store(drawn, k, 0.0)
    for tap in range(brush.taps):
        along = tap - (brush.taps - 1) / 2
        x0 = (u + along * brush.tap_u) * scale_u + mipmap["centre"][0]
        y0 = (v + along * brush.tap_v) * scale_v + mipmap["centre"][1]
        for k in range(0, DRAWN_SIZE, LANES):
            dx, dy = load(_GRID_X, k), load(_GRID_Y, k)
            near = 1.0 + brush.depth_x * dx + brush.depth_y * dy
            x = split(x0 + near * (brush.ux * scale_u * dx + brush.uy * scale_u * dy), width)
            y = split(y0 + near * (brush.vx * scale_v * dx + brush.vy * scale_v * dy), height)
            store(drawn, k, load(drawn, k) + 1 / brush.taps * interpolated(image, width, x[0], x[1], y[0], y[1]))
