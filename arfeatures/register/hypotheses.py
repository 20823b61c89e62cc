"""From one correspondence and its supporters to hypotheses of where a target lies."""

from typing import NamedTuple

import cv2
import numpy as np

from arfeatures.geometry.lens import Lens, rays_of
from arfeatures.geometry.surfaces import points_on
from arfeatures.register.estimate import Estimate
from arfeatures.register.model import Model
from arfeatures.register.planar import facing_pose, reflected
from arfeatures.register.priors import SHAPE_ERROR, SOLID_STRAIN, believe, prior
from arfeatures.register.projection import POINT, project
from arfeatures.register.schedule import hypothesis
from arfeatures.register.solver import CLEAR_MAJORITY, OBSERVATION, solve
from arfeatures.register.template import Template
from arfeatures.register.voting import Ballot

FEATURE_PRECISION = 6.0  # inverse squared tolerances; a feature's tolerance is a pixel more than its sigma
CAUTION = 2.0  # factor on a hypothesis's covariance
POSE_ITERATIONS = 3
NEAR = 1e-3  # units; within it the lens and the surface are linear


class _Fitted(NamedTuple):
    model: Model
    covariance: np.ndarray
    support: np.ndarray


def hypotheses(template: Template, lens: Lens, ballot: Ballot, seed: int) -> tuple[list[Estimate], np.ndarray]:
    """The hypotheses, likeliest first, and the correspondences that they use. Those lose their votes.

    A flat target has one homography. A solid has the two poses that a local affine map allows.
    """
    members, match = ballot.supporters(seed), ballot.correspondences[seed]
    found, first = ballot.correspondences[members], int(members.searchsorted(seed))
    tangent = Model(template.surfaces, _tangent_plane(lens, match), lens)
    if template.target.is_flat:
        origin = tangent.placement.dot((-match["u"], -match["v"], 0, 1))
        tangent.placement[:, 2] = tangent.placement[:, 3] = origin
        fits = [_fitted(tangent, found, first)]
    else:
        to_target, pose = _frame_at(template.surfaces[match["face"]], match), facing_pose(tangent)
        starts = (
            each.placed((each.placement @ np.linalg.inv(to_target))[:, [0, 1, 3]], True)
            for each in (pose, reflected(pose))
        )
        fits = sorted((_fitted(start, found, first) for start in starts), key=lambda fit: -fit.support.sum())
        apart = np.abs(fits[0].model.placement[:, :3] - fits[1].model.placement[:, :3]).max() > 0.1
        fits = fits[: 1 + (apart and fits[1].support.sum() > CLEAR_MAJORITY * fits[0].support.sum())]
    used = fits[0].support > 0
    ballot.votes[members[used]] = ballot.votes[seed] = 0
    belief = None if template.target.is_flat else believe(fits[0].model, SOLID_STRAIN)
    return [hypothesis(template, fit.model, CAUTION * fit.covariance, belief=belief) for fit in fits], found[used]


def _fitted(model: Model, found: np.ndarray, first: int) -> _Fitted:
    points, observations = np.empty(len(found), POINT), np.zeros(len(found), OBSERVATION)
    points["face"], points["u"], points["v"] = found["face"], found["u"], found["v"]
    observations["xx"] = observations["yy"] = (1 + found["sigma"]) ** -2
    observations["precision"], observations["trust"] = FEATURE_PRECISION, np.sqrt(found["weight"])
    for _ in range(POSE_ITERATIONS if model.spatial and len(found) > 1 else 1):
        jacobians = project(model, points)
        observations["dx"], observations["dy"] = found["x"] - points["x"], found["y"] - points["y"]
        guide, own = prior(model, believe(model, SOLID_STRAIN) if model.spatial else None).copy(), jacobians[first]
        guide[:, : model.dof] += own.T.dot(own) * (FEATURE_PRECISION / 3 * observations["xx"][first])
        if model.spatial:  # the seed's size says how far away it is
            sight = cv2.SVDecomp(own[:, :3], flags=cv2.SVD_FULL_UV)[2][2] * np.abs(own[:, :3]).max() / model.lens["fx"]
            guide[:3, :3] += np.outer(sight, sight) / SHAPE_ERROR**2
        solution = solve(observations, jacobians, guide, guide)
        model = model.stepped(solution.step)
    return _Fitted(model, solution.covariance, observations["support"])


def _tangent_plane(lens: Lens, match: np.void) -> np.ndarray:
    """The placement of the correspondence's affine map, with its own point as the origin."""
    x, y, xu, xv, yu, yv = match[["x", "y", "xu", "xv", "yu", "yv"]].item()
    (x, y), *ahead = rays_of(
        lens, np.array([(x, y), (x + NEAR * xu, y + NEAR * yu), (x + NEAR * xv, y + NEAR * yv)])
    ).tolist()
    (xu, yu), (xv, yv) = (((far_x - x) / NEAR, (far_y - y) / NEAR) for far_x, far_y in ahead)
    return np.array([[xu, xv, x, x], [yu, yv, y, y], [0, 0, 1, 1]])


def _frame_at(surface: np.void, match: np.void) -> np.ndarray:
    """4x4, from that tangent plane's space to the target's."""
    at, right, down = points_on(surface, np.add([(0, 0), (NEAR, 0), (0, NEAR)], (match["u"], match["v"])))
    right, down, frame = (right - at) / NEAR, (down - at) / NEAR, np.eye(4)
    frame[:3] = np.column_stack([right, down, np.cross(right, down) / np.linalg.norm(right), at])
    return frame
