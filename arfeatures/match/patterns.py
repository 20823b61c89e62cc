"""Keeps a patterned target from being found a repeat out of place."""

from __future__ import annotations

import numpy as np

from arfeatures.match.align import align
from arfeatures.match.alignment import Alignment
from arfeatures.match.belief import believable
from arfeatures.match.frame import FramePyramid
from arfeatures.match.plane import step_between

MAX_MOVES = 12
MOVE_ERROR = 0.012  # target units, of a repeat's measured move
CLEAR_LEAD = 0.03  # in the share of patches that agree
SAME_PLACE = 0.03  # target units
_COVARIANCE = np.diag([0.1, 0.1, 1, 0.1, 0.1, 1, 0.1, 0.1]) ** 2 * MOVE_ERROR**2


def best_repeat(alignment: Alignment, frame: FramePyramid, votes: float) -> Alignment | None:
    """Climb from repeat to repeat while more of the picture agrees. None if two places fit equally well.

    A turn about the centre that fits as well is the picture's own symmetry, and no reason for doubt. `votes` are
    those of the features that led here; in a pattern, they vouch for any repeat as much.
    """
    for _ in range(MAX_MOVES):
        rivals = []
        for move in alignment.template.repeats():
            guess = alignment.homography @ move
            if rival := align(alignment.template, frame, guess / guess[2, 2], _COVARIANCE, alignment.blur):
                apart = np.abs(step_between(alignment.homography, rival.homography))
                # After a short move, such as by a line of text, it often slides back.
                if apart.max() > SAME_PLACE and believable(rival, frame, votes=votes):
                    rivals.append((_extent(rival), max(apart[2], apart[5]) > SAME_PLACE, rival))
        better = [entry for entry in rivals if entry[0] > _extent(alignment) + CLEAR_LEAD]
        if not better:
            doubtful = any(moved and extent > _extent(alignment) - CLEAR_LEAD for extent, moved, _ in rivals)
            return None if doubtful else alignment
        alignment = max(better, key=lambda entry: entry[0])[2]
    return None


def _extent(alignment: Alignment) -> float:
    return alignment.share * alignment.seen.in_view  # what has slid out of the frame does not agree
