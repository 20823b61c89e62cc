"""Keeps a striped target from being found stretched: the aperture problem.

Stripes agree at any length. If little else matches, a wrong stretch along them fits as exactly as the right one, and
what it misses looks like a cover. The covariance does not show that, since each edge seems to hold a little along its
own length. So the placement is slid along its least observed motion, to see whether it comes back.
"""

from collections.abc import Iterator

import numpy as np

from arfeatures.geometry.linalg import weakest_direction
from arfeatures.register.estimate import Estimate
from arfeatures.register.frame import FramePyramid
from arfeatures.register.model import MOTIONS
from arfeatures.register.patches import TOLERANCE
from arfeatures.register.projection import project
from arfeatures.register.schedule import hypothesis, register
from arfeatures.register.solver import CLEAR_MAJORITY, SAMPLE_SIZE

WHOLE = 0.85  # share of patches agreeing, which leaves no room for doubt
OBSERVED = 0.25  # share of a motion, squared, that the patches must see; a straight edge sees none along it
SLIDE, SLIDES = 0.15, (1, -1, 2, -2, 3, -3)  # target units by which one moves what is in view, and those that are tried
MAX_CLIMBS = 3
APART = 10.0  # standard errors between two placements, beyond which the one has not come back to the other
UNSEEN_MISFIT = 2.0  # times the misfit, by which warped paper adds to that error: the worst patches are not measured
RIVAL_EVIDENCE = 0.6  # of the chosen placement's, from which another fits about as well
CLEAR_LEAD = 0.08  # in the share of patches that agree


def unstretched(estimate: Estimate, frame: FramePyramid) -> Estimate | None:
    """The homography under which most of the picture agrees. None if another one fits about as well.

    Call it once the model is chosen: a homography fits several parts of a bent sheet equally well.
    """
    plain = estimate.target.is_flat and estimate.model.dof == MOTIONS
    doubtful = plain and estimate.share < WHOLE and estimate.evidence >= SAMPLE_SIZE
    if not (doubtful and weakest_direction(*_normal_matrices(estimate))[0] < OBSERVED):
        return estimate
    best, rivals = estimate, [estimate]
    for _ in range(MAX_CLIMBS):
        rivals += filter(None, (register(guess, frame) for guess in _slid(best)))
        if (found := max(rivals, key=lambda each: each.share)) is best:
            break
        if (best := found).share >= WHOLE:
            return best
    if best.share > CLEAR_MAJORITY:
        rivals = [rival for rival in rivals if rival.share > best.share - CLEAR_LEAD]
    else:
        best = estimate  # under a cover, a larger part proves nothing
    tied = (rival for rival in rivals if rival.evidence > RIVAL_EVIDENCE * best.evidence)
    return None if any(_apart(best, rival) for rival in tied) else best


def _apart(estimate: Estimate, rival: Estimate) -> bool:
    step = estimate.model.step_to(rival.model)
    variance = sum(each.seen.error**2 + (UNSEEN_MISFIT * each.misfit) ** 2 for each in (estimate, rival))
    return bool(step @ estimate.seen.metric @ step > APART**2 * variance)


def _slid(estimate: Estimate) -> Iterator[Estimate]:
    _, direction = weakest_direction(_normal_matrices(estimate)[0], estimate.seen.metric)
    step = direction * SLIDE * estimate.seen.scale
    covariance = estimate.covariance + np.outer(step, step) / 4
    for slides in SLIDES:
        yield hypothesis(estimate.template, estimate.model.stepped(slides * step), covariance, estimate.blur)


def _normal_matrices(estimate: Estimate) -> tuple[np.ndarray, np.ndarray]:
    """For the agreeing patches: of the movement that they can see, and of all their movement."""
    assert estimate.patches
    points, observations, _ = estimate.patches
    jacobians = project(estimate.model, points.copy()) * np.sqrt(observations["support"])[:, None, None]
    apertures = np.column_stack([observations[name] for name in ("xx", "xy", "xy", "yy")]).reshape(-1, 2, 2)
    seen = (TOLERANCE * 2**estimate.level) ** 2 * apertures @ jacobians  # all of a movement across an edge
    rows = jacobians.reshape(-1, estimate.model.dof)
    return rows.T @ seen.reshape(rows.shape), rows.T @ rows
