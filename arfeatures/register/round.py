"""One round of registration on one level: choose patches, measure them, and solve for a step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from arfeatures.geometry.linalg import inverted
from arfeatures.native import jit
from arfeatures.register.blur import measured_blur, on_level
from arfeatures.register.drawing import Atlas
from arfeatures.register.estimate import Estimate
from arfeatures.register.evidence import MAX_PATCHES, assign_trust, residuals, weigh
from arfeatures.register.frame import FramePyramid, Level
from arfeatures.register.lucas_kanade import make_scratch
from arfeatures.register.model import Model
from arfeatures.register.patches import MATCH, Blur, Patches, Smear, measure
from arfeatures.register.priors import prior
from arfeatures.register.projection import POINT
from arfeatures.register.selection import Box, select
from arfeatures.register.solver import OBSERVATION, Solution, empty_solution, solve_into
from arfeatures.register.visibility import error_under, length_under


class Round(NamedTuple):
    level: int
    patches: Patches
    solution: Solution
    blur: Blur
    unreached: int  # anchors that were too uncertain to try
    agreeing: float
    share: float
    evidence: float
    moved: float  # tolerances
    misfit: float  # likewise
    travel: float  # pixels by which the step moves all that is in view
    error: float  # pixels that are then expected of it


def prepare_round(estimate: Estimate, frame: FramePyramid, index: int, count: int, focus: Box) -> Callable[[], Round]:
    """With up to `count` patches, on the level of that `index`. Any thread may then run it."""
    template, model, seen, level = estimate.template, estimate.model, estimate.seen, frame.level_for_patches(index)
    solution, count = empty_solution(len(estimate.covariance)), min(count, MAX_PATCHES)
    patches = Patches(np.empty(count, POINT), np.empty(count, OBSERVATION), np.empty(count, MATCH))
    known = model, estimate.covariance, prior(model, estimate.belief), seen.windows, seen.metric, seen.area
    shown = level, template.atlas, template.anchors(seen.scale / level.step), focus, estimate.blur, estimate.smear
    arguments = *known, *shown, *patches, *solution

    def run() -> Round:
        used, *outcome = _run(*arguments)
        return Round(
            index, patches if used == count else Patches(*(each[:used] for each in patches)), solution, *outcome
        )

    return run


@jit
def _run(
    model: Model,
    covariance: np.ndarray,
    prior: np.ndarray,
    windows: np.ndarray,
    metric: np.ndarray,
    area: float,
    level: Level,
    atlas: Atlas,
    anchors: np.ndarray,
    focus: Box,
    blur: Blur,
    smear: Smear,
    points: np.ndarray,
    observations: np.ndarray,
    matches: np.ndarray,
    step: np.ndarray,
    information: np.ndarray,
    new_covariance: np.ndarray,
) -> tuple[int, Blur, int, float, float, float, float, float, float, float]:
    jacobians = np.empty((len(points), 2, len(step)))
    for optimism in (1.0, 3.0, 9.0, 27.0):  # if too few are within reach, the guess is better than it claims
        count, unreached = select(model, covariance, windows, anchors, level, focus, optimism, points, jacobians)
        if count >= len(step) or not unreached:
            break
    points, observations, matches = points[:count], observations[:count], matches[:count]
    blur, wanted = on_level(blur, level.step), max(count + unreached, 1)
    measure(level, atlas, blur, smear, make_scratch(), Patches(points, observations, matches))
    assign_trust(points, observations, matches, area * count / wanted, level.step)
    solve_into(observations, jacobians, inverted(covariance), prior, Solution(step, information, new_covariance))
    agreeing, evidence = weigh(points, observations, matches, level.step)
    moved, misfit = residuals(observations, jacobians, step)
    blur = measured_blur(observations, matches, blur, level.step)
    travel, error = length_under(metric, step), error_under(metric, new_covariance)
    return count, blur, unreached, agreeing, agreeing / wanted, evidence, moved, misfit, travel, error
