"""Aligns one patch to a fraction of a pixel: Lucas-Kanade for a shift, with a gain and an offset of its own.

Ours draws the picture anew at each step, so the frame is never resampled.
"""

import math
from typing import NamedTuple

import numpy as np

from arfeatures.native import allocating, helper, inlined
from arfeatures.register.drawing import AREA, DRAWN, DRAWN_SIZE, SIDE, Atlas, brush_for, draw
from arfeatures.register.frame import Level
from arfeatures.register.window import WINDOW, WINDOW_AREA, read
from arfeatures.register.zncc import REACH, search
from arfeatures.simd import LANES, Vector, load, load_rows, local, store, total

MAX_STEPS = 3
SETTLED = 0.4  # pixels: a longer step is checked by drawing the patch again
MAX_SLOPE_LOSS = 0.6  # by which central differences may understate the slope of fine detail
DAMPING = 0.01  # of a patch's gradient energy: along an edge it stays put
HOPELESS_CORRELATION = 0.385  # below which no step is taken
MIDDLE = (SIDE - 1) / 2

#: The terms of a patch's regression: the drawn picture, its derivatives, and the frame.
PICTURE, DX, DY, DXX, DXY, DYY, FRAME = range(TERMS := 7)


class Scratch(NamedTuple):
    terms: np.ndarray  # a row of AREA for each, less its mean; a vector of zeros follows, for shifted reads
    means: np.ndarray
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


@allocating
def make_scratch() -> Scratch:
    terms = np.empty((TERMS + 1, AREA), np.float32)
    store(terms, TERMS * AREA, 0.0)
    return Scratch(terms, np.empty(TERMS), np.empty((TERMS, TERMS)))


@helper
def align(
    level: Level, atlas: Atlas, point: np.void, blur: tuple[float, float, float], widely: bool, scratch: Scratch
) -> Alignment:
    """The point's patch must lie within the level. If `widely`, a search by ZNCC comes first."""
    (height, width, _), gram, mipmaps = level.pixels.shape, scratch.gram, atlas.mipmaps[point["face"]]
    drawn, window = local(DRAWN_SIZE, np.float32), local(WINDOW_AREA, np.float32)
    brush = brush_for(point, level.step, blur, mipmaps)
    x, y = (point["x"] - level.left) / level.step, (point["y"] - level.top) / level.step
    left, top = int(x - MIDDLE + 0.5), int(y - MIDDLE + 0.5)
    column, row = REACH - (x - MIDDLE > left), REACH - (y - MIDDLE > top)  # in the window, which is centred on it
    read(level, left - column, top - row, 0 if widely else row, WINDOW if widely else row + SIDE, window)
    correlation = gain = moved = 0.0
    for step in range(MAX_STEPS):
        dx, dy = left + MIDDLE - x, top + MIDDLE - y
        u, v = point["u"] + brush.ux * dx + brush.uy * dy, point["v"] + brush.vx * dx + brush.vy * dy
        draw(atlas.pixels, mipmaps[brush.mipmap], brush, u, v, drawn)
        if step == 0 and widely:
            best = search(window, drawn, column, row)
            right, down, column, row = best[0] - column, best[1] - row, best[0], best[1]
            left, top, x, y = left + right, top + down, x + right, y + down
            if not (0 <= left <= width - SIDE and 0 <= top <= height - SIDE):
                break
        _moments(window, row * WINDOW + column, drawn, scratch)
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


@inlined
def _three(drawn: np.ndarray, row: int) -> tuple[Vector, Vector, Vector]:
    """Two rows of the patch: shifted to the left, as they are, and to the right."""
    at = row * DRAWN
    return load_rows(drawn, at, DRAWN), load_rows(drawn, at + 1, DRAWN), load_rows(drawn, at + 2, DRAWN)


@helper
def _moments(window: np.ndarray, corner: int, drawn: np.ndarray, scratch: Scratch) -> None:
    terms = scratch.terms
    for row in range(0, SIDE, 2):
        up, line, down, at = _three(drawn, row), _three(drawn, row + 1), _three(drawn, row + 2), row * SIDE
        store(terms, PICTURE * AREA + at, line[1])
        store(terms, DX * AREA + at, 0.5 * (line[2] - line[0]))
        store(terms, DY * AREA + at, 0.5 * (down[1] - up[1]))
        store(terms, DXX * AREA + at, 0.5 * (line[2] + line[0]) - line[1])
        store(terms, DXY * AREA + at, 0.25 * (up[0] + down[2] - up[2] - down[0]))
        store(terms, DYY * AREA + at, 0.5 * (down[1] + up[1]) - line[1])
        store(terms, FRAME * AREA + at, load_rows(window, corner + row * WINDOW, WINDOW))
    for i in range(TERMS):
        a, b, c, d = _whole(terms, i)
        scratch.means[i] = mean = total(a + b + c + d) / AREA
        own = a - mean, b - mean, c - mean, d - mean
        for n in range(len(own)):
            store(terms, i * AREA + n * LANES, own[n])
        for j in range(i + 1):
            a, b, c, d = _whole(terms, j)
            scratch.gram[i, j] = scratch.gram[j, i] = total(a * own[0] + b * own[1] + (c * own[2] + d * own[3]))


@inlined
def _whole(terms: np.ndarray, term: int) -> tuple[Vector, Vector, Vector, Vector]:
    at = term * AREA
    return load(terms, at), load(terms, at + LANES), load(terms, at + 2 * LANES), load(terms, at + 3 * LANES)


@inlined
def eliminate(gram: np.ndarray, pivot: int) -> None:
    """Take from the later terms whatever this one explains."""
    scale = 1 / (max(gram[pivot, pivot], 0.0) + 0.1)  # along a straight edge, only rounding is left of it
    for i in range(pivot + 1, TERMS):
        factor = scale * gram[i, pivot]
        for j in range(pivot + 1, TERMS):
            gram[i, j] -= factor * gram[pivot, j]
