"""What is believed of a model before any patch is seen."""

from typing import NamedTuple

import numpy as np

from arfeatures.geometry.lens import optics_of
from arfeatures.register.close_up import close_up
from arfeatures.register.model import MOTIONS, SHIFT_Z, STRETCH, Model

SHAPE_ERROR = 0.1  # relative: of the scale, turn, strain and perspective that one feature gives
SHAPE_SHARE = 0.2  # of a prediction's error, in units, that each of those has; the rest is a shift
GAUSSIAN_CURVATURE = 0.02  # per squared unit, that real paper may seem to have
SOLID_STRAIN = 0.003  # that the errors of a measured solid leave
FREE = 1e3  # a standard deviation that says nothing

_SHAPE = np.diag(np.array([FREE, FREE] + [SHAPE_ERROR] * (MOTIONS - 2)) ** -2.0)
_TURNS = np.diag([0, 0, 0, 1, 1, 1, 0, 0]) / (3 * SHAPE_ERROR) ** 2
_LOOSENESS = np.diag(np.array([1, 1] + [SHAPE_SHARE] * (MOTIONS - 2)) ** 2)


class Belief(NamedTuple):
    """Independent Gaussians over a model's `coordinates`."""

    mean: np.ndarray
    deviation: np.ndarray


def coordinates(model: Model) -> np.ndarray:
    """The values that the entries of a step add to. A pose has none that matter, and gives zeros."""
    (xx, xy), (_, yy) = (model.placement[:, :2].T @ model.placement[:, :2]).tolist()
    motions = [0.0] * STRETCH + [(xx - yy) / 4 * model.spatial, xy / 2 * model.spatial]
    return np.concatenate([motions, optics_of(model.lens)[: model.optics], model.bend, model.skew])


def believe(model: Model, strain: object, optics: object = FREE, bend: object = FREE, skew: object = FREE) -> Belief:
    """That the model has no strain, and is otherwise as it stands, within these standard deviations."""
    mean, deviation = coordinates(model), np.full(model.dof, FREE)
    mean[STRETCH:MOTIONS], deviation[STRETCH:MOTIONS] = 0, strain
    for part, value in zip(model.parts, (optics, bend, skew), strict=True):
        if len(deviation[part]):
            deviation[part] = value
    return Belief(mean, deviation)


def prior(model: Model, belief: Belief | None) -> np.ndarray:
    """Normal equations: the belief's, and damping that keeps a step modest where observations say nothing."""
    shape = near.from_step.T @ _SHAPE @ near.from_step if (near := close_up(model)) else _SHAPE
    if belief is None:
        return shape
    weights = belief.deviation**-2
    system = np.column_stack([np.diag(weights), weights * (belief.mean - coordinates(model))])
    system[:MOTIONS, :MOTIONS] += _TURNS if model.spatial else shape
    if len(model.bend):
        _keep_developable(model, system)
    return system


def _keep_developable(model: Model, system: np.ndarray) -> None:
    """Paper has no Gaussian curvature. That is asked of the centre, and of its slope in u and in v."""
    uu, uv, vv, uuu, uuv, uvv, vvv = model.bend.tolist()
    jacobian = (
        np.array(
            [
                [vv, -2 * uv, uu, 0, 0, 0, 0],
                [uvv, -2 * uuv, uuu, vv, -2 * uv, uu, 0],
                [vvv, -2 * uvv, uuv, 0, vv, -2 * uv, uu],
            ]
        )
        / GAUSSIAN_CURVATURE
    )
    entries, squares = model.parts[1], jacobian.T @ jacobian
    system[entries, entries] += squares
    system[entries, -1] -= squares @ model.bend / 2  # each is quadratic in the bend, so half of its Jacobian times that


def looseness(model: Model, pivot: tuple[float, ...] = (0, 0, 0)) -> np.ndarray:
    """The covariance of a step that misses by one unit. A spatial model turns about the pivot, in its space."""
    loose = near.to_step @ _LOOSENESS @ near.to_step.T / near.radius**2 if (near := close_up(model)) else _LOOSENESS
    if model.dof == MOTIONS and not model.spatial:
        return loose
    covariance = np.zeros((model.dof, model.dof))
    covariance[:MOTIONS, :MOTIONS] = loose
    entries = np.arange(model.dof)[model.parts[1]]
    covariance[entries, entries] = (2 * SHAPE_SHARE) ** 2
    if model.spatial:
        (x, y, z), sight = pivot, model.placement.dot((*pivot, 1)).dot(model.placement[:, :3])
        covariance[: SHIFT_Z + 1, : SHIFT_Z + 1] = np.eye(3) + SHAPE_SHARE**2 * np.outer(sight, sight)
        covariance[STRETCH:MOTIONS, STRETCH:MOTIONS] /= 100
        about = np.eye(model.dof)
        about[: SHIFT_Z + 1, SHIFT_Z + 1 : STRETCH] = (z, 0, y), (0, z, -x), (-x, -y, 0)
        covariance = about.dot(covariance).dot(about.T)
    return covariance
