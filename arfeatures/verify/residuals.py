"""Compares a registered picture with the frame, cell by cell, and gives the cues from which cells are labelled.

Each cell is a patch on two levels: a coarse one that spans it, and a fine one at its middle. Ink, glare and moire add
to a picture's detail, so its slope in the frame stays 1. A cover or another print lacks it. Lines of text agree across
the line in any two pages, so the gradient along a patch's weakest direction has cues of its own. A cell that
differs is also sought nearby, on a coarser level: another edition of a cover moves its parts about, but has them all.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from arfeatures.native import helper, jit
from arfeatures.register.blur import on_level
from arfeatures.register.drawing import AREA, SIDE, Atlas
from arfeatures.register.estimate import Estimate
from arfeatures.register.frame import FramePyramid, Level
from arfeatures.register.levels import coarsest_level, sharpest_level
from arfeatures.register.lucas_kanade import DX, DY, FRAME, PICTURE, Scratch, align, make_scratch
from arfeatures.register.model import Model
from arfeatures.register.patches import Blur
from arfeatures.register.projection import POINT, place, project
from arfeatures.register.selection import fit_patch, within
from arfeatures.register.visibility import Visibility
from arfeatures.simd import LANES, full, load, total

CELLS = 160  # in view, at most
MIN_CELL = 6.0  # pixels a side
DOUBTFUL, MIN_DETAIL = (
    0.7,
    4.0,
)  # a cell that correlates less, and has that many grey levels of detail, is sought nearby

#: Second moments of the drawn picture and the frame: each one's own, and their product.
MOMENTS = np.dtype([("picture", "f4"), ("frame", "f4"), ("product", "f4")])
#: One patch, if it is `seen`: the moments of its values, and of its gradients along its `strong` and `weak` directions;
#: both means; and how many pixels it `slipped` to fit.
RESIDUAL = np.dtype(
    [(name, MOMENTS) for name in ("values", "strong", "weak")]
    + [(name, "f4") for name in ("seen", "picture_mean", "frame_mean", "slipped")]
)
_EVERY, _CORNERS = np.ones(AREA, np.float32), np.pad(np.ones((SIDE - 1,) * 2, np.float32), (0, 1)).ravel()


class Cells(NamedTuple):
    """Arrays of rows and columns. The faces in view lie one below the other, with an empty row between."""

    points: np.ndarray  # POINT records
    units: np.ndarray  # (rows, columns, 2): each one's width and height in its picture's units
    seen: np.ndarray  # bool
    cues: np.ndarray  # (rows, columns, n), and 0 where unseen


def compare(estimate: Estimate, frame: FramePyramid) -> Cells:
    model, seen = estimate.model, estimate.seen
    side, (points, units) = _side(seen), grid(seen)
    listed, sizes = points.ravel(), units.reshape(-1, 2)
    coarse = min(max(round(math.log2(side / SIDE)), sharpest_level(estimate)), coarsest_level(seen))
    fine = max(min(int(math.log2(side / SIDE) - 0.8), coarse), sharpest_level(estimate), 0)
    frame = frame.around(seen, SIDE * 2**coarse)
    residuals, outline = np.zeros((3, len(listed)), RESIDUAL), np.zeros((len(listed), 3), np.float32)

    def measure(index: int, wanted: np.ndarray, widely: bool, result: np.ndarray) -> None:
        _compare(
            model,
            frame.level(index),
            estimate.template.atlas,
            estimate.blur,
            listed,
            wanted,
            widely,
            result,
        )

    measure(coarse, sizes[:, 0] > 0, False, residuals[0])
    measure(fine, sizes[:, 0] > 0, False, residuals[1])
    values = residuals[0]["values"]
    doubtful = values["product"] < DOUBTFUL * np.sqrt(values["picture"] * values["frame"])
    measure(min(coarse + 1, coarsest_level(seen)), doubtful & (values["picture"] > MIN_DETAIL**2), True, residuals[2])
    _outline(model, frame.level(fine), listed, sizes, outline)
    project(model, listed)
    opacity = _opacity(estimate, listed, sizes)
    shown = (residuals["seen"].max(axis=0) > 0) & (opacity > 0)
    scales = np.full((len(listed), 3), (math.log2(side / SIDE) - coarse, coarse - fine, min(fine, 1)), np.float32)
    cues = np.column_stack([*_cues(residuals, outline), opacity, scales])
    return Cells(points, units, shown.reshape(points.shape), (cues * shown[:, None]).reshape(*points.shape, -1))


def _side(seen: Visibility) -> float:
    return max(math.sqrt(seen.area / CELLS), MIN_CELL)


def grid(seen: Visibility) -> tuple[np.ndarray, np.ndarray]:
    """The cells' points and sizes. Those that only fill the array up have no size."""
    windows, side, shapes = seen.windows, _side(seen), {}
    for face, (u0, v0, u1, v1, pixels, units) in enumerate(windows.tolist()):
        if pixels:
            per_unit = math.sqrt(pixels / units) / side
            shapes[face] = [min(max(round(span * per_unit), 1), CELLS // 3) for span in (v1 - v0, u1 - u0)]
    shape = sum(rows + 1 for rows, _ in shapes.values()) - 1, max(columns for _, columns in shapes.values())
    points, sizes, top = np.zeros(shape, POINT), np.zeros((*shape, 2)), 0
    for face, (rows, columns) in shapes.items():
        u0, v0, u1, v1, _, _ = windows[face].item()
        block, du, dv = (slice(top, top + rows), slice(columns)), (u1 - u0) / columns, (v1 - v0) / rows
        points["face"][block], sizes[block], top = face, (du, dv), top + rows + 1
        points["u"][block], points["v"][block] = (
            u0 + du * np.arange(0.5, columns),
            v0 + dv * np.arange(0.5, rows)[:, None],
        )
    return points, sizes


def _opacity(estimate: Estimate, points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    opacity = np.ones(len(points), np.float32)
    for face, mask in enumerate(estimate.template.masks):
        if mask is not None and (own := (points["face"] == face) & (sizes[:, 0] > 0)).any():
            half = estimate.model.surfaces["half"][face]
            counts = np.rint(2 * half / sizes[own][0]).astype(int).clip(1, mask.shape[::-1])
            columns, rows = ((np.column_stack([points["u"], points["v"]])[own] / half + 1) / 2 * counts).astype(int).T
            opacity[own] = cv2.resize(mask, counts, interpolation=cv2.INTER_AREA)[rows, columns] / 255
    return opacity


def _cues(residuals: np.ndarray, outline: np.ndarray) -> list[np.ndarray]:
    """Columns of values near 0 to 1. The picture's moments are first brought to the frame's light."""
    table = residuals.view(np.float32).reshape(*residuals.shape, -1)
    picture, frame, product = (table[..., k:9:3] for k in range(3))  # of the values and both gradients
    correlation = product / np.sqrt((picture + 1) * (frame + 0.25))
    weights = np.maximum(correlation[0, :, 0], 0) ** 8 + 1e-6 * residuals["seen"][0] + 1e-12
    weights /= weights.sum()
    gain = np.exp(weights @ np.log((frame[0, :, 0] + 0.25) / (picture[0, :, 0] + 1)) / 2)
    brightness, offset = residuals["frame_mean"][0], residuals["frame_mean"][0] - gain * residuals["picture_mean"][0]
    expected, found = np.log1p(gain * gain * picture) / 4, np.log1p(frame) / 4
    slope = (gain * product / (gain * gain * picture + 1)).clip(-1, 2)
    levels = np.dstack(
        [
            correlation,
            -np.log(1.01 - correlation) / 3,
            slope,
            expected - 1,
            found - expected,
            residuals["slipped"],
            residuals["seen"],
        ]
    )
    lighting = [
        brightness / 128 - 1,
        residuals["picture_mean"][0] / 128 - 1,
        np.tanh((offset - weights @ offset) / (80 * gain)),
    ]
    nearby = (levels[2] * residuals["seen"][2, :, None])[:, [0, 2, 3, 5, 9, 12, 15, 16]]
    return [
        *levels[:2],
        nearby,
        *lighting,
        np.full_like(offset, np.log(gain) / 2),
        outline[:, 0],
        np.log1p(outline[:, 1:] / (gain + 0.1)) / 3,
    ]


@jit
def _compare(
    model: Model,
    level: Level,
    atlas: Atlas,
    blur: Blur,
    points: np.ndarray,
    wanted: np.ndarray,
    widely: bool,
    residuals: np.ndarray,
) -> None:
    blur, scratch = on_level(blur, level.step), make_scratch()
    point, jacobian = np.empty(1, POINT)[0], np.empty((2, 8 + model.optics + len(model.bend) + len(model.skew)))
    for i in range(len(points)):
        point["face"], point["u"], point["v"] = points[i]["face"], points[i]["u"], points[i]["v"]
        if wanted[i] and fit_patch(model, level, point, jacobian):
            found, residual = align(level, atlas, point, blur, widely, scratch), residuals[i]
            x, y = level.left + found.x * level.step, level.top + found.y * level.step
            if not (0 <= found.left <= level.pixels.shape[1] - SIDE and 0 <= found.top <= level.pixels.shape[0] - SIDE):
                continue
            residual["seen"], residual["slipped"] = (
                1,
                math.log1p(math.hypot(x - point["x"], y - point["y"]) / level.step),
            )
            residual["picture_mean"], residual["frame_mean"] = scratch.means[PICTURE], scratch.means[FRAME]
            _moments(scratch, residual)


@helper
def _moments(scratch: Scratch, residual: np.void) -> None:
    terms, xx, xy, yy = scratch.terms, full(0.0), full(0.0), full(0.0)
    for k in range(0, AREA, LANES):
        dx, dy = load(terms, DX * AREA + k), load(terms, DY * AREA + k)
        xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
    angle = math.atan2(2 * total(xy), total(xx - yy)) / 2
    cosine, sine = math.cos(angle) / (2 * SIDE - 2), math.sin(angle) / (2 * SIDE - 2)
    _set(residual["values"], terms, (1 / SIDE, 0.0, 0.0, 0.0), _EVERY)
    _set(residual["strong"], terms, (-cosine - sine, cosine - sine, sine - cosine, cosine + sine), _CORNERS)
    _set(residual["weak"], terms, (sine - cosine, -cosine - sine, cosine + sine, cosine - sine), _CORNERS)


@helper
def _set(moments: np.void, terms: np.ndarray, weights: tuple[float, ...], where: np.ndarray) -> None:
    """Those of a weighted sum of each 2x2 pixels, in the picture and in the frame."""
    pictures = frames = products = full(0.0)
    for k in range(0, AREA, LANES):
        picture = frame = full(0.0)
        for n, offset in enumerate((0, 1, SIDE, SIDE + 1)):
            picture = picture + weights[n] * load(terms, PICTURE * AREA + k + offset)
            frame = frame + weights[n] * load(terms, FRAME * AREA + k + offset)
        picture, frame = picture * load(where, k), frame * load(where, k)
        pictures, frames, products = pictures + picture * picture, frames + frame * frame, products + picture * frame
    moments["picture"], moments["frame"], moments["product"] = total(pictures), total(frames), total(products)


@jit
def _outline(model: Model, level: Level, points: np.ndarray, sizes: np.ndarray, result: np.ndarray) -> None:
    """For each cell: whether it lies on the outline, the mean step in grey across that, and the one just beside it.

    A cover hides the outline where it crosses it. Another print ends there.
    """
    probes, greys = np.empty(2, POINT), np.empty(4)
    edge, inner = probes[0], probes[1]
    for i in range(len(points)):
        half, cell, count = model.surfaces[points[i]["face"]]["half"], (points[i]["u"], points[i]["v"]), 0
        for sample in range(2 * SIDE if sizes[i, 0] else 0):
            axis, along = sample % 2, (sample // 2 + 0.5) / SIDE - 0.5
            if half[axis] - abs(cell[axis]) > 0.6 * sizes[i, axis]:
                continue
            for probe, across in ((edge, math.copysign(half[axis], cell[axis])), (inner, cell[axis])):
                beside = cell[1 - axis] + along * sizes[i, 1 - axis]
                probe["face"], probe["u"], probe["v"] = (
                    points[i]["face"],
                    beside if axis else across,
                    across if axis else beside,
                )
                place(model, probe)
            if within(level, edge, 5.0):
                dx, dy = inner["x"] - edge["x"], inner["y"] - edge["y"]
                x, y, length = (
                    (edge["x"] - level.left) / level.step + 0.5,
                    (edge["y"] - level.top) / level.step + 0.5,
                    math.hypot(dx, dy) + 1e-9,
                )
                for k in range(4):
                    inwards = 3 * (k - 1.5) / length
                    greys[k] = level.pixels[int(y + inwards * dy), int(x + inwards * dx), 0]
                result[i, 1] += abs(greys[2] - greys[1])
                result[i, 2] += (abs(greys[3] - greys[2]) + abs(greys[1] - greys[0])) / 2
                count += 1
        if count:
            result[i, 0], result[i, 1], result[i, 2] = 1, result[i, 1] / count, result[i, 2] / count
