"""Printed things in space, and films of them through real lenses and shutters.

Their geometry is worked out here in other ways than the library's, so that it can serve as the truth.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

import arfeatures as ar
from arfeatures import images
from arfeatures.render import synthetic
from arfeatures.render.synthetic import SHARES
from benchmarks.scenes import WIDTH

MAX_SLANT = np.radians(70)  # what is seen more steeply is not scored

type Path = Callable[[float], ar.Pose]  # at a time in frames


class Part(NamedTuple):
    picture: np.ndarray
    points: np.ndarray  # of the SHARES, in the thing's frame
    nominal: np.ndarray  # the same, as `Track.project` takes them: for bent paper, as if it lay flat


class Thing(NamedTuple):
    source: object  # what `compile_targets` takes
    parts: list[Part]
    centre: tuple[float, float, float] = (0, 0, 0)

    def compiled(self, name: str = "thing") -> ar.TargetSet:
        return ar.compile_targets({name: self.source}, WIDTH, "cpu")

    def spun(self, pose: ar.Pose, degrees: float) -> ar.Pose:
        """With its centre at that pose, and turned about its y axis."""
        turn = cv2.Rodrigues(np.radians([0, degrees, 0]))[0]
        return pose @ ar.Pose(turn, -turn @ self.centre)


def _laid_out(picture: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    return (SHARES[..., 0] - 0.5) * width, (0.5 - SHARES[..., 1]) * width * picture.shape[0] / picture.shape[1]


def sheet(picture: np.ndarray, bend: float = 0.0, axis: float = 0.0, stretch: float = 1.0) -> Thing:
    """Rolled by `bend` radians over its width, about an axis at that angle. `stretch` is a factor on its height."""
    x, y = _laid_out(picture, WIDTH)
    along, curvature = x * np.cos(axis) + y * np.sin(axis), bend / WIDTH + 1e-9
    drawn_in, sunk = np.sin(along * curvature) / curvature - along, -2 * np.sin(along * curvature / 2) ** 2 / curvature
    points = np.dstack([x + drawn_in * np.cos(axis), (y + drawn_in * np.sin(axis)) * stretch, sunk])
    return Thing(picture, [Part(picture, points, np.dstack([x, y, 0 * x]))])


def can(label: np.ndarray, width: float, diameter: float) -> Thing:
    (x, y), radius = _laid_out(label, width), diameter / 2
    points = np.dstack([radius * np.sin(x / radius), y, radius * np.cos(x / radius) - radius])
    return Thing(ar.Cylinder(label, width, diameter), [Part(label, points, points)], (0, 0, -radius))


def cup(label: np.ndarray, width: float, top: float, bottom: float, opaque: tuple[float, float] = (0, 1)) -> Thing:
    """The cone rolls over the label. `opaque` is the part of the centre line between the diameters, from the top."""
    x, y = _laid_out(label, width)
    high, low = y[0, 0] * (1 - 2 * np.array(opaque))
    sine = (top - bottom) / 2 / (high - low)
    apex, axis = np.array([0, low - bottom / 2 / sine, 0]), np.array([0, np.sqrt(1 - sine**2), -sine])
    slant, angle = np.hypot(x, y - apex[1])[..., None], np.arctan2(x, y - apex[1])[..., None] / sine
    around = np.sin(angle) * (1, 0, 0) + np.cos(angle) * np.array([0, sine, axis[1]])
    points = apex + slant * (axis[1] * axis + sine * around)
    return Thing(ar.Cone(label, width, top, bottom), [Part(label, points, points)], (0, 0, -(top + bottom) / 4))


def box(size: tuple[float, float, float], **pictures: np.ndarray) -> Thing:
    s, t, half = SHARES[..., 0] - 0.5, 0.5 - SHARES[..., 1], np.full(SHARES.shape[:2], 0.5)
    faces = {"front": (s, t, half), "back": (-s, t, -half), "left": (-half, t, s), "right": (half, t, -s)}
    faces |= {"top": (s, half, -t), "bottom": (s, -half, t)}
    points = {name: np.dstack(faces[name]) * size for name in pictures}
    return Thing(ar.Box(size, **pictures), [Part(pictures[name], each, each) for name, each in points.items()])


def box_of(size: tuple[float, float, float], art: Callable[[images.Size], np.ndarray]) -> Thing:
    """With a picture on all six faces."""
    x, y, z = (round(side / max(size) * 500) for side in size)
    shapes = {"front": (x, y), "back": (x, y), "left": (z, y), "right": (z, y), "top": (x, z), "bottom": (x, z)}
    return box(size, **{name: art(shape) for name, shape in shapes.items()})


class Film(NamedTuple):
    thing: Thing
    path: Path
    camera: ar.Camera
    readout: float = 0.0  # frames, from the top row to the bottom one

    def frame(self, time: float, ground: np.ndarray | None = None) -> np.ndarray:
        frame = synthetic.desk(self.camera.size) if ground is None else ground
        for part in self.thing.parts:
            if self._slants(part.points[::8, ::8], time).min() < np.pi / 2:
                frame = synthetic.paste_mesh(frame, part.picture, self._pixels(part.points, time))
        return synthetic.expose(frame, np.random.default_rng(round(time)))

    def error(self, track: ar.Track, time: float) -> float:
        """Of `Track.project`, in pixels: the root mean square over what is in view."""
        offsets = []
        for part in self.thing.parts:
            points, nominal = part.points[::8, ::8], part.nominal[::8, ::8]
            true = self._pixels(points, time)
            shown = (self._slants(points, time) < MAX_SLANT) & ((true >= 0) & (true < self.camera.size)).all(axis=2)
            offsets.append(track.project(nominal[shown]) - true[shown])
        return float(np.sqrt(2 * (np.concatenate(offsets) ** 2).mean()))

    def _slants(self, points: np.ndarray, time: float) -> np.ndarray:
        seen = points @ self.path(time).rotation.T + self.path(time).translation
        normals = np.cross(*np.gradient(seen, axis=(1, 0)))
        return np.arccos(
            (normals * seen).sum(axis=2) / (np.linalg.norm(normals, axis=2) * np.linalg.norm(seen, axis=2) + 1e-12)
        )

    def _pixels(self, points: np.ndarray, time: float) -> np.ndarray:
        """Each point is seen when its row is read."""
        poses, camera = [self.path(time + self.readout * row) for row in (-0.5, 0, 0.5)], self.camera
        first, middle, last = (points.reshape(-1, 3) @ pose.rotation.T + pose.translation for pose in poses)
        row = np.zeros((len(middle), 1))
        for _ in range(4 if self.readout else 1):
            pixels = camera.project(middle + (last - first) * row + 2 * (last + first - 2 * middle) * row**2)
            row = (pixels[:, 1:] + 0.5) / camera.size[1] - 0.5
        return pixels.reshape(*points.shape[:2], 2)
