"""Aligns one patch to a fraction of a pixel: Lucas-Kanade for a shift, with a gain and an offset of its own.

Ours draws the picture anew at each step, so the frame is never resampled.
"""

import math
from typing import NamedTuple

import numpy as np

from arfeatures.native import helper
from arfeatures.register.drawing import DRAWN, SIDE, Atlas, brush_for, draw
from arfeatures.register.frame import Level
from arfeatures.register.zncc import WINDOW, search

MAX_STEPS = 3
SETTLED = 0.4  # pixels: a longer step is checked by drawing the patch again
MAX_SLOPE_LOSS = 0.6  # by which central differences may understate the slope of fine detail
DAMPING = 0.01  # of a patch's gradient energy: along an edge it stays put
HOPELESS_CORRELATION = 0.385  # below which no step is taken
MIDDLE = (SIDE - 1) / 2

#: The terms of a patch's regression: the drawn picture, its derivatives, and the frame.
PICTURE, DX, DY, DXX, DXY, DYY, FRAME = np.arange(TERMS := 7)
_f = np.float32


class Scratch(NamedTuple):
    work: np.ndarray  # its first row is the drawn patch
    corners: np.ndarray
    terms: np.ndarray  # less their means
    gram: np.ndarray  # their covariances, less what the picture explains if there was a step


class Alignment(NamedTuple):
    """In the level's pixels."""

    x: float
    y: float
    left: int  # of the pixels compared
    top: int
    correlation: float
    gain: float
    settled: bool


def make_scratch() -> Scratch:
    work = np.zeros((7, WINDOW * (WINDOW + 1)), _f)
    return Scratch(work, np.empty(DRAWN**2, np.uint32), np.empty((TERMS, SIDE**2), _f), np.empty((TERMS, TERMS)))


@helper
def align(
    level: Level, atlas: Atlas, point: np.void, blur: tuple[float, float, float], widely: bool, scratch: Scratch
) -> Alignment:
    """The point's patch must lie within the level. If `widely`, a search by ZNCC comes first."""
    (height, width), gram, mipmaps = level.grey.shape, scratch.gram, atlas.mipmaps[point["face"]]
    brush = brush_for(point, level.step, blur, mipmaps)
    x, y = (point["x"] - level.left) / level.step, (point["y"] - level.top) / level.step
    left, top = int(x - MIDDLE + 0.5), int(y - MIDDLE + 0.5)
    correlation = gain = moved = 0.0
    for step in range(MAX_STEPS):
        dx, dy = left + MIDDLE - x, top + MIDDLE - y
        u, v = point["u"] + brush.ux * dx + brush.uy * dy, point["v"] + brush.vx * dx + brush.vy * dy
        draw(atlas.pixels, mipmaps[brush.mipmap], brush, u, v, scratch.work, scratch.corners)
        if step == 0 and widely:
            right, down = search(level.grey, left, top, scratch.work)
            left, top, x, y = left + right, top + down, x + right, y + down
            if not (0 <= left <= width - SIDE and 0 <= top <= height - SIDE):
                break
        _moments(level.grey, left, top, scratch.work[0], scratch.terms, gram)
        gain = gram[PICTURE, FRAME] / (gram[PICTURE, PICTURE] + 1e-6)
        correlation = gram[PICTURE, FRAME] / math.sqrt(gram[PICTURE, PICTURE] * gram[FRAME, FRAME] + 1e-6)
        if correlation < HOPELESS_CORRELATION:
            break
        eliminate(gram, PICTURE)
        dx, dy = _shift(gram, gain)
        moved = math.sqrt(dx * dx + dy * dy)
        x, y = x + dx / max(moved, 1.0), y + dy / max(moved, 1.0)
        if moved < SETTLED:
            break
    return Alignment(x, y, left, top, correlation, gain, correlation >= HOPELESS_CORRELATION and moved <= 1)


@helper
def _shift(gram: np.ndarray, gain: float) -> tuple[float, float]:
    energy = gram[DX, DX] + gram[DY, DY] + 0.1
    # Two thirds is from the series of sin(w) / w, given how the second derivatives are scaled.
    slope = gain * (1 + min(2 / 3 * (gram[DXX, DXX] + gram[DYY, DYY]) / energy, MAX_SLOPE_LOSS))
    xx, xy, yy = gram[DX, DX] + DAMPING * energy, gram[DX, DY], gram[DY, DY] + DAMPING * energy
    scale = 1 / ((xx * yy - xy * xy) * slope)
    return scale * (xy * gram[DY, FRAME] - yy * gram[DX, FRAME]), scale * (xy * gram[DX, FRAME] - xx * gram[DY, FRAME])


@helper
def _moments(frame: np.ndarray, left: int, top: int, drawn: np.ndarray, terms: np.ndarray, gram: np.ndarray) -> None:
    """Fill `gram` with the covariances among the terms."""
    for row in range(SIDE):
        up = drawn[row * DRAWN :]
        line = drawn[(row + 1) * DRAWN :]
        down = drawn[(row + 2) * DRAWN :]
        seen = frame[top + row][left:]
        for x in range(SIDE):
            k = row * SIDE + x
            terms[PICTURE, k], terms[FRAME, k] = line[x + 1], seen[x]
            terms[DX, k], terms[DY, k] = _f(0.5) * (line[x + 2] - line[x]), _f(0.5) * (down[x + 1] - up[x + 1])
            terms[DXX, k] = _f(0.5) * (line[x + 2] + line[x]) - line[x + 1]
            terms[DXY, k] = _f(0.25) * (up[x] + down[x + 2] - up[x + 2] - down[x])
            terms[DYY, k] = _f(0.5) * (down[x + 1] + up[x + 1]) - line[x + 1]
    for i in range(TERMS):
        total = _f(0)
        for k in range(terms.shape[1]):
            total += terms[i, k]
        for k in range(terms.shape[1]):
            terms[i, k] -= total / _f(SIDE * SIDE)
        for j in range(i + 1):
            total = _f(0)
            for k in range(terms.shape[1]):
                total += terms[i, k] * terms[j, k]
            gram[i, j] = gram[j, i] = total


@helper
def eliminate(gram: np.ndarray, pivot: int) -> None:
    """Take from the later terms whatever this one explains."""
    energy = max(gram[pivot, pivot], 0.0) + 0.1  # along a straight edge, only rounding is left of it
    for i in range(pivot + 1, TERMS):
        for j in range(pivot + 1, TERMS):
            gram[i, j] -= gram[i, pivot] * gram[pivot, j] / energy
