"""Draws a patch of a picture as a frame should show it: through a local affine map, with anisotropic filtering."""

import math
from typing import NamedTuple

import numpy as np

from arfeatures.geometry.linalg import eigenvalues
from arfeatures.native import helper

SIDE = 8  # pixels of the frame's level
SPACING = SIDE // 2  # between patches, at least
DRAWN = SIDE + 2  # with a border for derivatives
MAX_TAPS = 6
MAX_STRETCH = 0.6 * MAX_TAPS  # of blur along the taps, relative to a mipmap's own, that they give without gaps
TEXEL_VARIANCE = 0.5  # squared pixels of blur in any sharp image, once interpolated

#: Where a picture's copy `start`s among the atlas's pixels, its size, its pixels per unit, and the pixel of (0, 0).
MIPMAP = np.dtype([("start", int), ("width", int), ("height", int), ("scale", float, 2), ("centre", float, 2)])

_GRID_Y, _GRID_X = (np.mgrid[:DRAWN, :DRAWN].reshape(2, -1) - (DRAWN - 1) / 2).astype(np.float32)
_f = np.float32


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
def draw(
    pixels: np.ndarray, mipmap: np.void, brush: Brush, u: float, v: float, work: np.ndarray, corners: np.ndarray
) -> None:
    """Fill work[0] with the picture around (u, v)."""
    drawn, across, down = work[0], work[1], work[2]
    upper = pixels[mipmap["start"] :]
    lower = upper[mipmap["width"] :]
    scale_u, scale_v = mipmap["scale"][0], mipmap["scale"][1]
    a, b, c, d = _f(brush.ux * scale_u), _f(brush.uy * scale_u), _f(brush.vx * scale_v), _f(brush.vy * scale_v)
    right, bottom = _f(mipmap["width"] - 1.001), _f(mipmap["height"] - 1.001)
    width, share = np.int32(mipmap["width"]), _f(1 / brush.taps)
    for k in range(len(corners)):
        drawn[k] = 0
    for tap in range(brush.taps):
        along = tap - (brush.taps - 1) / 2
        x0 = _f((u + along * brush.tap_u) * scale_u + mipmap["centre"][0])
        y0 = _f((v + along * brush.tap_v) * scale_v + mipmap["centre"][1])
        for k in range(len(corners)):
            near = _f(1) + _f(brush.depth_x) * _GRID_X[k] + _f(brush.depth_y) * _GRID_Y[k]
            x = min(max(x0 + near * (a * _GRID_X[k] + b * _GRID_Y[k]), _f(0)), right)
            y = min(max(y0 + near * (c * _GRID_X[k] + d * _GRID_Y[k]), _f(0)), bottom)
            across[k], down[k], corners[k] = x - np.floor(x), y - np.floor(y), np.int32(y) * width + np.int32(x)
        for k in range(len(corners)):
            at, after = corners[k], corners[k] + np.uint32(1)
            top = _f(upper[at]) + across[k] * (_f(upper[after]) - _f(upper[at]))
            low = _f(lower[at]) + across[k] * (_f(lower[after]) - _f(lower[at]))
            drawn[k] += share * (top + down[k] * (low - top))
