"""What a round of measured patches is worth."""

from __future__ import annotations

import math

import numpy as np

from arfeatures.match import patches, robust
from arfeatures.match.plane import eigen, solve
from arfeatures.native import helper, jit

SHARP = np.array([0.5, 0.0, 0.5])  # squared pixels (xx, xy, yy) of blur in a sharp frame, and in every halving
MIN_BLUR, MAX_BLUR = 0.3, 16.0  # squared pixels of the level that measures it
BLUR_DOUBT = 0.3  # squared pixels of a coarser level that may be the model's own error, and are not passed on
SHARP_PULL = 0.5  # the weight, about that of as many patches, of the belief that a frame is sharp

CHANCE_CORRELATION = 0.5  # what a patch of another picture easily reaches
NEIGHBOURHOOD = 0.06  # of the area measured
MIN_NEIGHBOURHOOD = 200.0  # squared pixels
DISTRUSTED, TRUSTED = 0.4, 0.75  # a neighbourhood's likeness, relative to the best one's
CHANCE_SHARPNESS = 0.25  # what edges and gradients of another picture reach
SURE_SHARPNESS = 1.5  # a patch this sharp counts as one piece of evidence
MAX_WORTH = 1.5


@jit
def trust(found: np.ndarray, area: float) -> None:
    """Trust a patch as far as it and its neighbours match: a good one among failures is a lucky hit on the cover."""
    work = np.empty((4, len(found)), np.float32)
    x, y, likeness, around = work[0], work[1], work[2], work[3]
    for i in range(len(found)):
        x[i], y[i] = found[i, patches.X], found[i, patches.Y]
        likeness[i] = (max(0.0, found[i, patches.CORRELATION] - CHANCE_CORRELATION) / (1 - CHANCE_CORRELATION)) ** 2
    closeness, best = np.float32(1 / max(NEIGHBOURHOOD * area, MIN_NEIGHBOURHOOD)), np.float32(1e-6)
    for i in range(len(found)):
        total, weights = np.float32(0), np.float32(0.3)  # a patch with no neighbours has less to show
        for j in range(len(found)):
            near = max(np.float32(0), np.float32(1) - closeness * ((x[j] - x[i]) ** 2 + (y[j] - y[i]) ** 2))
            total, weights = total + near * likeness[j], weights + near
        around[i] = math.sqrt(math.sqrt(likeness[i])) * total / weights
        best = max(best, around[i])
    for i in range(len(found)):
        found[i, robust.TRUST] = min(max((around[i] / best - DISTRUSTED) / (TRUSTED - DISTRUSTED), 0.0), 1.0)


@jit
def weigh(
    found: np.ndarray, support: np.ndarray, step: np.ndarray, blur: np.ndarray, pixel_area: float
) -> tuple[float, ...]:
    """How many patches agree, the evidence that they give, and how far the step moves them, in pixels.

    `blur` comes in as assumed, in the level's pixels, and goes out as the patches show it, in the frame's.
    """
    agreeing = evidence = moved = 0.0
    system = np.empty((3, 4))
    for row in range(3):
        for column in range(4):
            system[row, column] = SHARP_PULL * ((row == column) + (column == 3) * (SHARP[row] - blur[row]))
    for i in range(len(found)):
        if support[i] > 0:
            patch, overlaps = found[i], 0.0
            for j in range(len(found)):
                across, down = abs(found[j, patches.X] - patch[patches.X]), abs(found[j, patches.Y] - patch[patches.Y])
                if across < patches.SIDE and down < patches.SIDE and support[j] > 0:
                    overlaps += (1 - across / patches.SIDE) * (1 - down / patches.SIDE)
            worth = math.log(patch[patches.SHARPNESS] / CHANCE_SHARPNESS + 1e-9) / math.log(
                SURE_SHARPNESS / CHANCE_SHARPNESS
            )
            agreeing += support[i]
            evidence += min(max(worth, 0.0), MAX_WORTH) * support[i] ** 2 / overlaps
            u, v = patch[robust.U], patch[robust.V]
            lean = step[6] * u + step[7] * v
            du, dv = step[0] * u + step[1] * v + step[2] - lean * u, step[3] * u + step[4] * v + step[5] - lean * v
            moved += support[i] * (
                patch[robust.XX] * du * du + 2 * patch[robust.XY] * du * dv + patch[robust.YY] * dv * dv
            )
            for k in range(12):
                system[k // 4, k % 4] += support[i] * patch[patches.BLUR + k]
    solve(system)
    xx, xy, yy = blur[0] + system[0, 3], blur[1] + system[1, 3], blur[2] + system[2, 3]
    long, short = eigen(xx, xy, yy)
    new_long, new_short = _in_frame_pixels(long, pixel_area), _in_frame_pixels(short, pixel_area)
    stretch = (new_long - new_short) / (long - short + 1e-9)
    blur[0], blur[1], blur[2] = new_short + stretch * (xx - short), stretch * xy, new_short + stretch * (yy - short)
    return agreeing, evidence, patches.TOLERANCE * math.sqrt(moved / (agreeing + 1e-9))


@helper
def _in_frame_pixels(blur: float, pixel_area: float) -> float:
    blur = min(max(blur, MIN_BLUR), MAX_BLUR)
    return blur if pixel_area == 1 else SHARP[0] + max(blur - SHARP[0] - BLUR_DOUBT, 0.0) * pixel_area
