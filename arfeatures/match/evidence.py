"""What a round of measured patches is worth."""

from __future__ import annotations

import math

import numpy as np

from arfeatures.match import patches, robust
from arfeatures.match.plane import eigen, solve
from arfeatures.native import jit

MIN_BLUR = 0.3  # squared pixels
MAX_BLUR = 16.0  # squared pixels of the level that measures it

CHANCE_CORRELATION = 0.7  # what a patch of another picture often reaches
CHANCE_SHARPNESS = 0.25  # likewise
SURE_SHARPNESS = 1.5
NEIGHBOURHOOD = 0.06  # of the area measured


@jit
def trust(found: np.ndarray, area: float) -> None:
    """Trust a patch as far as it and its neighbours match: a good one among failures is a lucky hit on the cover."""
    x, y, likeness, around = np.empty(len(found), np.float32), np.empty(len(found), np.float32), np.empty(len(found), np.float32), np.empty(len(found))
    for i in range(len(found)):
        x[i], y[i] = found[i, patches.X], found[i, patches.Y]
        likeness[i] = max(0.0, found[i, patches.CORRELATION] - 0.5) ** 2 * 4
    reach, best = np.float32(1 / max(NEIGHBOURHOOD * area, 200.0)), 1e-6
    for i in range(len(found)):
        total, weights = np.float32(0), np.float32(0.3)
        for j in range(len(found)):
            near = max(np.float32(0), np.float32(1) - reach * ((x[j] - x[i]) * (x[j] - x[i]) + (y[j] - y[i]) * (y[j] - y[i])))
            total, weights = total + near * likeness[j], weights + near
        around[i] = math.sqrt(math.sqrt(likeness[i] / np.float32(1)) ) * total / weights
        best = max(best, around[i])
    for i in range(len(found)):
        found[i, robust.TRUST] = min(max((around[i] / best - 0.4) / 0.35, 0.0), 1.0)


@jit
def weigh(found: np.ndarray, support: np.ndarray, step: np.ndarray, blur: np.ndarray) -> tuple[float, ...]:
    """How many patches agree; the evidence that they give; and how far the step moves them, in pixels.

    Also corrects `blur` by what they show.
    """
    agreeing = separate = moved = 0.0
    system = np.empty((3, 4))
    for k in range(12):
        system[k // 4, k % 4] = 0.05 * (k % 5 == 0)
    for i in range(len(found)):
        if support[i] > 0:
            patch, overlaps = found[i], 0.0
            for j in range(len(found)):
                across, down = abs(found[j, patches.X] - patch[patches.X]), abs(found[j, patches.Y] - patch[patches.Y])
                overlaps += (support[j] > 0) * max(0.0, 1 - across / patches.SIDE) * max(0.0, 1 - down / patches.SIDE)
            worth = min(max(math.log(patch[patches.SHARPNESS] / CHANCE_SHARPNESS + 1e-9) / math.log(SURE_SHARPNESS / CHANCE_SHARPNESS), 0.0), 1.5)
            agreeing, separate = agreeing + support[i], separate + worth * support[i] ** 2 / overlaps
            u, v = patch[robust.U], patch[robust.V]
            lean = step[6] * u + step[7] * v
            du, dv = step[0] * u + step[1] * v + step[2] - lean * u, step[3] * u + step[4] * v + step[5] - lean * v
            moved += support[i] * (patch[robust.XX] * du * du + 2 * patch[robust.XY] * du * dv + patch[robust.YY] * dv * dv)
            for k in range(12):
                system[k // 4, k % 4] += support[i] * patch[patches.BLUR + k]
    solve(system)
    xx, xy, yy = blur[0] + system[0, 3], blur[1] + system[1, 3], blur[2] + system[2, 3]
    long, short = eigen(xx, xy, yy)
    new_long, new_short = min(max(long, MIN_BLUR), MAX_BLUR), min(max(short, MIN_BLUR), MAX_BLUR)
    stretch = (new_long - new_short) / (long - short + 1e-9)
    blur[0], blur[1], blur[2] = new_short + stretch * (xx - short), stretch * xy, new_short + stretch * (yy - short)
    return agreeing, separate, patches.TOLERANCE * math.sqrt(moved / (agreeing + 1e-9))
