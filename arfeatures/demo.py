"""The bundled picture, and a rendered hand-held clip of it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from arfeatures import geometry, images
from arfeatures.catalogue.views import to_units
from arfeatures.geometry.camera import Camera
from arfeatures.geometry.pose import Pose
from arfeatures.images import Size
from arfeatures.io import pictures
from arfeatures.io.video import NOMINAL_INTERVAL

#: A collage of public-domain and CC0 photographs; the README credits them.
POSTER = Path(__file__).with_name("poster.jpg")
POSTER_WIDTH = 0.2  # metres
CAMERA = Camera.from_fov(45, (640, 480))
FRAMES = 120
SENSOR_NOISE = 2.0  # grey levels


def pose_at(phase: float) -> Pose:
    """The poster's true pose. The path closes as `phase` goes from 0 to 1."""
    angle = 2 * math.pi * phase
    tilt = cv2.Rodrigues(np.array([-0.6 + 0.2 * math.sin(2 * angle), 0.45 * math.sin(angle), 0]))[0]
    roll = cv2.Rodrigues(np.array([0, 0, 0.5 * math.sin(angle + 0.6)]))[0]
    position = [0.04 * math.sin(angle), 0.012 * math.cos(2 * angle), 0.36 - 0.06 * math.cos(angle)]
    return Pose(tilt @ roll @ np.diag([1.0, -1, -1]), np.array(position))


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
    return cv2.add(cv2.multiply(frame, images.to_bgr(255 - layer[..., 3]), scale=1 / 255), images.to_bgr(layer))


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


def clip(count: int = FRAMES, camera: Camera = CAMERA) -> Iterator[tuple[np.ndarray, float]]:
    """Frames with their times in seconds. Frame n shows the poster at `pose_at(n / FRAMES)`."""
    poster, rng, wood = pictures.load(POSTER), np.random.default_rng(0), desk((900, 900))
    for n in range(count):
        pose = pose_at(n / FRAMES)
        to_frame = homography_of(pose, images.size_of(wood), 4 * POSTER_WIDTH, camera)
        ground = cv2.warpPerspective(wood, to_frame, camera.size, borderMode=cv2.BORDER_REFLECT)
        frame = paste(ground, poster, homography_of(pose, images.size_of(poster), POSTER_WIDTH, camera))
        yield expose(frame, rng), n * NOMINAL_INTERVAL
