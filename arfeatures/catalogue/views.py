"""Describes a picture as cameras will see it: far, steep and blurred. Frames then need no such work."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from arfeatures import geometry, images
from arfeatures.catalogue.picture import Picture
from arfeatures.detect.detector import Detector
from arfeatures.detect.features import Features

DESCRIPTOR_SCALE = 127  # the length of a stored descriptor; a dot product of two fits 16 bits
POSITION_SCALE = 32767  # stored steps in half of the picture's long side
CANVAS_STEP = 128  # pixels; few canvas sizes mean few pyramids
SAME_PLACE = 1.0  # sigmas within which two features may be one
SAME_LOOK = 0.86  # descriptor similarity above which they are
DETECTOR_FEATURES = 1500

#: A described point. `place` is in half long sides from the centre, y down, times POSITION_SCALE. `axes` maps the
#: feature's own upright frame, in sigmas, to that unit. `ground` indexes `Picture.grounds`.
FEATURE = np.dtype([("place", "<i2", 2), ("axes", "<f2", (2, 2)), ("ground", "u1"), ("descriptor", "i1", 32)])


class View(NamedTuple):
    side: float  # pixels: the side of a square with the area of the picture seen head-on
    kept: int  # features, at most
    squeeze: float = 1.0  # 1 / cos(tilt)
    direction: float = 0.0  # degrees: of the squeeze or the smear
    smear: int = 0  # pixels of motion blur


def _around(view: View, directions: int) -> list[View]:
    return [view._replace(direction=180 * step / directions) for step in range(directions)]


VIEWS = (
    View(480, 520),
    View(200, 260),
    View(85, 110),
    View(58, 50),
    *_around(View(220, 90, squeeze=1.9), 5),
    *_around(View(250, 60, squeeze=3.2), 8),
    *_around(View(130, 40, smear=7), 4),
)


def describe_views(picture: Picture, detector: Detector) -> np.ndarray:
    """The FEATURE records of all views, without those that an earlier view already describes."""
    kept = np.empty(0, FEATURE)
    for ground_index, ground in enumerate(picture.grounds):
        grey = picture.grey(ground)
        for view, (canvas, to_picture) in zip(VIEWS, _render(grey, ground if picture.opacity else None), strict=True):
            found = _best(detector.detect(canvas), to_picture, picture.size, 3 * view.kept // 2)
            found["ground"] = ground_index
            described = _already_described(found, kept[kept["ground"] == ground_index])
            kept = np.concatenate([kept, found[~described][: view.kept]])
    return kept


def to_units(size: images.Size) -> np.ndarray:
    """From a picture's pixels to half long sides from its centre."""
    return np.diag([2 / max(size), 2 / max(size), 1]) @ geometry.translation((1 - size[0]) / 2, (1 - size[1]) / 2)


def _render(grey: np.ndarray, ground: int | None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each view, and the map from its pixels to the picture's."""
    size, scaled = images.size_of(grey), dict[float, np.ndarray]()
    surround = float(grey.mean()) if ground is None else ground
    for view in VIEWS:
        if view.side not in scaled:
            factor = min(view.side / math.sqrt(size[0] * size[1]), 2.5 * view.side / max(size), 2.0)
            larger = [image for image in scaled.values() if image.shape[0] >= 2 * factor * size[1]]
            scaled[view.side] = images.resize(min(larger, key=len, default=grey), images.scaled_size(size, factor))
        source = scaled[view.side]
        turn = np.vstack([cv2.getRotationMatrix2D((0, 0), view.direction, 1), [0, 0, 1]])
        outline = geometry.transform(turn, geometry.outer_corners(images.size_of(source)))
        extent = np.ptp(outline, axis=0) + 16
        canvas_size = tuple(CANVAS_STEP * math.ceil(side / CANVAS_STEP) for side in extent / (1, view.squeeze))
        tall = (canvas_size[0], round(canvas_size[1] * view.squeeze))
        turn = geometry.translation(*(np.array(tall) // 2 - np.rint(outline.mean(0)))) @ turn
        canvas = cv2.warpAffine(source, turn[:2], tall, borderValue=(surround,))
        if view.smear:
            canvas = cv2.blur(canvas, (1, view.smear))
        if view.squeeze > 1:
            canvas = cv2.resize(cv2.GaussianBlur(canvas, (1, 0), 0.1, sigmaY=0.5 * view.squeeze), canvas_size)
        to_canvas = geometry.rescaling(tall, canvas_size) @ turn @ geometry.rescaling(size, images.size_of(source))
        yield canvas, np.linalg.inv(to_canvas)


def _best(features: Features, to_picture: np.ndarray, size: images.Size, count: int) -> np.ndarray:
    pixels = geometry.transform(to_picture, features.xy)
    inside = ((pixels >= 0) & (pixels <= np.array(size) - 1)).all(axis=1)
    to_unit = to_units(size) @ to_picture
    places = geometry.transform(to_unit, features.xy)
    # Strong and large blobs survive noise and distance, but every part of the picture needs its share.
    strength = np.where(inside, features.response * np.sqrt(features.size), 0)
    district = (np.floor(places * 2.5 + 2.5).clip(0, 4) @ (1, 5)).astype(int)
    priority = strength / np.sqrt(np.bincount(district, strength)[district] + 1e-9)
    best = np.argsort(-priority, kind="stable")[: min(inside.sum(), count)]

    found = np.empty(len(best), FEATURE)
    found["place"], found["axes"] = np.rint(places[best] * POSITION_SCALE), to_unit[:2, :2] @ features.axes()[best]
    found["descriptor"] = np.rint(features.descriptors[best] * DESCRIPTOR_SCALE)
    return found


def _already_described(found: np.ndarray, kept: np.ndarray) -> np.ndarray:
    reach = SAME_PLACE * POSITION_SCALE * np.abs(found["axes"].astype(np.float32)).max(axis=(1, 2), initial=0)
    (x, y), (kept_x, kept_y) = found["place"].T.astype(np.float32), kept["place"].T.astype(np.float32)
    new, old = np.nonzero(np.abs(x[:, None] - kept_x) < reach[:, None])
    near = np.abs(y[new] - kept_y[old]) < reach[new]
    new, old = new[near], old[near]
    similarity = np.einsum("ij,ij->i", found["descriptor"][new], kept["descriptor"][old], dtype=np.int32)
    return np.bincount(new[similarity > SAME_LOOK * DESCRIPTOR_SCALE**2], minlength=len(found)) > 0
