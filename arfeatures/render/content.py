"""What the compositor can put on a target: pictures, videos and models, all as textured triangles."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from arfeatures import images
from arfeatures.errors import ArFeaturesError
from arfeatures.io import gltf, obj
from arfeatures.io.files import named_errors
from arfeatures.io.frames import read_timed_frames
from arfeatures.io.meshes import VERTEX, Material, Mesh
from arfeatures.io.video import NOMINAL_INTERVAL
from arfeatures.render.surfaces import PLACES, TRIANGLES

MODEL_SUFFIXES = (".glb", ".gltf", ".obj")
_Y_UP_TO_Z_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.float32)  # for row vectors


def sheet(picture: np.ndarray) -> Mesh:
    """A picture, whose vertices get their positions from each face that it is drawn on."""
    vertices = np.zeros(TRIANGLES.shape, VERTEX)
    vertices["normal"], vertices["uv"], vertices["colour"] = (0, 0, 1), PLACES[TRIANGLES], 1
    return Mesh(vertices, Material(images.to_bgra(picture), double_sided=False, lit=False, wrap=("clamp", "clamp")))


class Model:
    """A glTF or OBJ model that stands on a target. Its largest side is `size` times the target's short side."""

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
    """A video that loops. It plays while it is asked for frames, and pauses while its target is away."""

    MAX_STEP = 0.25  # seconds; a longer gap is a pause

    def __init__(self, path: Path) -> None:
        self._path = path
        self._asked_at: float | None = None
        self._position: float
        self._next: tuple[np.ndarray, float] | None
        self._rewind()

    def frame_at(self, time: float) -> np.ndarray:
        step, self._asked_at = 0.0 if self._asked_at is None else time - self._asked_at, time
        self._position += step if 0 < step <= self.MAX_STEP else 0
        while self._next and self._next[1] <= self._position + 1e-4:
            (self.frame, self._shown_at), self._next = self._next, next(self._frames, None)
        if not self._next and self._position >= self._shown_at + NOMINAL_INTERVAL - 1e-4:
            self._rewind()
        return self.frame

    def close(self) -> None:
        self._frames.close()

    def _rewind(self) -> None:
        self._frames = read_timed_frames(self._path)
        if (first := next(self._frames, None)) is None:
            raise ArFeaturesError(f"{self._path}: the video has no frames")
        self.frame, self._shown_at = first
        self._position, self._next = self._shown_at, next(self._frames, None)
