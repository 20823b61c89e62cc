"""Plane geometry in pixels, whose centres lie on integers."""

import cv2
import numpy as np


def transform(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points (n, 2) through a homography."""
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def rescaling(old: tuple[float, float], new: tuple[float, float]) -> np.ndarray:
    """From the pixels of an image of size `old` to those of the same image resized to `new`."""
    x, y = new[0] / old[0], new[1] / old[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def translation(x: float, y: float) -> np.ndarray:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def outer_corners(size: tuple[float, float]) -> np.ndarray:
    """An image's outer corners (4, 2): top left, top right, bottom right, bottom left."""
    return np.array([[0, 0], [size[0], 0], size, [0, size[1]]]) - 0.5


def homography_between(source: np.ndarray, destination: np.ndarray) -> np.ndarray:
    """The homography through four pairs of points. OpenCV's own works in single precision."""

    def from_basis(points: np.ndarray) -> np.ndarray:
        columns = np.vstack([points.T, np.ones(4)])
        return columns[:, :3] * np.linalg.solve(columns[:, :3], columns[:, 3])

    matrix = from_basis(destination) @ np.linalg.inv(from_basis(source))
    return matrix / matrix[2, 2]


def overlap(first: np.ndarray, second: np.ndarray) -> float:
    """Intersection over union of two convex outlines (n, 2)."""
    origin, extent = first.min(axis=0), max(np.ptp(first, axis=0).max(), 1e-30)
    first, second = (((points - origin) * (100 / extent)).astype(np.float32) for points in (first, second))
    areas = cv2.contourArea(first), cv2.contourArea(second)
    if min(areas) <= 0:
        return 0.0
    shared = min(max(cv2.intersectConvexConvex(first, second)[0], 0.0), *areas)
    return shared / (sum(areas) - shared)
