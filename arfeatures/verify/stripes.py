"""Keeps a striped target from being found stretched.

Stripes agree at any length. If the only corners that match lie on a line across them, a wrong stretch about that line
fits as exactly as the right one, and what it misses looks like a cover.
"""

import numpy as np

from arfeatures.register.estimate import Estimate
from arfeatures.register.evidence import CHANCE_SHARPNESS
from arfeatures.register.frame import FramePyramid
from arfeatures.register.schedule import hypothesis, register
from arfeatures.register.solver import CLEAR_MAJORITY, SAMPLE_SIZE
from arfeatures.verify.repeats import moved

WHOLE = 0.85  # share of patches agreeing, which leaves no room for doubt
LINE_WIDTH = 0.4  # of its length, within which most corners lie if they are on a line
STEP, STEPS = 0.25, (1, -1, 2, -2, 3, -3)  # the relative change from one stretch to the next, and those that are tried
MAX_CLIMBS = 3


def unstretched(estimate: Estimate, frame: FramePyramid) -> Estimate:
    """The stretch at which most of the picture agrees, if there is one. Under a cover, a better part proves nothing."""
    if estimate.share >= WHOLE or not estimate.target.is_flat or (stretch := _stretch(estimate)) is None:
        return estimate
    best = estimate
    for _ in range(MAX_CLIMBS):
        rivals = (register(_stretched(best, stretch, steps), frame) for steps in STEPS)
        if (found := max([best, *filter(None, rivals)], key=lambda each: each.share)) is best:
            break
        if (best := found).share >= WHOLE:
            break
    return best if best.share > CLEAR_MAJORITY else estimate


def _stretched(estimate: Estimate, stretch: np.ndarray, steps: int) -> Estimate:
    guess = moved(estimate, np.eye(3) + ((1 + STEP) ** steps - 1) * stretch)
    doubt = guess.model.step_to(moved(guess, np.eye(3) + STEP / 3 * stretch).model)
    return hypothesis(guess.template, guess.model, guess.covariance + np.outer(doubt, doubt), guess.blur, guess.belief)


def _stretch(estimate: Estimate) -> np.ndarray | None:
    """What a homography gains by doubling all distances from the corners' line. None if they lie on no line."""
    assert estimate.patches
    points, observations, matches = estimate.patches
    corners = (observations["support"] > 0) & (matches["sharpness"] > CHANCE_SHARPNESS)
    if np.count_nonzero(corners) < SAMPLE_SIZE:
        return None
    places = np.column_stack([points["u"][corners], points["v"][corners]])
    places -= (middle := np.median(places, axis=0))
    directions = np.linalg.eigh(places.T @ places)[1]
    (width, length), normal = np.median(np.abs(places @ directions), axis=0), directions[:, 0]
    return np.outer((*normal, 0), (*normal, -normal @ middle)) if width < LINE_WIDTH * length else None
