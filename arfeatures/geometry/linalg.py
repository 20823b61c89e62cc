"""Small dense linear algebra, for compiled loops."""

import math

import cv2
import numpy as np

from arfeatures.native import allocating, helper


def inverse(matrix: np.ndarray) -> np.ndarray:
    return cv2.invert(matrix)[1]  # a fraction of NumPy's overhead


def marginal(system: np.ndarray, kept: list[int]) -> np.ndarray:
    """Normal equations over some unknowns, whatever the others are: the Schur complement."""
    others = [index for index in range(len(system)) if index not in kept]
    wanted, rest = system.take(kept, 0), system.take(others, 0)
    return (wanted - wanted.take(others, 1) @ np.linalg.solve(rest.take(others, 1), rest)).take([*kept, -1], 1)


def weakest_direction(matrix: np.ndarray, metric: np.ndarray) -> tuple[float, np.ndarray]:
    """The least generalised eigenvalue, and its vector, whose length under the metric is 1."""
    scales, axes = np.linalg.eigh(metric)
    whitening = axes / np.sqrt(np.maximum(scales, 1e-12 * scales[-1] + 1e-30))
    values, vectors = np.linalg.eigh(whitening.T @ matrix @ whitening)
    return values[0], whitening @ vectors[:, 0]


@helper
def eigenvalues(xx: float, xy: float, yy: float) -> tuple[float, float]:
    """Of a symmetric 2x2 matrix, the larger first."""
    spread = math.sqrt(0.25 * (xx - yy) * (xx - yy) + xy * xy)
    return 0.5 * (xx + yy) + spread, 0.5 * (xx + yy) - spread


@allocating
def inverted(matrix: np.ndarray) -> np.ndarray:
    """Of a positive definite one."""
    size = len(matrix)
    system = np.empty((size, 2 * size))
    for row in range(size):
        for column in range(size):
            system[row, column], system[row, size + column] = matrix[row, column], row == column
    gauss_jordan(system)
    result = np.empty((size, size))
    for row in range(size):
        for column in range(size):
            result[row, column] = system[row, size + column]
    return result


@helper
def gauss_jordan(system: np.ndarray) -> None:
    """Solve in place, for a positive definite matrix with its right-hand sides beside it."""
    for pivot in range(len(system)):
        top = system[pivot]
        scale = 1 / max(top[pivot], 1e-30)
        for column in range(len(top)):
            top[column] *= scale
        for row in range(len(system)):
            line = system[row]
            factor = line[pivot]
            if row != pivot:
                for column in range(len(top)):
                    line[column] -= factor * top[column]
