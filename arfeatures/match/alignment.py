"""Where a target lies in a frame, and how well that is known."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from arfeatures.match.plane import Survey
from arfeatures.match.template import Template


@dataclass(slots=True)
class Alignment:
    template: Template
    homography: np.ndarray
    information: np.ndarray
    covariance: np.ndarray
    blur: np.ndarray  # xx, xy, yy in squared frame pixels
    seen: Survey
    level: int = -1  # of the last round believed
    evidence: float = 0.0  # about the number of separate patches that match sharply, in the best round
    share: float = 0.0  # of that round's patches, which agree
    uncovered: np.ndarray | None = None  # if that share is small, a box (2, 2) in target units around those patches
    focus: np.ndarray | None = None  # the box to which patches were confined
