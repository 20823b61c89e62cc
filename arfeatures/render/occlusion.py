"""Finds what is in front of a target, from where the frame differs from its picture."""

from __future__ import annotations

import functools
from collections.abc import Iterable

import cv2
import numpy as np

from arfeatures import images
from arfeatures.catalogue.face import Face
from arfeatures.detect.backend import Frame
from arfeatures.detect.detector import Detector, FrameLike, size_of
from arfeatures.detect.region import Region
from arfeatures.register.projection import NOWHERE, pixel_map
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
        for number in np.flatnonzero(track.windows["pixels"]).tolist():
            face, expected = track.target.faces[number], _thumbnail(track.target.faces[number])
            size = images.size_of(expected)
            positions = pixel_map(track.model, size, number)
            in_view = cv2.inRange(positions, (0, 0), (width - 1, height - 1)) // 255
            if (opacity := face.picture.mask()) is not None:
                in_view[images.resize(opacity, size) < 255] = 0
            if in_view.any():
                seen = cv2.GaussianBlur(
                    _rectified(frame, positions, in_view > 0, detector).astype(np.float32), (0, 0), BLUR
                )
                _paint(mask, _covered(expected, seen, in_view), positions)
    return mask


def _rectified(frame: Frame, positions: np.ndarray, in_view: np.ndarray, detector: Detector) -> np.ndarray:
    """Through a thumbnail of the box that holds them, so that a texture is not read back whole."""
    low, high = positions[in_view].min(axis=0) - 1, positions[in_view].max(axis=0) + 1
    extent, scale = (high - low).tolist(), min(1, 1.5 * SIDE / max(high - low))
    size = max(round(scale * extent[0]), 1), max(round(scale * extent[1]), 1)
    box = np.asarray(
        detector.ingest(frame, Region(tuple(((low + high) / 2).tolist()), tuple(extent)), size, grey=False)
    )
    return cv2.remap(
        box,
        (positions - low) * np.float32(np.divide(size, extent)) - 0.5,
        None,
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )


def _paint(mask: np.ndarray, covered: np.ndarray, positions: np.ndarray) -> None:
    """Outlines are carried to the frame, and widened a little so that an overlay's rim is hidden too."""
    contours = cv2.findContours(covered, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    outlines = [positions[rows, columns] for columns, rows in (contour[:, 0].T for contour in contours)]
    fixed = [
        np.rint(16 * outline[outline[:, 0] > NOWHERE / 2].clip(-30_000, 30_000)).astype(np.int32)
        for outline in outlines
    ]
    if fixed := [outline for outline in fixed if len(outline)]:
        spacing = np.median(np.abs(np.diff(np.concatenate(fixed), axis=0, append=0)).max(axis=1)) / 16
        cv2.fillPoly(mask, fixed, 255, cv2.LINE_AA, 4)
        cv2.polylines(mask, fixed, True, 255, int(np.clip(round(1.5 * spacing), 1, 50)), cv2.LINE_AA, 4)


@functools.lru_cache(64)
def _thumbnail(face: Face) -> np.ndarray:
    small = images.resize(face.picture.bgr(), images.scaled_size(face.picture.size, SIDE / max(face.picture.size)))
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
    return solid * in_view


def _same_texture(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Local correlation, from 0 to 1."""
    mean = functools.partial(cv2.blur, ksize=(TILE, TILE))
    first, second = first - mean(first), second - mean(second)
    return (mean(first * second) / np.sqrt((mean(first**2) + 4) * (mean(second**2) + 1))).clip(0, 1)
