"""Renders frames whose truth is known, without OpenGL. The demo, the tests and the benchmarks share it."""

import math

import cv2
import numpy as np

from arfeatures import geometry, images
from arfeatures.catalogue.views import to_units
from arfeatures.geometry.camera import Camera
from arfeatures.geometry.pose import Pose
from arfeatures.images import Size
from arfeatures.native import helper, jit

SENSOR_NOISE = 2.0  # grey levels
MESH = 97  # vertices along each side of a surface

#: (MESH, MESH, 2): each vertex's place on its picture, from 0 to 1 from the top left.
SHARES = np.indices((MESH, MESH)).T / (MESH - 1)


def homography_of(pose: Pose, size: Size, width: float, camera: Camera) -> np.ndarray:
    """From the pixels of a picture of that size and printed width to the frame's."""
    unit = width * max(size) / size[0] / 2
    plane = np.column_stack([pose.rotation[:, 0] * unit, pose.rotation[:, 1] * -unit, pose.translation])
    return camera.matrix @ plane @ to_units(size)


def paste(frame: np.ndarray, picture: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """A copy of a BGR frame with a BGR or BGRA picture in it, drawn at twice the resolution and then reduced."""
    size, own = images.size_of(frame), images.size_of(picture)
    area = cv2.contourArea(geometry.transform(homography, geometry.outer_corners(own)).astype(np.float32))
    reduced = images.scaled_size(own, min(1, 2 * math.sqrt(area / (own[0] * own[1]))))
    layer = cv2.cvtColor(images.to_bgra(picture), cv2.COLOR_RGBA2mRGBA)
    doubled = images.scaled_size(size, 2)
    matrix = geometry.rescaling(size, doubled) @ homography @ geometry.rescaling(reduced, own)
    layer = images.resize(cv2.warpPerspective(images.resize(layer, reduced), matrix, doubled), size)
    return _over(layer, frame)


def paste_mesh(frame: np.ndarray, picture: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """As `paste`, for any surface and lens: `pixels` are those of the SHARES. What faces away is not drawn."""
    size, own = images.size_of(frame), images.size_of(picture)
    longest = max(
        np.percentile(np.linalg.norm(np.diff(pixels, axis=axis), axis=2), 90) / own[1 - axis] for axis in (0, 1)
    )
    reduced = images.scaled_size(own, min(1, 2 * longest * (MESH - 1)))
    positions = np.full((2 * size[1], 2 * size[0], 2), -9, np.float32)
    _rasterize(2 * pixels + 0.5, SHARES * reduced - 0.5, positions)
    layer = images.resize(cv2.cvtColor(images.to_bgra(picture), cv2.COLOR_RGBA2mRGBA), reduced)
    layer = cv2.remap(layer, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    layer[positions[..., 0] < -1] = 0
    return _over(images.resize(layer, size), frame)


def _over(layer: np.ndarray, frame: np.ndarray) -> np.ndarray:
    return cv2.add(cv2.multiply(frame, images.to_bgr(255 - layer[..., 3]), scale=1 / 255), images.to_bgr(layer))


@jit
def _rasterize(pixels: np.ndarray, values: np.ndarray, result: np.ndarray) -> None:
    """Interpolate the vertices' values over two triangles in each cell of the mesh."""
    for triangle in range(2 * (MESH - 1) ** 2):
        half, step = triangle % 2, 1 - 2 * (triangle % 2)
        row, column = triangle // 2 // (MESH - 1) + half, triangle // 2 % (MESH - 1) + half
        corners = (row, column), (row, column + step), (row + step, column)
        x, y = pixels[row, column]
        bx, by = pixels[row, column + step, 0] - x, pixels[row, column + step, 1] - y
        cx, cy = pixels[row + step, column, 0] - x, pixels[row + step, column, 1] - y
        area = bx * cy - cx * by
        for j in _between(y + min(0, by, cy), y + max(0, by, cy), result.shape[0] if area > 1e-9 else 0):
            for i in _between(x + min(0, bx, cx), x + max(0, bx, cx), result.shape[1]):
                b, c = ((i - x) * cy - cx * (j - y)) / area, (bx * (j - y) - (i - x) * by) / area
                for k in range(2 if min(b, c, 1 - b - c) > -1e-6 else 0):
                    first, second, third = values[corners[0]][k], values[corners[1]][k], values[corners[2]][k]
                    result[j, i, k] = first + b * (second - first) + c * (third - first)


@helper
def _between(low: float, high: float, count: int) -> range:
    return range(max(math.ceil(low), 0), min(math.ceil(high), count))


def expose(frame: np.ndarray, rng: np.random.Generator, gain: float = 1.0, noise: float = SENSOR_NOISE) -> np.ndarray:
    """Add a lens's softness and a sensor's noise."""
    grain = cv2.cvtColor(rng.standard_normal(frame.shape[:2], np.float32), cv2.COLOR_GRAY2BGR)
    return cv2.addWeighted(cv2.GaussianBlur(frame, (0, 0), 0.6), gain, grain, noise, 0, dtype=cv2.CV_8U)


def desk(size: Size, seed: int = 0) -> np.ndarray:
    """Wood grain."""
    rng = np.random.default_rng(seed)
    streaks = (rng.standard_normal(cells, np.float32) for cells in ((14, 3), (60, 5), (240, 16)))
    grain = sum(cv2.resize(streak, size, interpolation=cv2.INTER_CUBIC) for streak in streaks)
    return np.multiply.outer(1 + 0.055 * grain, (92, 132, 172)).clip(0, 255).astype(np.uint8)
