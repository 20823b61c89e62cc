"""Fits a homography's step to observations of which most may be wrong."""

from __future__ import annotations

import numpy as np

from arfeatures.match.plane import solve
from arfeatures.native import helper, jit

#: The columns of an observation: the target point; where the current homography says it was seen; the symmetric
#: matrix (xx, xy, yy) under which a right one is off by less than 1; the information that matrix stands for;
#: and, from 0 to 1, how likely it is to be right.
U, V, SEEN_U, SEEN_V, XX, XY, YY, PRECISION, TRUST = range(9)

MAX_DRAWS = 64
DRAWN = 3  # observations; the guide's uncertainty makes up for the fourth
DRAWN_WEIGHT = 16.0  # as if each were good to a quarter of its tolerance
NEAR = 1.7  # tolerances
MIN_GAIN = 0.5  # observations
CLEAR_MAJORITY = 0.7  # of observations: with this much support, no more are drawn
MAX_REWEIGHTINGS = 10
CONVERGED = 0.02  # relative change in the observations' total weight
NOISE_TAIL = 9.0  # squared standard deviations at which an observation's weight halves
MIN_NOISE, MAX_NOISE = 0.3, 4.0  # what the scatter may scale the observations' stated variance by
AFFINE_ERROR = 0.13  # relative, of the affine map that one feature gives
PERSPECTIVE_ERROR = 0.12  # relative change of depth per target unit
#: Information that keeps a step modest where observations say nothing. Shifts are free.
SHAPE_PRIOR = np.diag(np.array([AFFINE_ERROR, AFFINE_ERROR, 1e3] * 2 + [PERSPECTIVE_ERROR] * 2) ** -2.0)


@helper
def _misfit(observation: np.ndarray, system: np.ndarray) -> float:
    """The squared error, in tolerances, under the step in the last column of `system`."""
    u, v, seen_u, seen_v = observation[U], observation[V], observation[SEEN_U], observation[SEEN_V]
    depth = 1 + system[6, 8] * u + system[7, 8] * v
    du = u + system[0, 8] * u + system[1, 8] * v + system[2, 8] - seen_u * depth
    dv = v + system[3, 8] * u + system[4, 8] * v + system[5, 8] - seen_v * depth
    return observation[XX] * du * du + 2 * observation[XY] * du * dv + observation[YY] * dv * dv


@helper
def accumulate(observation: np.ndarray, weight: float, system: np.ndarray) -> None:
    u, v, seen_u, seen_v = observation[U], observation[V], observation[SEEN_U], observation[SEEN_V]
    first = (u, v, 1.0, 0.0, 0.0, 0.0, -seen_u * u, -seen_u * v, seen_u - u)
    second = (0.0, 0.0, 0.0, u, v, 1.0, -seen_v * u, -seen_v * v, seen_v - v)
    for row in range(8):
        a = weight * (observation[XX] * first[row] + observation[XY] * second[row])
        b = weight * (observation[XY] * first[row] + observation[YY] * second[row])
        for column in range(9):
            system[row, column] += a * first[column] + b * second[column]


@helper
def start_from(information: np.ndarray, system: np.ndarray) -> None:
    for row in range(8):
        for column in range(system.shape[1]):
            system[row, column] = information[row, column] if column < 8 else 1.0 * (column == 9 + row)


def fit(
    observations: np.ndarray, guide: np.ndarray, prior: np.ndarray, support: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The step, its information and its covariance. `support` gets each observation's agreement, from 0 to 1.

    `guide` and `prior` are information about the step being 0. The guide only steers the random draws, so it may
    come from these same pixels; the prior enters the result.
    """
    results = np.empty(8), np.empty((8, 8)), np.empty((8, 8))
    _fit(observations, guide, prior, support, *results)
    return results


@jit
def _fit(
    observations: np.ndarray,
    guide: np.ndarray,
    prior: np.ndarray,
    support: np.ndarray,
    step: np.ndarray,
    information: np.ndarray,
    covariance: np.ndarray,
) -> None:
    count = len(observations)
    trial, best, full = np.empty((8, 9)), np.empty((8, 9)), np.empty((8, 17))
    best_score, state, trust, improved = -1.0, 12345, 0.0, False
    for i in range(count):
        trust += observations[i, TRUST]
    for draw in range(MAX_DRAWS if trust else 1):
        start_from(guide, trial)
        for i in range(count if improved else 0):  # a new best is refitted to all that lie near it
            if _misfit(observations[i], best) < NEAR**2:
                accumulate(observations[i], observations[i, TRUST], trial)
        for _ in range(DRAWN if draw and not improved else 0):
            state = (state * 1103515245 + 12345) & 0x7FFFFFFF
            i, left = 0, trust * state / 0x80000000
            while i < count - 1 and left >= observations[i, TRUST]:
                i, left = i + 1, left - observations[i, TRUST]
            accumulate(observations[i], DRAWN_WEIGHT, trial)
        solve(trial)
        score = 0.0
        for i in range(count):
            score += observations[i, TRUST] * max(0.0, 1 - _misfit(observations[i], trial))
        improved = score > best_score + MIN_GAIN
        if score > best_score:
            best_score, best, trial = score, trial, best
        if best_score > CLEAR_MAJORITY * trust:
            break

    noise, last_total = 1e3, 0.0
    for _ in range(MAX_REWEIGHTINGS):
        start_from(prior, full)
        scatter, total = 8.0, 8.0  # as if a few observations had shown their stated noise
        for i in range(count):
            misfit = _misfit(observations[i], best)
            deviations = misfit * observations[i, PRECISION]
            weight = observations[i, TRUST] * max(0.0, 1 - misfit * misfit) / (1 + deviations / (noise * NOISE_TAIL))
            if weight > 0:
                accumulate(observations[i], weight * observations[i, PRECISION] / min(noise, MAX_NOISE), full)
                scatter, total = scatter + weight * deviations, total + 2 * weight
        for row in range(8):
            for column in range(8):
                information[row, column] = full[row, column]
        solve(full)
        for row in range(8):
            best[row, 8] = step[row] = full[row, 8]
        last_noise, noise = noise, max(scatter / max(total - 8, 4.0), MIN_NOISE)
        if abs(total - last_total) < CONVERGED * total and last_noise < 1.3 * noise:
            break
        last_total = total
    for row in range(8):
        for column in range(8):
            covariance[row, column] = full[row, 9 + column]
    for i in range(count):
        support[i] = observations[i, TRUST] * max(0.0, 1 - _misfit(observations[i], best))
