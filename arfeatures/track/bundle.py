"""Bundle adjustment of one camera over many views, whose poses are eliminated by the Schur complement."""

import math
from typing import NamedTuple

import numpy as np

from arfeatures.geometry.camera import Camera
from arfeatures.geometry.linalg import marginal
from arfeatures.geometry.surfaces import BEND_SIZE, FLAT
from arfeatures.register.frame import FramePyramid
from arfeatures.register.model import GLOBAL_SHUTTER, Model
from arfeatures.register.patches import Patches
from arfeatures.register.priors import Belief, believe, looseness, prior
from arfeatures.register.projection import EPSILON, pixels, project
from arfeatures.register.refit import normal_equations, refit
from arfeatures.register.schedule import hypothesis, register
from arfeatures.register.template import Template
from arfeatures.track.calibrator import STRAIN_SPREAD, UNEVENNESS

MAX_ITERATIONS = 12
SIGNIFICANT = 5.0  # standard deviations that a term must reach to be kept: needless ones ruin the frame's corners
#: The unknowns, each with its spread among real cameras: the logarithms of the focal length and of the pixels' aspect,
#: the principal point's offset in long sides, and the first five of the distortion's coefficients.
SPREADS = {
    False: np.array([1, 0.02, 0.05, 0.05, 1, 1, 0.01, 0.01, 1]),
    True: np.array([1, 0.02, 0.05, 0.05, 0.2, 0.1, 0.05, 0.05]),
}
OPTIONAL = {False: (8, 7, 6, 5), True: (7, 6, 5)}  # in the order in which they are given up


class View(NamedTuple):
    grey: np.ndarray
    template: Template
    model: Model
    patches: Patches | None = None


def remeasured(view: View) -> View | None:
    model = view.model._replace(skew=GLOBAL_SHUTTER)
    covariance = looseness(model) * (2 * model.placement[2, 3] / model.lens["fx"]) ** 2  # about two pixels
    belief = believe(model, 10 * STRAIN_SPREAD[0], bend=10 * UNEVENNESS)
    found = register(hypothesis(view.template, model, covariance, belief=belief), FramePyramid(view.grey))
    return found and view._replace(model=found.model, patches=found.patches)


def adjust(start: Camera, views: list[View]) -> tuple[Camera, list[View], float]:
    """The camera, the views under it, and their error in pixels."""
    values, spreads = _values(start), SPREADS[start.fisheye].copy()
    for iteration in range(MAX_ITERATIONS):
        camera, system = _camera(values, start), np.zeros((len(values), len(values) + 1))
        squares: list[np.ndarray] = []
        nudged = [_camera(values + nudge, start) for nudge in EPSILON * np.eye(len(values))]
        for index, view in enumerate(views):
            views[index], own, errors = _equations(view, camera, nudged)
            system, squares = system + own, [*squares, errors]
        step, covariance = _step(system, values, spreads)
        if step @ system[:, :-1] @ step < 1 or iteration == MAX_ITERATIONS - 2:
            needless = False
            for term in OPTIONAL[start.fisheye]:
                if spreads[term] > EPSILON and abs(values[term] + step[term]) < SIGNIFICANT * math.sqrt(
                    covariance[term, term]
                ):
                    spreads[term], needless = EPSILON**2, True
                    step, covariance = _step(system, values, spreads)
            if not needless:
                break
        values = np.where(spreads > EPSILON, values + step * min(1, 0.2 / abs(step[0] + 1e-12)), 0)
    return camera.replace(focal_error=math.sqrt(covariance[0, 0])), views, math.sqrt(np.concatenate(squares).mean())


def _values(camera: Camera) -> np.ndarray:
    (fx, _, cx), (_, fy, cy), _ = camera.matrix.tolist()
    assert camera.distortion is not None
    offset = ((cx, cy) - (np.array(camera.size) - 1) / 2) / max(camera.size)
    return np.array([math.log(fx / max(camera.size)), math.log(fy / fx), *offset, *camera.distortion[:5]])


def _camera(values: np.ndarray, like: Camera) -> Camera:
    (fx, fy), (cx, cy) = (
        max(like.size) * np.exp(values[:2].cumsum()),
        values[2:4] * max(like.size) + (np.array(like.size) - 1) / 2,
    )
    return Camera([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], like.size, values[4:], fisheye=like.fisheye)


def _step(system: np.ndarray, values: np.ndarray, spreads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    covariance = np.linalg.inv(system[:, :-1] + np.diag(spreads**-2))
    return covariance @ (system[:, -1] - values / spreads**2), covariance


def _belief(model: Model) -> Belief:
    belief = believe(model, STRAIN_SPREAD[1], bend=UNEVENNESS)
    belief.mean[model.parts[1]] = 0
    return belief


def _equations(view: View, camera: Camera, nudged: list[Camera]) -> tuple[View, np.ndarray, np.ndarray]:
    """The view at its best pose, its normal equations over the camera, and its patches' squared errors."""
    assert view.patches
    bend = (view.model.bend if len(view.model.bend) else np.zeros(BEND_SIZE)) if view.template.target.is_flat else FLAT
    model = view.model._replace(bend=bend).seen_through(camera.lens)
    fit = refit(model, _belief(model), view.patches)
    points, observations, model = view.patches.points.copy(), view.patches.observations.copy(), fit.model
    seen, ahead = pixels(points) + np.column_stack([observations["dx"], observations["dy"]]), []
    for other in nudged:
        project(model._replace(lens=other.lens), points)
        ahead.append(pixels(points))
    jacobians = np.dstack([project(model, points), (np.dstack(ahead) - pixels(points)[..., None]) / EPSILON])
    observations["dx"], observations["dy"] = (errors := seen - pixels(points)).T
    system = np.zeros((jacobians.shape[2], jacobians.shape[2] + 1))
    normal_equations(observations, jacobians, system)
    system[: model.dof, [*range(model.dof), -1]] += prior(model, _belief(model))
    own = marginal(system, list(range(model.dof, len(system))))
    return view._replace(model=model), own, (errors[observations["support"] > 0] ** 2).sum(axis=1)
