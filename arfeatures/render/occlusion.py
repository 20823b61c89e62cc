"""Finds what is in front of a target, from where the frame differs from its picture."""

from __future__ import annotations

import functools
from collections.abc import Iterable

import cv2
import numpy as np

from arfeatures import geometry, images
from arfeatures.catalogue.target import Target
from arfeatures.detect.detector import Detector, FrameLike, size_of
from arfeatures.track.track import Track

SIDE = 128  # pixels along the long side at which the two are compared
BLUR = 1.2  # pixels of sigma that hide differences in focus
FIT_STEP = 3  # pixels between the samples that the lighting is fitted to
FIT_ROUNDS = 6
TILE = 9  # pixels over which texture is compared
MIN_DIFFERENCE = 14.0  # grey levels under full light
NOISE_MULTIPLE = 3.5  # times the typical difference of the visible part
EDGE_SLACK = 0.15  # of the local range of the picture, which a slight blur can shift


def occlusion_mask(frame: FrameLike, tracks: Iterable[Track], detector: Detector | None = None) -> np.ndarray:
    """A uint8 mask of the frame's size, 255 where something covers a tracked picture.

    For a texture, pass a `Detector` of its context: only a thumbnail of each target is read back.
    """
    detector = detector or Detector("cpu")
    frame = detector.read(frame)
    width, height = size_of(frame)
    mask = np.zeros((height, width), np.uint8)
    for track in tracks:
        expected = _thumbnail(track.target)
        size = images.size_of(expected)
        to_frame = track.homography @ geometry.rescaling(size, track.target.size)
        in_view = cv2.warpPerspective(
            np.ones_like(mask), to_frame, size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        )
        seen = cv2.GaussianBlur(np.asarray(detector.ingest(frame, track, size, grey=False), np.float32), (0, 0), BLUR)
        if (opacity := track.target.picture.mask()) is not None:
            in_view[images.resize(opacity, size) < 255] = 0
        covered = np.pad(_covered(expected, seen, in_view), 2, "edge")  # so that an overlay's rim is hidden too
        cv2.max(mask, cv2.warpPerspective(covered, to_frame @ geometry.translation(-2, -2), (width, height)), mask)
    return mask


@functools.lru_cache(64)
def _thumbnail(target: Target) -> np.ndarray:
    small = images.resize(target.picture.bgr(), images.scaled_size(target.size, SIDE / max(target.size)))
    return cv2.GaussianBlur(small.astype(np.float32), (0, 0), BLUR)


def _covered(expected: np.ndarray, seen: np.ndarray, in_view: np.ndarray) -> np.ndarray:
    # Each channel is a mix of the picture's channels, under light that may slope across it.
    y, x = np.indices(in_view.shape, np.float32) / SIDE - 0.5
    grey = expected.mean(axis=2)
    terms = np.dstack([expected, grey * x, grey * y, grey * grey / 255, np.full_like(grey, 128)])
    trusted = _same_texture(grey, seen.mean(axis=2)) ** 4 * in_view + 1e-6
    sample = (slice(None, None, FIT_STEP),) * 2
    known = terms[sample].reshape(-1, terms.shape[2])
    wanted = seen[sample].reshape(-1, 3)
    prior = trusted[sample].ravel()
    weights = prior
    for _ in range(FIT_ROUNDS):
        weighted = known.T * weights
        lighting = np.linalg.solve(weighted @ known + weights.sum() * np.eye(known.shape[1]), weighted @ wanted)
        errors = np.abs(known @ lighting - wanted).max(axis=1)
        typical = float(weights @ errors / weights.sum()) + 0.5
        weights = prior / (1 + (errors / (2 * typical)) ** 4)
    lit = terms @ lighting.astype(np.float32)
    slack = EDGE_SLACK * cv2.morphologyEx(lit.mean(axis=2), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    limit = max(MIN_DIFFERENCE * float(lit.mean() / (grey.mean() + 1)), NOISE_MULTIPLE * typical) + slack
    differs = np.pad((np.abs(lit - seen).max(axis=2) > limit)[2:-2, 2:-2], 2, "edge").astype(np.uint8) * in_view * 255
    disc = functools.partial(cv2.getStructuringElement, cv2.MORPH_ELLIPSE)
    solid = cv2.morphologyEx(cv2.morphologyEx(differs, cv2.MORPH_OPEN, disc((3, 3))), cv2.MORPH_CLOSE, disc((9, 9)))
    return cv2.GaussianBlur(solid, (3, 3), 0)


def _same_texture(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Local correlation, from 0 to 1."""
    mean = functools.partial(cv2.blur, ksize=(TILE, TILE))
    first, second = first - mean(first), second - mean(second)
    return (mean(first * second) / np.sqrt((mean(first**2) + 4) * (mean(second**2) + 1))).clip(0, 1)
