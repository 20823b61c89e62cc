"""A robust linear solver for steps of any width: LO-RANSAC for a start, then iteratively reweighted least squares.

Ours draws fewer observations than a step has unknowns, because a guide, the guess's own information, fills the rest.
A *prior* is normal equations (dof, dof + 1): its information, and beside that its pull on the step.
"""

from typing import NamedTuple

import numpy as np

from arfeatures.geometry.linalg import gauss_jordan
from arfeatures.native import helper, jit

#: A point was seen `dx` and `dy` pixels from where the model puts it. Under the symmetric matrix `xx`, `xy`, `yy` a
#: right observation is off by less than 1, and `precision` times that matrix is its information. `trust` is how
#: likely it is to be right beforehand, and `support` how well it agrees with the solution; both run from 0 to 1.
OBSERVATION = np.dtype([(name, float) for name in ("dx", "dy", "xx", "xy", "yy", "precision", "trust", "support")])

MAX_DRAWS = 64
SAMPLE_SIZE = 3  # observations
SAMPLE_WEIGHT = 16.0  # as if each were good to a quarter of its tolerance
NEAR = 1.7  # tolerances, within which observations refine a promising draw
CLEAR_MAJORITY = 0.7  # of observations: with this much support, there is no need to look further
MAX_REWEIGHTINGS = 10
CONVERGED = 0.02  # relative change in the observations' total weight
NOISE_TAIL = 9.0  # squared standard deviations at which an observation's weight halves
MIN_NOISE, MAX_NOISE = 0.3, 4.0  # what the scatter may scale the observations' stated variance by


class Solution(NamedTuple):
    step: np.ndarray
    information: np.ndarray
    covariance: np.ndarray


def solve(observations: np.ndarray, jacobians: np.ndarray, guide: np.ndarray, prior: np.ndarray) -> Solution:
    """Also fills in the observations' support. The guide only steers the draws, so it may share their pixels."""
    dof = len(prior)
    solution = Solution(np.empty(dof), np.empty((dof, dof)), np.empty((dof, dof)))
    _solve(observations, jacobians, guide, prior, *solution)
    return solution


@jit
def _solve(
    observations: np.ndarray,
    jacobians: np.ndarray,
    guide: np.ndarray,
    prior: np.ndarray,
    step: np.ndarray,
    information: np.ndarray,
    covariance: np.ndarray,
) -> None:
    dof = len(step)
    _ransac(observations, jacobians, guide, np.empty((dof, dof + 1)), np.empty(dof), step)
    _reweight(observations, jacobians, prior, np.empty((dof, 2 * dof + 1)), step, information, covariance)
    for i in range(len(observations)):
        misfit = _misfit(observations[i], jacobians[i], step)
        observations[i]["support"] = observations[i]["trust"] * max(0.0, 1 - misfit)


@helper
def _ransac(
    observations: np.ndarray,
    jacobians: np.ndarray,
    guide: np.ndarray,
    system: np.ndarray,
    trial: np.ndarray,
    best: np.ndarray,
) -> None:
    best_score, random, total, promising = -1.0, 12345, 0.0, False
    for i in range(len(observations)):
        total += observations[i]["trust"]
    for draw in range(MAX_DRAWS if total else 1):
        _start_from(guide, system)
        for i in range(len(observations) if promising else 0):
            if observations[i]["trust"] and _misfit(observations[i], jacobians[i], best) < NEAR**2:
                accumulate(observations[i], jacobians[i], observations[i]["trust"], system)
        for _ in range(SAMPLE_SIZE if draw and not promising else 0):
            random = (random * 1103515245 + 12345) & 0x7FFFFFFF
            i, left = 0, total * random / 0x80000000
            while i < len(observations) - 1 and left >= observations[i]["trust"]:
                i, left = i + 1, left - observations[i]["trust"]
            accumulate(observations[i], jacobians[i], SAMPLE_WEIGHT, system)
        _finish(system, trial)
        score = 0.0
        for i in range(len(observations)):
            if observations[i]["trust"]:
                score += observations[i]["trust"] * max(0.0, 1 - _misfit(observations[i], jacobians[i], trial))
        promising = score > best_score + 0.5
        if score > best_score:
            best_score = score
            for k in range(len(best)):
                best[k] = trial[k]
        if best_score > CLEAR_MAJORITY * total:
            break


@helper
def _reweight(
    observations: np.ndarray,
    jacobians: np.ndarray,
    prior: np.ndarray,
    system: np.ndarray,
    step: np.ndarray,
    information: np.ndarray,
    covariance: np.ndarray,
) -> None:
    dof, noise, last_total = len(step), 1e3, 0.0
    for _ in range(MAX_REWEIGHTINGS):
        _start_from(prior, system)
        scatter = total = 1.0 * dof  # as if a few observations had shown their stated noise
        for i in range(len(observations)):
            seen = observations[i]
            misfit = _misfit(seen, jacobians[i], step)
            deviations = misfit * seen["precision"]
            weight = seen["trust"] * max(0.0, 1 - misfit * misfit) / (1 + deviations / (noise * NOISE_TAIL))
            if weight > 0:
                accumulate(seen, jacobians[i], weight * seen["precision"] / min(noise, MAX_NOISE), system)
                scatter, total = scatter + weight * deviations, total + 2 * weight
        for row in range(dof):
            for column in range(dof):
                information[row, column] = system[row, column]
        _finish(system, step)
        last_noise, noise = noise, max(scatter / max(total - dof, dof / 2), MIN_NOISE)
        if abs(total - last_total) < CONVERGED * total and last_noise < 1.3 * noise:
            break
        last_total = total
    for row in range(dof):
        for column in range(dof):
            covariance[row, column] = system[row, dof + 1 + column]


@helper
def _misfit(seen: np.void, jacobian: np.ndarray, step: np.ndarray) -> float:
    """The squared error, in tolerances, that a step leaves."""
    dx, dy = seen["dx"], seen["dy"]
    for k in range(len(step)):
        dx, dy = dx - jacobian[0, k] * step[k], dy - jacobian[1, k] * step[k]
    return squared_length(seen, dx, dy)


@helper
def squared_length(seen: np.void, dx: float, dy: float) -> float:
    """Of an offset in pixels, in an observation's tolerances."""
    return seen["xx"] * dx * dx + 2 * seen["xy"] * dx * dy + seen["yy"] * dy * dy


@helper
def accumulate(seen: np.void, jacobian: np.ndarray, weight: float, system: np.ndarray) -> None:
    along_x, along_y, dof = jacobian[0], jacobian[1], len(system)
    for row in range(dof):
        a = weight * (seen["xx"] * along_x[row] + seen["xy"] * along_y[row])
        b = weight * (seen["xy"] * along_x[row] + seen["yy"] * along_y[row])
        line = system[row]
        for column in range(dof):
            line[column] += a * along_x[column] + b * along_y[column]
        line[dof] += a * seen["dx"] + b * seen["dy"]


@helper
def _start_from(known: np.ndarray, system: np.ndarray) -> None:
    """Columns after the right-hand side get the identity, which solving turns into the covariance."""
    for row in range(len(system)):
        for column in range(system.shape[1]):
            system[row, column] = (
                known[row, column] if column < known.shape[1] else 1.0 * (column == len(system) + 1 + row)
            )


@helper
def _finish(system: np.ndarray, step: np.ndarray) -> None:
    gauss_jordan(system)
    for row in range(len(step)):
        step[row] = system[row, len(step)]
