"""What the compositor can put on a target: pictures, videos and models."""

import contextlib
import os
from pathlib import Path

import numpy as np

from arfeatures.errors import ArFeaturesError
from arfeatures.io import gltf, obj, pictures, video
from arfeatures.io.files import named_errors
from arfeatures.io.video import NOMINAL_INTERVAL, TimedFrames

MODEL_SUFFIXES = (".glb", ".gltf", ".obj")
_Y_UP_TO_Z_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.float32)  # for row vectors


class Model:
    """A lit model that stands on a target, with its y axis out of the picture.

    Parameters
    ----------
    path
        A .glb, .gltf or .obj file.
    size
        Its largest side, as a share of the picture's short side.
    """

    def __init__(self, path: str | os.PathLike, size: float = 0.6) -> None:
        with named_errors(path):
            os.stat(path)
            self.meshes = (obj if Path(path).suffix.lower() == ".obj" else gltf).read(Path(path))
            if not self.meshes:
                raise ArFeaturesError("the model has no triangles")
            points = np.concatenate([mesh.vertices["position"].reshape(-1, 3) for mesh in self.meshes])
            if not np.isfinite(points).all():
                raise ArFeaturesError("the model has positions that are not finite")
        low, high = points.min(axis=0), points.max(axis=0)
        foot, scale = (low + high) / 2, size / max((high - low).max(), 1e-12)
        foot[1] = low[1]
        for vertices in (mesh.vertices for mesh in self.meshes):
            vertices["position"] = (vertices["position"] - foot) @ _Y_UP_TO_Z_UP * scale
            vertices["normal"] = vertices["normal"] @ _Y_UP_TO_Z_UP


class Playback:
    """A video or an animation that loops. It pauses while its target is away, when no frames are asked for."""

    MAX_STEP = 0.25  # seconds; a longer gap is a pause

    def __init__(self, path: Path) -> None:
        self._path, self._interval = path, NOMINAL_INTERVAL
        self._asked_at: float | None = None
        self._position: float
        self._shown_at: float
        self._next: tuple[np.ndarray, float] | None
        self._rewind()

    def frame_at(self, time: float) -> np.ndarray:
        step, self._asked_at = 0.0 if self._asked_at is None else time - self._asked_at, time
        self._position += step if 0 < step <= self.MAX_STEP else 0
        while self._next and self._next[1] <= self._position + 1e-4:
            self._interval = self._next[1] - self._shown_at
            (self.frame, self._shown_at), self._next = self._next, next(self._frames, None)
        if not self._next and self._position >= self._shown_at + self._interval - 1e-4:
            self._rewind()
        return self.frame

    def close(self) -> None:
        self._frames.close()

    def _rewind(self) -> None:
        self._frames = _animation(self._path) if _is_picture(self._path) else video.decode(self._path, alpha=True)
        if (first := next(self._frames, None)) is None:
            raise ArFeaturesError(f"{self._path}: the video has no frames")
        self.frame, self._shown_at = first
        self._position, self._next = self._shown_at, next(self._frames, None)


def opened(content: object) -> Model | Playback | np.ndarray:
    if isinstance(content, Model):
        return content
    if isinstance(content, str | os.PathLike):
        if (path := Path(content)).suffix.lower() in MODEL_SUFFIXES:
            return Model(path)
        if not _is_picture(path):
            return Playback(path)
        with contextlib.closing(pictures.pages(path)) as pages:
            if (first := next(pages)).total > 1 and first.seconds:
                return Playback(path)
    return pictures.load(content)  # type: ignore[arg-type]


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in pictures.SUFFIXES


def _animation(path: Path) -> TimedFrames:
    time = 0.0
    for page in pictures.pages(path):
        yield page.pixels, time
        half = (page.seconds or NOMINAL_INTERVAL) / 2
        yield page.pixels, time + half  # so that the last one, too, lasts as long as it should
        time += 2 * half
