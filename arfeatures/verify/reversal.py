"""Keeps a solid from being found with its depth reversed.

One small side looks the same in two poses. In the wrong one the other sides lie elsewhere, and seem to be covered.
"""

import numpy as np

from arfeatures.geometry.surfaces import points_on
from arfeatures.register.estimate import Estimate
from arfeatures.register.frame import FramePyramid
from arfeatures.register.planar import reflected
from arfeatures.register.schedule import POOR_SHARE, loosened, register, spread
from arfeatures.register.zncc import REACH


def unreversed(estimate: Estimate, frame: FramePyramid) -> Estimate:
    """The other pose that the matching part allows, if more of the solid then agrees, and with more evidence."""
    if estimate.target.is_flat or estimate.share >= POOR_SHARE:
        return estimate
    model, agreeing = estimate.model, estimate.agreeing
    own = agreeing[agreeing["face"] == (face := np.bincount(agreeing["face"]).argmax())]
    points = points_on(model.surfaces[face], np.column_stack([own["u"], own["v"]]))
    middle = points.mean(axis=0)
    normal = np.linalg.eigh((points - middle).T @ (points - middle))[1][:, 0]
    guess = loosened(estimate, reflected(model, middle, normal), estimate.covariance, estimate.belief, REACH / 2)
    if (other := register(guess, frame)) and (other := spread(other, frame)).share > estimate.share:
        return max(estimate, other, key=lambda each: each.evidence)
    return estimate
