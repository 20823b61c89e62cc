"""Pairs of patches of one blob: as the compiler sees it, and as a camera does."""

import functools

import cv2
import numpy as np
from scipy.spatial import cKDTree

from arfeatures.detect.detector import Detector
from arfeatures.detect.stages import Stages
from training.pictures import SIDE, picture

CANVAS = 384  # pixels
SHOTS = 3  # camera views of each compiled view
MAX_MISS = 0.9  # sigmas between a feature and its counterpart
MAX_SCALE_RATIO = 1.45
MAX_PAIRS = 120  # per shot


def _detect(grey: np.ndarray) -> tuple[Stages, np.ndarray]:
    return _detector().run_stages(grey, lambda found: (found, found.rings()))


@functools.cache
def _detector() -> Detector:
    cv2.setNumThreads(1)
    return Detector("cpu", 1200)


def _turn(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _squeeze(rng: np.random.Generator, ratio: float) -> np.ndarray:
    axis = _turn(rng.uniform(0, np.pi))
    return axis @ np.diag([1, 1 / ratio]) @ axis.T


def _draw(source: np.ndarray, linear: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """The source, centred on the ground, without aliasing."""
    shrunk = min(SIDE, round(2 * SIDE * np.linalg.norm(linear, 2)))
    small, doubled = cv2.resize(source, (shrunk, shrunk), interpolation=cv2.INTER_AREA), 2 * linear * SIDE / shrunk
    matrix = np.column_stack([doubled, CANVAS - 0.5 - doubled @ np.full(2, (shrunk - 1) / 2)])
    canvas = cv2.resize(ground, (2 * CANVAS, 2 * CANVAS))
    cv2.warpAffine(small, matrix, canvas.shape, canvas, borderMode=cv2.BORDER_TRANSPARENT)
    return cv2.resize(canvas, (CANVAS, CANVAS), interpolation=cv2.INTER_AREA)


def _smear(image: np.ndarray, motion: np.ndarray) -> np.ndarray:
    shifts = (np.column_stack([np.eye(2), step * motion]) for step in np.linspace(-0.5, 0.5, 11))
    return sum(cv2.warpAffine(image, shift, image.shape, borderMode=cv2.BORDER_REFLECT) for shift in shifts) / 11


def _expose(rng: np.random.Generator, light: np.ndarray) -> np.ndarray:
    light = cv2.GaussianBlur(light, (0, 0), 0.4 + rng.exponential(0.3)).clip(0, 255)
    gain = np.exp(rng.uniform(-2.3, -0.5)) if rng.random() < 0.25 else rng.uniform(0.6, 1.2)
    light = 255 * gain * (light / 255) ** np.exp(rng.normal(0, 0.25)) + rng.normal(0, rng.uniform(1, 4), light.shape)
    encoded = cv2.imencode(
        ".jpg", light.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, rng.integers(60, 96)]
    )
    return cv2.imdecode(encoded[1], cv2.IMREAD_GRAYSCALE)


def patch_pairs(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Patches (n, 2, PATCH_SAMPLES) of one scene, and the angle (n,) from the first of each pair to the second."""
    rng = np.random.default_rng(seed)
    source, clutter = picture(rng), picture(rng)
    if rng.random() < 0.3:
        source = cv2.resize(source[: SIDE // 2, : SIDE // 2], (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    view = np.exp(rng.uniform(-1.2, 0)) * _squeeze(rng, rng.choice([1, 1, 1, 2, 3.3]))
    motion = rng.normal(0, 6, 2) * (rng.random() < 0.25)
    compiled = _smear(_draw(source, view, np.full((2, 2), source.mean(), np.float32)), motion * rng.integers(2))
    first, first_rings = _detect(compiled.clip(0, 255).astype(np.uint8))
    patches, angles, centre = [], [], (CANVAS - 1) / 2
    for _ in range(SHOTS):
        angle = rng.uniform(0, 2 * np.pi)
        change = np.exp(rng.uniform(-0.7, 0.6)) * _turn(angle) @ _squeeze(rng, np.exp(rng.uniform(0, 0.55)))
        shown = source.copy()
        if rng.random() < 0.25:
            hidden = rng.integers(SIDE // 2)
            shown[:, :hidden] = clutter[::-1, :hidden]
        light = _smear(
            _draw(shown, change @ view, clutter), change @ (motion * rng.uniform(0.7, 1.3)) + rng.normal(0, 1, 2)
        )
        second, second_rings = _detect(_expose(rng, light))
        if not len(first.xy) or not len(second.xy):
            continue
        miss, nearest = cKDTree(second.xy).query((first.xy - centre) @ change.T + centre)
        ratio = second.sigma[nearest] / (first.sigma * np.sqrt(np.linalg.det(change)))
        same = (miss < MAX_MISS * second.sigma[nearest]) & (np.abs(np.log(ratio)) < np.log(MAX_SCALE_RATIO))
        kept = rng.permutation(
            np.flatnonzero(same & (first.extrema.responses * second.extrema.responses[nearest] > 0))
        )[:MAX_PAIRS]
        patches += list(np.stack([first_rings[kept], second_rings[nearest[kept]]], axis=1))
        angles += [angle] * len(kept)
    return np.array(patches, np.uint8).reshape(len(angles), 2, first_rings.shape[1]), np.array(angles, np.float32)
