"""Draws a patch of a target's picture as a frame should show it."""

from __future__ import annotations

import math

import numpy as np

from arfeatures.match.plane import eigen
from arfeatures.native import helper

SIDE = 8  # pixels of the frame's level
DRAWN = SIDE + 2  # with a border for derivatives
MAX_TAPS = 6
MAX_STRETCH = 3.6  # of blur along the taps, relative to the level's own, that so many taps give without gaps
TEXEL_VARIANCE = 0.5  # squared pixels of blur in a template level, once interpolated

_GRID_Y, _GRID_X = (np.mgrid[:DRAWN, :DRAWN].reshape(2, -1) - (DRAWN - 1) / 2).astype(np.float32)
_f = np.float32


@helper
def footprint(
    inverse: tuple[float, ...], blur: np.ndarray, levels: np.ndarray
) -> tuple[int, tuple[float, float, float]]:
    """The template level and the smear that together give the picture the frame's blur."""
    a, b, c, d = inverse
    xx = a * a * blur[0] + 2 * a * b * blur[1] + b * b * blur[2]
    xy = a * c * blur[0] + (a * d + b * c) * blur[1] + b * d * blur[2]
    yy = c * c * blur[0] + 2 * c * d * blur[1] + d * d * blur[2]
    long, short = eigen(xx, xy, yy)
    even = math.sqrt(long * short) if long < 2 * short else max(short, long / MAX_STRETCH**2)
    level = min(max(int(math.log2(even * levels[0, 3] * levels[0, 4] / TEXEL_VARIANCE) + 0.5), 0), len(levels) - 1)
    texel = TEXEL_VARIANCE / (levels[level, 3] * levels[level, 4])
    if long < 2 * min(short, texel) or long < 1.5 * texel:
        return level, (0.0, 0.0, 1.0)
    taps = min(math.floor(math.sqrt(2 * (long - texel) / texel) + 1), MAX_TAPS) * 1.0
    x, y = (long - yy, xy) if xx > yy else (xy, long - xx)
    spacing = math.sqrt(12 * (long - texel) / max(taps * taps - 1, 1.0) / (x * x + y * y + 1e-40))
    return level, (x * spacing, y * spacing, taps)


@helper
def draw(
    pixels: np.ndarray,
    level: np.ndarray,
    origin: tuple[float, float],
    inverse: tuple[float, float, float, float],
    lean: tuple[float, float],
    smear: tuple[float, float, float],
    work: np.ndarray,
    corners: np.ndarray,
) -> None:
    """Fill work[0] with the picture around `origin`. `inverse` gives units per pixel, `lean` the perspective, and
    `smear` the spacing and number of the taps that blur it along one direction."""
    drawn, across, down = work[0], work[1], work[2]
    upper = pixels[int(level[0]) :]
    lower = upper[int(level[1]) :]
    a = _f(inverse[0] * level[3])
    b = _f(inverse[1] * level[3])
    c = _f(inverse[2] * level[4])
    d = _f(inverse[3] * level[4])
    right, bottom, width, share = _f(level[1] - 1.001), _f(level[2] - 1.001), np.int32(level[1]), _f(1 / smear[2])
    for k in range(len(corners)):
        drawn[k] = 0
    for tap in range(int(smear[2])):
        along = tap - (smear[2] - 1) / 2
        x0 = _f((origin[0] + along * smear[0]) * level[3] + level[5])
        y0 = _f((origin[1] + along * smear[1]) * level[4] + level[6])
        for k in range(len(corners)):
            near = _f(1) / (_f(1) - _f(lean[0]) * _GRID_X[k] - _f(lean[1]) * _GRID_Y[k])
            x = min(max(x0 + near * (a * _GRID_X[k] + b * _GRID_Y[k]), _f(0)), right)
            y = min(max(y0 + near * (c * _GRID_X[k] + d * _GRID_Y[k]), _f(0)), bottom)
            across[k], down[k], corners[k] = x - np.floor(x), y - np.floor(y), np.int32(y) * width + np.int32(x)
        for k in range(len(corners)):
            at, after = corners[k], corners[k] + np.uint32(1)
            top = _f(upper[at]) + across[k] * (_f(upper[after]) - _f(upper[at]))
            low = _f(lower[at]) + across[k] * (_f(lower[after]) - _f(lower[at]))
            drawn[k] += share * (top + down[k] * (low - top))
