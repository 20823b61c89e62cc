"""What a round of measured patches is worth."""

import math

import numpy as np

from arfeatures.native import helper, jit
from arfeatures.register.drawing import SIDE
from arfeatures.register.patches import MIN_CORRELATION
from arfeatures.simd import local

MAX_PATCHES = 100  # in a round
NEIGHBOURHOOD = 0.06  # of the area measured
DISTRUSTED, TRUSTED = 0.4, 0.75  # a neighbourhood's likeness, relative to the best one's
CHANCE_SHARPNESS = 0.25  # what edges and gradients of another picture reach
SURE_SHARPNESS = 1.5  # a patch this sharp counts as one piece of evidence


@helper
def assign_trust(points: np.ndarray, observations: np.ndarray, matches: np.ndarray, area: float, step: float) -> None:
    """Trust a patch as far as it and its neighbours match: a good one among failures is a lucky hit on the cover."""
    x, y = local(MAX_PATCHES, np.float32), local(MAX_PATCHES, np.float32)
    likeness, around = local(MAX_PATCHES, np.float32), local(MAX_PATCHES, np.float32)
    for i in range(len(points)):
        x[i], y[i] = points[i]["x"], points[i]["y"]
        likeness[i] = (max(0.0, matches[i]["correlation"] - MIN_CORRELATION) / (1 - MIN_CORRELATION)) ** 2
    closeness, best = np.float32(1 / max(NEIGHBOURHOOD * area, math.pi * (SIDE * step) ** 2)), np.float32(1e-6)
    for i in range(len(points)):
        total, weights = np.float32(0), np.float32(0.3)  # a patch with no neighbours has less to show
        for j in range(len(points)):
            near = max(np.float32(0), np.float32(1) - closeness * ((x[j] - x[i]) ** 2 + (y[j] - y[i]) ** 2))
            total, weights = total + near * likeness[j], weights + near
        around[i] = math.sqrt(math.sqrt(likeness[i])) * total / weights
        best = max(best, around[i])
    for i in range(len(points)):
        observations[i]["trust"] = min(max((around[i] / best - DISTRUSTED) / (TRUSTED - DISTRUSTED), 0.0), 1.0)


@helper
def weigh(points: np.ndarray, observations: np.ndarray, matches: np.ndarray, step: float) -> tuple[float, float]:
    """How many patches agree, and their evidence: about the number of separate ones that pin down both directions."""
    x, y, agrees = local(MAX_PATCHES, np.float32), local(MAX_PATCHES, np.float32), local(MAX_PATCHES, np.float32)
    for i in range(len(points)):
        x[i], y[i], agrees[i] = (
            points[i]["x"] / (SIDE * step),
            points[i]["y"] / (SIDE * step),
            observations[i]["support"] > 0,
        )
    agreeing = evidence = 0.0
    zero, one = np.float32(0), np.float32(1)
    for i in range(len(points)):
        if agrees[i]:
            overlaps, support = zero, observations[i]["support"]
            for j in range(len(points)):
                overlaps += agrees[j] * max(zero, one - abs(x[j] - x[i])) * max(zero, one - abs(y[j] - y[i]))
            worth = math.log(matches[i]["sharpness"] / CHANCE_SHARPNESS + 1e-9) / math.log(
                SURE_SHARPNESS / CHANCE_SHARPNESS
            )
            agreeing, evidence = agreeing + support, evidence + min(max(worth, 0.0), 1.5) * support**2 / overlaps
    return agreeing, evidence


@jit
def residuals(observations: np.ndarray, jacobians: np.ndarray, step: np.ndarray) -> tuple[float, float]:
    """In tolerances: how far a step moves the agreeing patches, and how far beyond their noise it misses them."""
    moved = agreeing = missed = weights = 1e-9
    for i in range(len(observations)):
        seen, dx, dy = observations[i], 0.0, 0.0
        for k in range(len(step)):
            dx, dy = dx + jacobians[i, 0, k] * step[k], dy + jacobians[i, 1, k] * step[k]
        moved, agreeing = moved + seen["support"] * _squared_length(seen, dx, dy), agreeing + seen["support"]
        misfit = min(_squared_length(seen, seen["dx"] - dx, seen["dy"] - dy), 1.0)
        missed, weights = (
            missed + seen["trust"] * (seen["precision"] * misfit - 2),
            weights + seen["trust"] * seen["precision"],
        )
    return math.sqrt(moved / agreeing), math.sqrt(max(missed, 0.0) / weights)


@helper
def _squared_length(seen: np.void, dx: float, dy: float) -> float:
    """Of an offset in pixels, in an observation's tolerances."""
    return seen["xx"] * dx * dx + 2 * seen["xy"] * dx * dy + seen["yy"] * dy * dy
