"""Keeps a patterned target from being found a repeat out of place."""

import numpy as np

from arfeatures.register.estimate import Estimate
from arfeatures.register.frame import FramePyramid
from arfeatures.register.priors import looseness
from arfeatures.register.schedule import hypothesis, register
from arfeatures.verify.verdict import is_plausible

MAX_MOVES = 12
MOVE_ERROR = 0.012  # target units, of a repeat's measured move, or between two scans of one layout
CLEAR_LEAD = 0.03  # in the share of patches that agree
HIDDEN_DOUBT = 0.55  # of the share that does not, added to that lead: a cover may hide the edge that decides
MIN_EVIDENCE = 0.7  # of the estimate's, that a rival needs: a ruled line away, patches agree but prove little


def best_repeat(estimate: Estimate, frame: FramePyramid) -> Estimate | None:
    """Climb from repeat to repeat while more of the picture agrees. None if two places fit equally well.

    A turn about the centre that fits as well is the picture's own symmetry, and no reason for doubt.
    """
    for _ in range(MAX_MOVES):
        rivals = []
        for move in estimate.template.repeats:
            rival = register(moved(estimate, move), frame)
            if rival and is_plausible(rival) and rival.evidence > MIN_EVIDENCE * estimate.evidence:
                apart = np.linalg.solve(estimate.model.axes, rival.model.axes)
                elsewhere = np.abs(apart / apart[2, 2] - np.eye(3)) > 2.5 * MOVE_ERROR
                if elsewhere.any():  # after a short move, such as by a line of text, it often slides back
                    rivals.append((_extent(rival) - _extent(estimate), elsewhere[:2, 2].any(), rival))
        if not any(lead > CLEAR_LEAD for lead, _, _ in rivals):
            doubt = CLEAR_LEAD + HIDDEN_DOUBT * (1 - estimate.share)
            return None if any(shifted and lead > -doubt for lead, shifted, _ in rivals) else estimate
        estimate = max(rivals, key=lambda entry: entry[0])[2]
    return None


def moved(estimate: Estimate, move: np.ndarray) -> Estimate:
    """A hypothesis: the same placement after a homography of a picture, or after a 4x4 move of a solid."""
    model = estimate.model._replace(surfaces=estimate.template.surfaces)
    model = model.placed(model.axes @ move if len(move) == 3 else (model.placement @ move)[:, [0, 1, 3]], model.spatial)
    covariance = estimate.covariance + looseness(model) * MOVE_ERROR**2
    return hypothesis(estimate.template, model, covariance, estimate.blur, estimate.belief)


def _extent(estimate: Estimate) -> float:
    return estimate.share * estimate.seen.in_frame  # what has slid out of the frame does not agree
