"""Writes .mind files."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import cv2
import msgpack
import numpy as np

from arfeatures import images
from arfeatures.errors import ArFeaturesError
from arfeatures.io.files import replacing
from arfeatures.io.mindar import features
from arfeatures.io.mindar.clusters import cluster_tree
from arfeatures.io.mindar.reader import MAX_ASPECT, VERSION
from arfeatures.io.mindar.tracking_points import tracking_points
from arfeatures.progress import progress_bar

SMALLEST_KEYFRAME = 100  # pixels along the short side
KEYFRAMES_PER_OCTAVE = 3
NEARLY_FULL = 0.95  # a keyframe this close to the full picture is left out
TRACKING_SIDES = (256, 128)  # pixels along the short side
# MindAR's tracker samples the frame at the corners of the last picture's pixels, not at their centres. Centring our
# pixels there spares its poses that bias.
TRACKER_SHIFT = -0.5  # pixels
MIN_TRACKING_POINTS = 4  # with fewer, MindAR drops the target at once


class Artwork(NamedTuple):
    """A target to describe in MindAR's way."""

    name: str
    size: images.Size  # of its source
    bgr: np.ndarray
    opacity: np.ndarray | None


def write(targets: Iterable[Artwork | bytes], count: int, path: str | os.PathLike) -> None:
    """Bytes are an entry from another .mind file."""
    packer = msgpack.Packer()
    with replacing(path) as file:
        file.write(packer.pack_map_header(2) + b"".join(map(packer.pack, ("v", VERSION, "dataList"))))
        file.write(packer.pack_array_header(count))
        for target in progress_bar(targets, count, "target"):
            file.write(target if isinstance(target, bytes) else packer.pack(_entry(target)))


def _entry(target: Artwork) -> dict[str, Any]:
    if max(target.size) > MAX_ASPECT * min(target.size):
        raise ArFeaturesError(f"target {target.name!r} is too narrow for MindAR: over {MAX_ASPECT} to 1")
    grey = cv2.transform(target.bgr, np.array([[1, 1, 1, -1]]) / 3)  # the channels' mean, rounded down
    opacity, short = target.opacity, min(target.size)
    kept = max(grey.shape) / max(target.size)  # the scale of the picture that the target carries
    scales = [SMALLEST_KEYFRAME / short]
    while (larger := scales[-1] * 2 ** (1 / KEYFRAMES_PER_OCTAVE)) < NEARLY_FULL * kept:
        scales.append(larger)
    sums = cv2.integral(grey)
    tracking = []
    for side in TRACKING_SIDES:
        scaled = _scaled(grey, sums, target.size, side / short, TRACKER_SHIFT if side == TRACKING_SIDES[-1] else 0)
        points = tracking_points(scaled, None if opacity is None else images.resize(opacity, images.size_of(scaled)))
        listed = [{"x": x, "y": y} for x, y in points]
        tracking.append({"data": scaled.tobytes(), **_frame(scaled, side / short), "points": listed})
    if len(points) < MIN_TRACKING_POINTS:
        raise ArFeaturesError(f"target {target.name!r} has too little distinct detail for MindAR to follow")
    return {
        "targetImage": {"width": target.size[0], "height": target.size[1]},
        "trackingData": tracking,
        "matchingData": [_keyframe(_scaled(grey, sums, target.size, scale), scale) for scale in [kept, *scales[::-1]]],
    }


def _frame(grey: np.ndarray, scale: float) -> dict[str, float]:
    return {"width": grey.shape[1], "height": grey.shape[0], "scale": scale}


def _scaled(grey: np.ndarray, sums: np.ndarray, source: images.Size, scale: float, shift: float = 0) -> np.ndarray:
    """The source at a scale. As in MindAR, each pixel is the mean of a box of whole pixels, rounded down."""
    size = images.scaled_size(source, scale)
    if size[0] >= grey.shape[1] or size[1] >= grey.shape[0]:
        shifting = np.array([[1.0, 0, -shift], [0, 1, -shift]])
        return cv2.warpAffine(images.resize(grey, size), shifting, size, borderMode=cv2.BORDER_REPLICATE)
    x, y = (
        np.clip((np.arange(count + 1) + shift) / scale * (have / full) + 0.5, 0, have).astype(int)
        for count, have, full in zip(size, images.size_of(grey), source, strict=True)
    )
    x[1], y[1] = max(x[1], 1), max(y[1], 1)  # no box may be empty
    x[-2], y[-2] = min(x[-2], x[-1] - 1), min(y[-2], y[-1] - 1)
    boxes = np.diff(np.diff(sums.take(y, axis=0).take(x, axis=1), axis=0), axis=1)
    return (boxes / np.outer(np.diff(y), np.diff(x)).clip(1)).astype(np.uint8)


def _keyframe(grey: np.ndarray, scale: float) -> dict[str, Any]:
    points, keyframe = features.detect(grey), dict[str, Any](_frame(grey, scale))
    for kind, maxima in (("maxima", True), ("minima", False)):
        own = points.maxima == maxima
        columns = (*points.xy[own].T, points.scale[own], points.angle[own], points.words[own])
        keyframe[f"{kind}Points"] = [
            {"maxima": maxima, "x": x, "y": y, "scale": size, "angle": angle, "descriptors": words}
            for x, y, size, angle, words in zip(*(column.tolist() for column in columns), strict=True)
        ]
        keyframe[f"{kind}PointsCluster"] = cluster_tree(points.words[own])
    return keyframe
