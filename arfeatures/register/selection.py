"""Chooses the anchors to compare: in view, apart from each other, and known well enough to be within reach."""

import math

import numpy as np

from arfeatures.native import helper
from arfeatures.register.drawing import SPACING
from arfeatures.register.frame import Level
from arfeatures.register.lucas_kanade import MIDDLE
from arfeatures.register.model import Model
from arfeatures.register.projection import linearize, place, standard_error
from arfeatures.register.zncc import REACH
from arfeatures.simd import local

REACH_SIGMAS = 1.6  # a patch is tried only if this many standard errors lie within reach
MAX_ARC = 0.35  # radians of a curved surface between a patch's middle and its edge

type Box = tuple[float, float, float, float]  # left, top, right and bottom, in the frame's pixels
EVERYWHERE: Box = (-1e8, -1e8, 1e8, 1e8)
_CELLS = 128  # a side, of the grid that keeps patches apart; on a larger level it wraps around
_GRID_SIZE = _CELLS**2


@helper
def select(
    model: Model,
    covariance: np.ndarray,
    windows: np.ndarray,
    anchors: np.ndarray,
    level: Level,
    focus: Box,
    optimism: float,
    points: np.ndarray,
    jacobians: np.ndarray,
) -> tuple[int, int]:
    """Gives how many points it has filled in, and how many anchors were too uncertain to try.

    The covariance is taken to be smaller by the `optimism`.
    """
    taken = local(_GRID_SIZE, np.uint8)
    for cell in range(_GRID_SIZE):
        taken[cell] = 0
    chosen = unreached = 0
    for anchor in range(len(anchors)):
        if chosen == len(points):
            break
        point, jacobian = points[chosen], jacobians[chosen]
        point["face"], point["u"], point["v"] = int(anchors[anchor, 0]), anchors[anchor, 1], anchors[anchor, 2]
        window = windows[point["face"]]
        if not (
            window["pixels"]
            and window["u0"] <= point["u"] <= window["u1"]
            and window["v0"] <= point["v"] <= window["v1"]
        ):
            continue
        place(model, point)
        if not (focus[0] <= point["x"] <= focus[2] and focus[1] <= point["y"] <= focus[3]):
            continue
        if not (
            within(level, point, 0.0) and not taken[_cell(level, point)] and fit_patch(model, level, point, jacobian)
        ):
            continue
        if not taken[_cell(level, point)]:
            taken[_cell(level, point)] = 1
            point["error"] = standard_error(jacobian, covariance) / math.sqrt(optimism)
            if REACH_SIGMAS * point["error"] <= REACH * level.step:
                chosen += 1
            else:
                unreached += chosen + unreached < len(points)
    return chosen, unreached


@helper
def _cell(level: Level, point: np.void) -> int:
    row, column = int((point["y"] - level.top) / level.step), int((point["x"] - level.left) / level.step)
    return row // SPACING % _CELLS * _CELLS + column // SPACING % _CELLS


@helper
def within(level: Level, point: np.void, margin: float) -> bool:
    x, y = (point["x"] - level.left) / level.step, (point["y"] - level.top) / level.step
    return margin <= x < level.pixels.shape[1] - margin - 1 and margin <= y < level.pixels.shape[0] - margin - 1


@helper
def fit_patch(model: Model, level: Level, point: np.void, jacobian: np.ndarray) -> bool:
    """Linearize, with the point moved inwards if its patch would overhang the picture. False if it is unseen."""
    half = model.surfaces[point["face"]]["half"]
    for last in (False, True):
        linearize(model, point, jacobian)
        if not 1e-6 < point["area"] < 1e12:
            return False
        reach = MIDDLE * level.step / point["area"]
        room_u = half[0] - reach * (abs(point["yv"]) + abs(point["xv"]))
        room_v = half[1] - reach * (abs(point["yu"]) + abs(point["xu"]))
        if min(room_u, room_v) < 0 or (half[0] - room_u) * model.surfaces[point["face"]]["curvature"] > MAX_ARC:
            return False
        if last or (abs(point["u"]) <= room_u and abs(point["v"]) <= room_v):
            break
        point["u"], point["v"] = min(max(point["u"], -room_u), room_u), min(max(point["v"], -room_v), room_v)
    return within(level, point, MIDDLE)
