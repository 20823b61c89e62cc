"""Finds what is in front of a target. The verifier says where there is something, and colour gives its outline."""

import functools
from collections.abc import Iterable

import cv2
import numpy as np

from arfeatures.detect.backend import Frame
from arfeatures.detect.detector import Detector, FrameLike, size_of
from arfeatures.register.frame import FramePyramid
from arfeatures.register.projection import NOWHERE
from arfeatures.register.schedule import hypothesis
from arfeatures.register.template import Templates
from arfeatures.render.appearance import Appearance, appearances
from arfeatures.track.texture_frame import TextureFrame
from arfeatures.track.track import Track
from arfeatures.verify.verdict import COVERED, MATCHING, UNRESOLVED, examine

MIN_DIFFERENCE = 0.055  # of white, under full light
NOISE_MULTIPLE = 3.5  # times the typical difference of the visible part
EDGE_SLACK = 0.15  # of the local range of the picture, which a slight blur can shift

_templates = Templates()


def occlusion_mask(frame: FrameLike, tracks: Iterable[Track], detector: Detector | None = None) -> np.ndarray:
    """Where something covers a tracked picture. Shadows, glare and moire do not count.

    Parameters
    ----------
    frame, tracks
        A frame, and what was tracked in it.
    detector
        For a texture: a `Detector` of its context. Only the box around each target is read back.

    Returns
    -------
    A uint8 mask of the frame's (height, width): 255 where covered. It ends at the target's edge.
    """
    detector = detector or Detector("cpu")
    frame = detector.read(frame)
    mask = np.zeros(size_of(frame)[::-1], np.uint8)
    for track in tracks:
        for appearance, covered in covers(frame, track, detector):
            paint(mask, covered, appearance.positions)
    return mask


def covers(frame: Frame, track: Track, detector: Detector) -> list[tuple[Appearance, np.ndarray]]:
    """Each face in view, and which of its pixels are covered."""
    if not (faces := appearances(frame, track, detector)):
        return []
    estimate = hypothesis(_templates.of(track.target), track.model, 1e-9 * np.eye(track.model.dof), track.blur)
    source = frame if isinstance(frame, np.ndarray) else TextureFrame(frame, detector, False)
    cells, _, labels, _ = examine(estimate, FramePyramid(source))
    found = []
    for each in faces:
        own, half = (cells.points["face"] == each.number) & cells.seen, track.target.faces[each.number].half
        centres, sizes = np.column_stack([cells.points["u"][own], cells.points["v"][own]]), cells.units[own]
        boxes = ((centres + np.multiply.outer((-0.5, 0.5), sizes)) / half + 1) / 2 * each.in_view.shape[::-1]
        painted = np.full(each.in_view.shape, UNRESOLVED, np.int8)
        for (left, top), (right, bottom), label in zip(*np.rint(boxes).astype(int).tolist(), labels[own], strict=True):
            painted[top:bottom, left:right] = label
        found.append((each, _covered(each, painted, round(np.ptp(boxes, axis=0).max(initial=1)))))
    return found


def _covered(appearance: Appearance, labels: np.ndarray, cell: int) -> np.ndarray:
    """The blots of another colour that reach a covered cell, and do not go far into those that match."""
    if not (seeds := (labels >= COVERED) & (labels != UNRESOLVED)).any():
        return seeds
    lit, tones, typical = appearance.evenly_lit()
    slack = EDGE_SLACK * cv2.morphologyEx(lit.mean(axis=2), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    limit = max(MIN_DIFFERENCE * tones.sum(axis=1).mean(), NOISE_MULTIPLE * typical) + slack
    differs = np.pad((np.abs(lit - appearance.seen).max(axis=2) > limit)[2:-2, 2:-2], 2, "edge")
    disc = functools.partial(cv2.getStructuringElement, cv2.MORPH_ELLIPSE)
    doubted = cv2.dilate((labels != MATCHING).astype(np.uint8), disc((2 * cell + 1,) * 2))
    blots = cv2.morphologyEx(doubted & differs & appearance.in_view, cv2.MORPH_OPEN, disc((3, 3)))
    count, numbers = cv2.connectedComponents(cv2.morphologyEx(blots, cv2.MORPH_CLOSE, disc((9, 9))))
    reached = np.bincount(numbers[seeds], minlength=count) >= cell * cell / 2
    return reached.take(np.asarray(numbers, int)) & (numbers > 0) & appearance.in_view


def paint(mask: np.ndarray, covered: np.ndarray, positions: np.ndarray) -> None:
    """Outlines are carried to the frame, and widened a little so that an overlay's rim is hidden too."""
    contours = cv2.findContours(covered.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    outlines = [positions[rows, columns] for columns, rows in (contour[:, 0].T for contour in contours)]
    fixed = [
        np.rint(16 * outline[outline[:, 0] > NOWHERE / 2].clip(-30_000, 30_000)).astype(np.int32)
        for outline in outlines
    ]
    if fixed := [outline for outline in fixed if len(outline)]:
        spacing = np.median(np.abs(np.diff(np.concatenate(fixed), axis=0, append=0)).max(axis=1)) / 16
        cv2.fillPoly(mask, fixed, 255, cv2.LINE_AA, 4)
        cv2.polylines(mask, fixed, True, 255, int(np.clip(round(1.5 * spacing), 1, 50)), cv2.LINE_AA, 4)
