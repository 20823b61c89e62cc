"""Draws tracks on BGR arrays, in place, without OpenGL."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from arfeatures.errors import ArFeaturesError
from arfeatures.register.projection import to_pixels
from arfeatures.track.track import Track

Colour = tuple[int, int, int]  # blue, green, red

GREEN, ORANGE = (90, 235, 70), (40, 150, 255)
AXES = ((60, 60, 255), (60, 220, 60), (255, 120, 40))  # x red, y green, z blue
SUBPIXEL_BITS = 4
MAX_COORDINATE = 30_000  # pixels; OpenCV draws in fixed point
SEGMENTS = 36  # in an edge, which a lens or the paper may bend
_SQUARE = np.array([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]]) / 2
_RIM = np.concatenate(
    [np.linspace(*ends, SEGMENTS) for ends in itertools.pairwise([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])]
)


def draw(frame: np.ndarray, tracks: Iterable[Track]) -> np.ndarray:
    """Each track's outline, cube and name. Gives `frame` back."""
    for track in sorted(tracks, key=lambda track: -track.pose.translation[2]):
        draw_outline(frame, track)
        draw_cube(frame, track)
        draw_name(frame, track)
    return frame


def draw_outline(frame: np.ndarray, track: Track, colour: Colour = GREEN) -> None:
    """Of each picture, where it faces the camera."""
    for edge in _visible_edges(track):
        _polyline(frame, track, edge, colour)


def draw_axes(frame: np.ndarray, track: Track) -> None:
    for axis, colour in zip(np.eye(3), AXES, strict=True):
        tip = axis * min(track.target.faces[0].width, track.target.faces[0].height) / 2
        _polyline(frame, track, track.to_camera(np.linspace(0 * tip, tip, SEGMENTS)), colour)


def draw_cube(frame: np.ndarray, track: Track, colour: Colour = ORANGE) -> None:
    """A shaded cube that stands on the centre of the target's first picture, while that faces the camera."""
    ground = track.target.faces[0]
    side, axes = 0.4 * min(ground.width, ground.height), track.placement[:, :3] @ ground.pose.rotation
    foot = track.to_camera(ground.pose.translation[None])[0]
    for normal in (*np.eye(3), *-np.eye(3)) if axes[:, 2] @ foot < 0 else ():
        face = side * (_SQUARE @ np.array([np.roll(normal, 1), np.roll(normal, 2), normal]) + normal / 2 + (0, 0, 0.5))
        seen, turned = foot + face @ axes.T, track.pose.rotation @ ground.pose.rotation @ normal
        if seen[:, 2].min() > 0 and turned @ seen.mean(axis=0) < 0:
            light = 0.6 + 0.4 * turned @ (-0.45, -0.6, -0.66)
            outline = _fixed(to_pixels(track.model, seen))
            cv2.fillConvexPoly(
                _canvas(frame), outline, _paint(frame, light * np.array(colour)), cv2.LINE_AA, SUBPIXEL_BITS
            )


def draw_name(frame: np.ndarray, track: Track) -> None:
    edges = [] if track.target.is_flat else [to_pixels(track.model, edge) for edge in _visible_edges(track)]
    outline = np.concatenate(edges) if edges else track.corners
    draw_text(frame, track.name, outline[outline[:, 1].argmin()])


def draw_text(frame: np.ndarray, text: str, bottom_left: Iterable[float]) -> None:
    """White on a dark plate, moved into the frame if need be."""
    height, width = _canvas(frame).shape[:2]
    letters = _letters(text, max(13, height // 28))[:height, :width]
    x, y = bottom_left
    left, top = int(np.clip(x, 0, width - letters.shape[1])), int(np.clip(y - len(letters), 0, height - len(letters)))
    plate = np.atleast_3d(frame)[top : top + len(letters), left : left + letters.shape[1], :3]
    plate[:] = np.maximum(plate // 4, letters[..., None])


@functools.lru_cache(64)
def _letters(text: str, size: int) -> np.ndarray:
    font, line = ImageFont.load_default(size), " ".join(text.split())
    image = Image.new("L", (int(font.getlength(line)) + size // 2, size * 4 // 3))
    ImageDraw.Draw(image).text((size // 4, 0), line, 255, font)
    return np.asarray(image)


def _visible_edges(track: Track) -> Iterator[np.ndarray]:
    """Runs of points in the camera's frame."""
    for face in track.target.faces:
        at, right, down = (track.to_camera(face.points(_RIM + nudge)) for nudge in ((0, 0), (1e-4, 0), (0, 1e-4)))
        facing = (at[:, 2] > 0) & (np.einsum("ij,ij->i", np.cross(right - at, down - at), at) > 0)
        for run in np.split(np.arange(len(at)), np.flatnonzero(np.diff(facing)) + 1):
            if facing[run[0]]:
                yield at[run]


def _polyline(frame: np.ndarray, track: Track, seen: np.ndarray, colour: Colour) -> None:
    if len(seen := seen[seen[:, 2] > 0]):
        pixels, thickness = _fixed(to_pixels(track.model, seen)), max(2, len(frame) // 300)
        cv2.polylines(_canvas(frame), [pixels], False, _paint(frame, colour), thickness, cv2.LINE_AA, SUBPIXEL_BITS)


def _fixed(pixels: np.ndarray) -> np.ndarray:
    return np.rint(pixels.clip(-MAX_COORDINATE, MAX_COORDINATE) * 2**SUBPIXEL_BITS).astype(np.int32)


def _paint(frame: np.ndarray, colour: Iterable[float]) -> tuple[float, ...]:
    return (*map(float, colour), 255.0) if frame.ndim == 3 else (float(max(colour)),)


def _canvas(frame: np.ndarray) -> np.ndarray:
    if not (
        isinstance(frame, np.ndarray) and frame.dtype == np.uint8 and frame.flags.writeable and frame.flags.c_contiguous
    ):
        raise ArFeaturesError("drawing needs a writable, contiguous uint8 array: pass frame.copy()")
    return frame
