"""Describes a picture as cameras will see it: far, steep and blurred. Frames then need no such work."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from arfeatures import geometry, images
from arfeatures.catalogue.codes import CODE_BYTES, encode
from arfeatures.catalogue.picture import MAX_SIDE, Picture
from arfeatures.detect.detector import Detector
from arfeatures.detect.stages import Stages
from arfeatures.native import jit

POSITION_SCALE = 32767  # stored steps in half of the picture's long side
ATLAS_STEP = 64  # pixels; few sizes mean few pyramids
MARGIN = 10  # pixels around each view
SAME_PLACE = 1.0  # sigmas within which two features may be one
SAME_LOOK = 0.86  # descriptor similarity above which they are
DETECTOR_FEATURES = 3200  # to choose from
TILE, PIXELS_PER_CLOSE_UP = 1024, 700  # a side of large artwork's tiles, and its area for each feature

#: A described point. `place` is in half long sides from the centre, y down, times POSITION_SCALE. `axes` maps the
#: feature's own upright frame, in sigmas, to that unit. `ground` indexes `Picture.grounds`.
FEATURE = np.dtype([("place", "<i2", 2), ("axes", "<f2", (2, 2)), ("ground", "u1"), ("code", "u1", CODE_BYTES)])


class View(NamedTuple):
    side: float  # pixels: the side of a square with the area of the picture seen head-on
    kept: int  # features, at most
    squeeze: float = 1.0  # 1 / cos(tilt)
    direction: float = 0.0  # degrees: of the squeeze or the smear
    smear: int = 0  # pixels of motion blur


def _around(view: View, directions: int) -> list[View]:
    return [view._replace(direction=180 * step / directions) for step in range(directions)]


VIEWS = (
    View(400, 200),
    View(200, 130),
    View(85, 90),
    View(58, 50),
    *_around(View(160, 40, squeeze=1.9), 4),
    *_around(View(180, 30, squeeze=3.2), 8),
    *_around(View(130, 20, smear=7), 4),
)


class _Canvas(NamedTuple):
    grey: np.ndarray
    to_picture: np.ndarray  # from its pixels
    kept: int


def describe_views(picture: Picture, greys: Sequence[np.ndarray], detector: Detector) -> np.ndarray:
    """The FEATURE records of all views, without those that an earlier view already describes.

    `greys` are the picture on each of its grounds.
    """
    parts = []
    for number, (ground, grey) in enumerate(zip(picture.grounds, greys, strict=True)):
        surround = ground if picture.opacity else round(cv2.mean(grey)[0])
        for canvases in (list(_views(grey, surround)), *([tile] for tile in _close_ups(grey))):
            parts.append(_describe(canvases, surround, to_units(picture.size), detector))
            parts[-1]["ground"] = number
    return np.concatenate(parts)


def to_units(size: images.Size) -> np.ndarray:
    """From a picture's pixels to half long sides from its centre."""
    return np.diag([2 / max(size), 2 / max(size), 1]) @ geometry.translation((1 - size[0]) / 2, (1 - size[1]) / 2)


