"""A robust linear solver for steps of any width: LO-RANSAC for a start, then iteratively reweighted least squares.

Ours draws fewer observations than a step has unknowns, because a guide, the guess's own information, fills the rest.
A *prior* is normal equations (dof, dof + 1): its information, and beside that its pull on the step.
Observations become *rows* (dof + 1, 2 n): their Jacobians and their offsets, whitened so that a tolerance is 1.
"""

import math
from typing import NamedTuple

import numpy as np

from arfeatures.geometry.linalg import gauss_jordan
from arfeatures.native import allocating, helper, jit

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


class _Work(NamedTuple):
    rows: np.ndarray
    weights: np.ndarray  # of their columns
    misfits: np.ndarray  # of the observations, with as much room again
    trial: np.ndarray  # a step


def empty_solution(dof: int) -> Solution:
    return Solution(np.empty(dof), np.empty((dof, dof)), np.empty((dof, dof)))


def solve(observations: np.ndarray, jacobians: np.ndarray, guide: np.ndarray, prior: np.ndarray) -> Solution:
    """Also fills in the observations' support. The guide only steers the draws, so it may share their pixels."""
    solution = empty_solution(len(prior))
    _solve(observations, jacobians, guide, prior, solution)
    return solution


@jit
def _solve(
    observations: np.ndarray, jacobians: np.ndarray, guide: np.ndarray, prior: np.ndarray, into: Solution
) -> None:
    solve_into(observations, jacobians, guide, prior, into)


@allocating
def solve_into(
    observations: np.ndarray, jacobians: np.ndarray, guide: np.ndarray, prior: np.ndarray, solution: Solution
) -> None:
    (step, information, covariance), dof, length = solution, len(prior), 2 * len(observations)
    work = _Work(np.empty((dof + 1, length)), np.empty(length), np.empty(length), np.empty(dof))
    whiten(observations, jacobians, work.rows)
    _ransac(observations, guide, work, np.empty((dof, dof + 1)), step)
    _reweight(observations, prior, work, np.empty((dof, 2 * dof + 1)), step, information, covariance)
    _find_misfits(work, step)
    for i in range(len(observations)):
        observations[i]["support"] = observations[i]["trust"] * max(0.0, 1 - work.misfits[i])


@helper
def _ransac(observations: np.ndarray, guide: np.ndarray, work: _Work, system: np.ndarray, best: np.ndarray) -> None:
    best_score, random, total, promising, count = -1.0, 12345, 0.0, False, len(observations)
    for i in range(count):
        total += observations[i]["trust"]
    for draw in range(MAX_DRAWS if total else 1):
        _start_from(guide, system)
        if promising:  # the last trial is the best, so its misfits are at hand
            for i in range(count):
                work.weights[2 * i] = work.weights[2 * i + 1] = observations[i]["trust"] * (work.misfits[i] < NEAR**2)
            accumulate(work.rows, work.weights, system)
        for _ in range(SAMPLE_SIZE if draw and not promising else 0):
            random = (random * 1103515245 + 12345) & 0x7FFFFFFF
            _add_sample(work.rows, _drawn(observations, total * random / 0x80000000), system)
        _finish(system, work.trial)
        _find_misfits(work, work.trial)
        score = 0.0
        for i in range(count):
            score += observations[i]["trust"] * max(0.0, 1 - work.misfits[i])
        promising = score > best_score + 0.5
        if score > best_score:
            best_score = score
            for k in range(len(best)):
                best[k] = work.trial[k]
        if best_score > CLEAR_MAJORITY * total:
            break


@helper
def _drawn(observations: np.ndarray, left: float) -> int:
    """The one at which their trust adds up to so much."""
    i = 0
    while i < len(observations) - 1 and left >= observations[i]["trust"]:
        i, left = i + 1, left - observations[i]["trust"]
    return i


@helper
def _reweight(
    observations: np.ndarray,
    prior: np.ndarray,
    work: _Work,
    system: np.ndarray,
    step: np.ndarray,
    information: np.ndarray,
    covariance: np.ndarray,
) -> None:
    dof, noise, last_total = len(step), 1e3, 0.0
    for _ in range(MAX_REWEIGHTINGS):
        _start_from(prior, system)
        _find_misfits(work, step)
        scatter = total = 1.0 * dof  # as if a few observations had shown their stated noise
        for i in range(len(observations)):
            seen, misfit = observations[i], min(work.misfits[i], 1.0)
            deviations = misfit * seen["precision"]
            weight = seen["trust"] * (1 - misfit * misfit) / (1 + deviations / (noise * NOISE_TAIL))
            work.weights[2 * i] = work.weights[2 * i + 1] = weight * seen["precision"] / min(noise, MAX_NOISE)
            scatter, total = scatter + weight * deviations, total + 2 * weight
        accumulate(work.rows, work.weights, system)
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
def whiten(observations: np.ndarray, jacobians: np.ndarray, rows: np.ndarray) -> None:
    """By the Cholesky factor of each one's matrix. One that has no trust gets zeros."""
    dof = len(rows) - 1
    for i in range(len(observations)):
        seen = observations[i]
        a = math.sqrt(max(seen["xx"], 0.0) + 1e-9 * abs(seen["yy"]) + 1e-30)
        b = seen["xy"] / a
        c = math.sqrt(max(seen["yy"] - b * b, 0.0))
        for k in range(dof + 1):
            x, y = (jacobians[i, 0, k], jacobians[i, 1, k]) if k < dof else (seen["dx"], seen["dy"])
            rows[k, 2 * i], rows[k, 2 * i + 1] = (a * x + b * y, c * y) if seen["trust"] else (0.0, 0.0)


@helper
def _find_misfits(work: _Work, step: np.ndarray) -> None:
    """The squared errors, in tolerances, that a step leaves."""
    errors, offsets = work.misfits, work.rows[len(step)]
    for i in range(len(errors)):
        errors[i] = offsets[i]
    for k in range(len(step)):
        row, length = work.rows[k], step[k]
        for i in range(len(errors)):
            errors[i] -= length * row[i]
    for i in range(len(errors) // 2):
        errors[i] = errors[2 * i] ** 2 + errors[2 * i + 1] ** 2


@helper
def accumulate(rows: np.ndarray, weights: np.ndarray, system: np.ndarray) -> None:
    """Add them all to normal equations."""
    for row in range(len(system)):
        for column in range(row, len(rows)):
            total = 0.0
            for i in range(len(weights)):
                total += weights[i] * rows[row, i] * rows[column, i]
            system[row, column] += total
            if row < column < len(system):
                system[column, row] += total


@helper
def _add_sample(rows: np.ndarray, i: int, system: np.ndarray) -> None:
    first, second = np.uint64(2 * i), np.uint64(2 * i + 1)
    for row in range(len(system)):
        a, b = SAMPLE_WEIGHT * rows[row, first], SAMPLE_WEIGHT * rows[row, second]
        for column in range(len(rows)):
            system[row, column] += a * rows[column, first] + b * rows[column, second]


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
