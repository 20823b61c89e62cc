"""Fits another model to patches that are already measured: Gauss-Newton under a Cauchy loss."""

import math
from typing import NamedTuple

import numpy as np

from arfeatures.geometry.lens import Lens
from arfeatures.geometry.linalg import inverse
from arfeatures.native import jit
from arfeatures.register.estimate import Estimate
from arfeatures.register.evidence import residuals
from arfeatures.register.model import MOTIONS, Model
from arfeatures.register.patches import Patches
from arfeatures.register.priors import Belief, coordinates, prior
from arfeatures.register.projection import project
from arfeatures.register.solver import NOISE_TAIL, accumulate, whiten

MAX_ITERATIONS = 8


class Fit(NamedTuple):
    model: Model
    belief: Belief | None
    information: np.ndarray  # with the belief's
    covariance: np.ndarray
    evidence: np.ndarray  # the normal equations of the patches alone, about the model
    cost: float  # squared standard deviations, of the patches and the belief
    misfit: float  # tolerances, beyond the patches' noise


def refit(model: Model, belief: Belief | None, patches: Patches) -> Fit:
    points, observations = patches.points.copy(), patches.observations.copy()
    x, y = points["x"] + observations["dx"], points["y"] + observations["dy"]
    for iteration in range(MAX_ITERATIONS):
        jacobians, evidence = project(model, points), np.zeros((model.dof, model.dof + 1))
        observations["dx"], observations["dy"] = x - points["x"], y - points["y"]
        cost, system, known = normal_equations(observations, jacobians, evidence), evidence.copy(), prior(model, belief)
        system[:, : known.shape[1]] += known
        covariance = inverse(system[:, :-1])
        step = covariance @ system[:, -1]
        if not step @ system[:, -1] > 1 or iteration == MAX_ITERATIONS - 1:
            break
        model = model.stepped(step)
    if belief:
        cost += (((coordinates(model) - belief.mean) / belief.deviation) ** 2).sum()
    return Fit(
        model,
        belief,
        system[:, :-1].copy(),
        covariance,
        evidence,
        cost,
        residuals(observations, jacobians, 0 * step)[1],
    )


def recalibrated(estimate: Estimate, lens: Lens) -> Estimate:
    """The same view of the target, through another lens or at another resolution."""
    model, factor = estimate.model.seen_through(lens), lens["width"] / estimate.model.lens["width"]
    if factor != 1:
        return estimate._replace(
            model=model, seen=estimate.seen._replace(scale=estimate.seen.scale * factor), share=1e-3
        )
    if not (model.spatial or model.optics or lens["fold"] or estimate.model.lens["fold"]):
        return estimate._replace(model=model)
    assert estimate.patches
    kept = np.delete(np.arange(model.dof), model.parts[0])  # the lens is no longer free
    belief = estimate.belief and Belief(*(values[kept] for values in estimate.belief))
    fit = refit(model._replace(optics=0), belief if len(kept) > MOTIONS or model.spatial else None, estimate.patches)
    return estimate._replace(model=fit.model, belief=fit.belief, information=fit.information, covariance=fit.covariance)


@jit
def normal_equations(observations: np.ndarray, jacobians: np.ndarray, system: np.ndarray) -> float:
    """Gives the cost. The loss widens with the typical residual, so that a poor start still moves."""
    rows, weights = np.empty((len(system) + 1, 2 * len(observations))), np.empty(2 * len(observations))
    whiten(observations, jacobians, rows)
    deviations, logarithms, total, cost = np.empty(len(observations)), 0.0, 1e-9, 0.0
    for i in range(len(observations)):
        seen = observations[i]
        deviations[i] = (rows[-1, 2 * i] ** 2 + rows[-1, 2 * i + 1] ** 2) * seen["precision"]
        logarithms, total = logarithms + seen["trust"] * math.log(1 + deviations[i]), total + seen["trust"]
    noise = max(math.exp(logarithms / total) - 1, 1.0)
    for i in range(len(observations)):
        seen = observations[i]
        weights[2 * i] = weights[2 * i + 1] = seen["trust"] * seen["precision"] / (noise + deviations[i] / NOISE_TAIL)
        cost += seen["trust"] * NOISE_TAIL * math.log(1 + deviations[i] / NOISE_TAIL)
    accumulate(rows, weights, system)
    return cost