def _views(grey: np.ndarray, surround: int) -> Iterator[_Canvas]:
    size, scaled = images.size_of(grey), dict[float, np.ndarray]()
    for view in VIEWS:
        if view.side not in scaled:
            factor = min(view.side / math.sqrt(size[0] * size[1]), 2.5 * view.side / max(size), 2.0)
            larger = [image for image in scaled.values() if image.shape[0] >= 2 * factor * size[1]]
            scaled[view.side] = images.resize(min(larger, key=len, default=grey), images.scaled_size(size, factor))
        source = scaled[view.side]
        turn = np.vstack([cv2.getRotationMatrix2D((0, 0), view.direction, 1), [0, 0, 1]])
        outline = geometry.outer_corners(images.size_of(source)) @ turn[:2, :2].T
        canvas_size = tuple(math.ceil(side) + 2 * MARGIN for side in np.ptp(outline, axis=0) / (1, view.squeeze))
        tall = (canvas_size[0], round(canvas_size[1] * view.squeeze))
        turn = geometry.translation(*(np.array(tall) // 2 - np.rint(outline.mean(0)))) @ turn
        canvas = cv2.warpAffine(source, turn[:2], tall, borderValue=(surround,))
        if view.smear:
            canvas = cv2.blur(canvas, (1, view.smear))
        if view.squeeze > 1:
            canvas = cv2.resize(cv2.GaussianBlur(canvas, (1, 0), 0.1, sigmaY=0.5 * view.squeeze), canvas_size)
        to_canvas = geometry.rescaling(tall, canvas_size) @ turn @ geometry.rescaling(size, images.size_of(source))
        yield _Canvas(canvas, np.linalg.inv(to_canvas), view.kept)


def _close_ups(grey: np.ndarray) -> Iterator[_Canvas]:
    """Of large artwork: all of it, at full size."""
    if max(grey.shape) > MAX_SIDE:
        for top, left in itertools.product(*(range(0, side, TILE) for side in grey.shape)):
            tile = grey[top : top + TILE, left : left + TILE]
            yield _Canvas(tile, geometry.translation(left, top), math.ceil(tile.size / PIXELS_PER_CLOSE_UP))


def _packed(canvases: list[_Canvas], surround: int) -> tuple[np.ndarray, np.ndarray]:
    """All in one image, on shelves, so that one detection serves them; and each one's left, top, right and bottom."""
    width, boxes = max(TILE, *(each.grey.shape[1] for each in canvases)), np.empty((len(canvases), 4), int)
    left = top = bottom = 0
    for index in np.argsort([-len(each.grey) for each in canvases], kind="stable"):
        rows, columns = canvases[index].grey.shape
        left, top = (left, top) if left + columns <= width else (0, bottom)
        boxes[index] = left, top, left + columns, top + rows
        left, bottom = left + columns, max(bottom, top + rows)
    atlas = np.full([ATLAS_STEP * math.ceil(side / ATLAS_STEP) for side in (bottom, width)], surround, np.uint8)
    for canvas, (left, top, right, bottom) in zip(canvases, boxes.tolist(), strict=True):
        atlas[top:bottom, left:right] = canvas.grey
    return atlas, boxes


def _describe(canvases: list[_Canvas], surround: int, to_unit: np.ndarray, detector: Detector) -> np.ndarray:
    atlas, boxes = _packed(canvases, surround)
    return detector.run_stages(atlas, lambda found: _best_of(found, canvases, boxes, to_unit))


def _best_of(found: Stages, canvases: list[_Canvas], boxes: np.ndarray, to_unit: np.ndarray) -> np.ndarray:
    quotas = np.array([each.kept for each in canvases])
    (x, y), (left, top, right, bottom) = found.xy.T[..., None], boxes.T
    on = (x >= left) & (x < right) & (y >= top) & (y < bottom)
    view = on.argmax(axis=1)
    maps = np.array([to_unit @ each.to_picture for each in canvases])[view]
    places = np.einsum("nij,nj->ni", maps[:, :2, :2], found.xy - boxes[view, :2]) + maps[:, :2, 2]
    inside = on.any(axis=1) & (np.abs(places) <= -to_unit[:2, 2]).all(axis=1)
    # Strong and large blobs survive noise and distance, but every part of the picture needs its share.
    strength = np.abs(found.extrema.responses) * np.sqrt(found.sigma) * inside
    district = 25 * view + (np.floor(places * 2.5 + 2.5).clip(0, 4) @ (1, 5)).astype(int)
    order = np.lexsort((-strength / np.sqrt(np.bincount(district, strength)[district] + 1e-9), view))
    best = _first_of_each(order[inside[order]], view, 3 * quotas // 2)

    features, ranks = found.features(np.sort(best)), np.argsort(np.argsort(best))
    axes, descriptors, view = maps[best, :2, :2] @ features.axes()[ranks], features.descriptors[ranks], view[best]
    records = np.empty(len(best), FEATURE)
    records["place"], records["axes"] = np.rint(places[best] * POSITION_SCALE), axes
    records["code"], new = encode(descriptors), np.empty(len(best), bool)
    _choose_new(places[best], SAME_PLACE * np.abs(axes).max(axis=(1, 2), initial=0), descriptors, view, quotas, new)
    return records[new]


def _first_of_each(order: np.ndarray, view: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`order` runs view by view."""
    own = view[order]
    return order[np.arange(len(order)) - np.searchsorted(own, own) < counts[own]]


@jit
def _choose_new(
    places: np.ndarray,
    reach: np.ndarray,
    descriptors: np.ndarray,
    view: np.ndarray,
    quotas: np.ndarray,
    new: np.ndarray,
) -> None:
    """Uses up the quotas."""
    for i in range(len(places)):
        new[i] = quotas[view[i]] > 0
        for j in range(i if new[i] else 0):
            near = max(abs(places[i, 0] - places[j, 0]), abs(places[i, 1] - places[j, 1])) < reach[i]
            if near and new[j] and view[j] < view[i]:
                similarity = 0.0
                for k in range(descriptors.shape[1]):
                    similarity += descriptors[i, k] * descriptors[j, k]
                new[i] &= similarity <= SAME_LOOK
        quotas[view[i]] -= new[i]
