"""Draws tracks on BGR arrays, in place, without OpenGL."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from arfeatures.displayable import Drawn
from arfeatures.errors import ArFeaturesError
from arfeatures.register.projection import to_pixels
from arfeatures.track.track import Track

type Colour = tuple[int, int, int]  # blue, green, red
type Box = tuple[int, int, int, int]  # left, top, right, bottom

GREEN, ORANGE = (90, 235, 70), (40, 150, 255)
AXES = ((60, 60, 255), (60, 220, 60), (255, 120, 40))  # x red, y green, z blue
SUBPIXEL_BITS = 4
MAX_COORDINATE = 30_000  # pixels; OpenCV draws in fixed point
SEGMENTS = 36  # in an edge, which a lens or the paper may bend
_CUBE = np.indices((2, 2, 2)).reshape(3, -1).T - (0.5, 0.5, 0)
_CUBE_EDGES = np.array([pair for pair in itertools.combinations(_CUBE, 2) if math.dist(*pair) == 1])
_RIM = np.concatenate(
    [np.linspace(*ends, SEGMENTS) for ends in itertools.pairwise([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])]
)


def draw(frame: np.ndarray, tracks: Iterable[Track]) -> np.ndarray:
    """Draw each track's outline, cube and name, and give the frame back. No name covers another.

    Parameters
    ----------
    frame
        A writable BGR or grey array, which is drawn on.
    tracks
        What was tracked in it.
    """
    tracks, plates = sorted(tracks, key=lambda track: track.id), list[Box]()
    for track in tracks:
        draw_outline(frame, track)
        draw_cube(frame, track)
    for track in tracks:
        plates.append(draw_text(frame, track.name, _label_place(track), plates))
    return _canvas(frame).view(Drawn)


def draw_outline(frame: np.ndarray, track: Track, colour: Colour = GREEN) -> None:
    """Outline each picture, where it faces the camera.

    Parameters
    ----------
    frame, track, colour
        The array to draw on, what to draw, and (blue, green, red) from 0 to 255.
    """
    for edge in _visible_edges(track):
        _polyline(frame, track, edge, colour)


def draw_axes(frame: np.ndarray, track: Track) -> None:
    """Draw the target's x, y and z axes in red, green and blue.

    Parameters
    ----------
    frame, track
        The array to draw on, and what to draw.
    """
    for axis, colour in zip(np.eye(3), AXES, strict=True):
        tip = axis * min(track.target.faces[0].width, track.target.faces[0].height) / 2
        _polyline(frame, track, track.to_camera(np.linspace(0 * tip, tip, SEGMENTS)), colour)


def draw_cube(frame: np.ndarray, track: Track, colour: Colour = ORANGE) -> None:
    """Draw the edges of a cube that stands on the centre of the target's first picture, while that faces the camera.

    Parameters
    ----------
    frame, track, colour
        The array to draw on, what to draw, and (blue, green, red) from 0 to 255.
    """
    ground = track.target.faces[0]
    side, axes = (
        0.4 * min(ground.width, ground.height, 2 * ground.radius or math.inf),
        track.placement[:, :3] @ ground.pose.rotation,
    )
    foot = track.to_camera(ground.pose.translation[None])[0]
    edges = foot + side * _CUBE_EDGES @ axes.T
    for edge in edges if axes[:, 2] @ foot < 0 else ():
        _polyline(frame, track, edge, colour)


def draw_name(frame: np.ndarray, track: Track) -> None:
    """Write the target's name, in a Latin font.

    Parameters
    ----------
    frame, track
        The array to draw on, and what to draw.
    """
    draw_text(frame, track.name, _label_place(track))


def _label_place(track: Track) -> np.ndarray:
    """One that moves smoothly: a flat picture's first corner, or the top left of the box around a solid."""
    edges = [] if track.target.is_flat else [to_pixels(track.model, edge) for edge in _visible_edges(track)]
    return np.concatenate(edges).min(axis=0) if edges else track.project(track.face.points(np.zeros((1, 2))))[0]


def draw_text(frame: np.ndarray, text: str, bottom_left: Iterable[float], taken: Sequence[Box] = ()) -> Box:
    """White on a dark plate, moved into the frame and off the `taken` plates if need be. Gives its own."""
    height, width = _canvas(frame).shape[:2]
    letters = _letters(text, max(13, height // 28))[:height, :width]
    (x, y), (rows, columns) = bottom_left, letters.shape
    left, wanted = int(np.clip(x, 0, width - columns)), int(np.clip(y - rows, 0, height - rows))
    others = [top for start, top, stop, _ in taken if start < left + columns and left < stop]
    tops = (wanted, *(top + step for top in others for step in (rows, -rows)))
    free = [top for top in tops if 0 <= top <= height - rows and all(abs(top - other) >= rows for other in others)]
    top = min(free, key=lambda top: abs(top - wanted), default=wanted)
    plate = np.atleast_3d(frame)[top : top + rows, left : left + columns, :3]
    plate[:] = np.maximum(plate // 4, letters[..., None])
    return left, top, left + columns, top + rows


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
