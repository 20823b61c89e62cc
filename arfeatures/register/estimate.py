"""Where a target lies in a frame, and how well that is known."""

from typing import NamedTuple

import numpy as np

from arfeatures.catalogue.target import Target
from arfeatures.register.model import Model
from arfeatures.register.patches import NO_SMEAR, Blur, Patches, Smear
from arfeatures.register.priors import Belief
from arfeatures.register.template import Template
from arfeatures.register.visibility import Visibility


class Estimate(NamedTuple):
    template: Template
    model: Model
    covariance: np.ndarray  # of a step
    blur: Blur
    seen: Visibility
    belief: Belief | None = None  # a plain homography needs none
    patches: Patches | None = None  # of the last round; a hypothesis has none
    information: np.ndarray = np.empty((0, 0))  # the covariance's inverse, likewise
    level: int = 0  # of that round
    evidence: float = 0.0  # about the number of separate patches that match sharply, in the best round
    share: float = 0.0  # of the last round's patches, which agree
    misfit: float = 0.0  # pixels by which the last round's patches miss the model, beyond their noise
    smear: Smear = NO_SMEAR
    floor: int = 0  # the finest level to use, if no model fits the paper more exactly than that

    @property
    def target(self) -> Target:
        return self.template.target

    @property
    def agreeing(self) -> np.ndarray:
        """A copy of the POINT records of the patches that agree."""
        assert self.patches
        return self.patches.points[self.patches.observations["support"] > 0]
