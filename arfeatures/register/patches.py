"""Measures where patches lie in a frame, and how well. It takes local affine maps, and knows no geometry."""

import math
from typing import NamedTuple

import numpy as np

from arfeatures.geometry.linalg import eigenvalues
from arfeatures.native import helper
from arfeatures.register.drawing import SIDE, Atlas
from arfeatures.register.frame import Level
from arfeatures.register.lucas_kanade import (
    DX,
    DXX,
    DY,
    FRAME,
    PICTURE,
    Alignment,
    Scratch,
    align,
    eliminate,
)
from arfeatures.register.solver import OBSERVATION
from arfeatures.register.window import WINDOW, request

SEARCH_ABOVE = 0.5  # pixels of standard error; below it Lucas-Kanade alone finds the patch
MIN_CORRELATION = 0.55
TOLERANCE = 0.9  # pixels by which a right patch may be off
LEAST_ERROR = 0.02  # pixels; no patch is trusted further
MODEL_ERROR = 0.02  # of a patch's energy, which no estimate of blur explains, and which sampling puts along an edge
NOISE_CORRELATION = 3.0  # pixels that share one residual's information
ROUNDING = 1 / 12  # squared grey levels of noise in any pixel

#: A patch's `correlation` is 0 if it failed. Its `sharpness` is how much its residual would grow if it slipped a pixel
#: along its weakest direction. `blur` is the normal equations of the blur that its drawing lacked.
MATCH = np.dtype([("correlation", float), ("sharpness", float), ("blur", float, (3, 4))])
_FAILED_OBSERVATION, _FAILED_MATCH = np.zeros(1, OBSERVATION), np.zeros(1, MATCH)

type Blur = tuple[float, float, float]  # a covariance: xx, xy and yy, in squared pixels


class Smear(NamedTuple):
    """How far pixels move during the exposure: at the pixel (x, y), whose motion the blur includes, and around it."""

    x: float = 0.0
    y: float = 0.0
    dx: float = 0.0
    dy: float = 0.0
    dx_x: float = 0.0
    dx_y: float = 0.0
    dy_x: float = 0.0
    dy_y: float = 0.0


NO_SMEAR = Smear()


class Patches(NamedTuple):
    """A POINT, an OBSERVATION and a MATCH for each."""

    points: np.ndarray
    observations: np.ndarray
    matches: np.ndarray


@helper
def measure(level: Level, atlas: Atlas, blur: Blur, smear: Smear, scratch: Scratch, patches: Patches) -> None:
    """Fill in the observations and the matches. `blur` is in the level's pixels, and they are in the frame's."""
    points, observations, matches = patches
    for i in range(len(points)):
        point, widely = points[i], points[i]["error"] > SEARCH_ABOVE * level.step
        request(level, points[min(i + 1, len(points) - 1)], WINDOW if widely else SIDE + 2)
        found = align(level, atlas, point, _blur_at(point, blur, smear, level.step), widely, scratch)
        observations[i], matches[i] = _FAILED_OBSERVATION[0], _FAILED_MATCH[0]
        if found.settled and found.correlation >= MIN_CORRELATION:
            observations[i]["dx"] = level.left + found.x * level.step - point["x"]
            observations[i]["dy"] = level.top + found.y * level.step - point["y"]
            _rate(found, scratch.gram, level.step, observations[i], matches[i])


@helper
def _blur_at(point: np.void, blur: Blur, smear: Smear, step: float) -> Blur:
    x, y, box = point["x"] - smear.x, point["y"] - smear.y, 1 / (12 * step * step)  # the variance of an even streak
    dx, dy = smear.dx + smear.dx_x * x + smear.dx_y * y, smear.dy + smear.dy_x * x + smear.dy_y * y
    xx, yy = max(blur[0] + box * (dx * dx - smear.dx**2), 0.2), max(blur[2] + box * (dy * dy - smear.dy**2), 0.2)
    limit = math.sqrt(xx * yy) - 0.1
    return xx, min(max(blur[1] + box * (dx * dy - smear.dx * smear.dy), -limit), limit), yy


@helper
def _rate(found: Alignment, gram: np.ndarray, step: float, seen: np.void, match: np.void) -> None:
    strongest, weakest = eigenvalues(gram[DX, DX] + 1e-6, gram[DX, DY], gram[DY, DY])
    scale, power = 1 / (strongest * (TOLERANCE * step) ** 2), found.gain**2
    seen["xx"], seen["xy"], seen["yy"] = scale * gram[DX, DX], scale * gram[DX, DY], scale * gram[DY, DY]
    eliminate(gram, DX)
    eliminate(gram, DY)
    residual = max(gram[FRAME, FRAME], 0.0) + ROUNDING * SIDE * SIDE
    noise = NOISE_CORRELATION * residual / (SIDE * SIDE - 4)
    seen["precision"] = TOLERANCE**2 / (noise / (power * strongest) + LEAST_ERROR**2)
    match["correlation"] = found.correlation
    match["sharpness"] = power * max(weakest - MODEL_ERROR * strongest, 0.0) / residual
    weight = found.gain / (residual + MODEL_ERROR * power * gram[PICTURE, PICTURE])
    for row in range(3):
        for column in range(4):
            match["blur"][row, column] = weight * gram[DXX + row, DXX + column] * (found.gain if column < 3 else 1)
