"""What the compositor can put on a target: pictures, videos and models, all as textured triangles."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from arfeatures import images, video
from arfeatures.errors import ArFeaturesError
from arfeatures.files import named_errors

MODEL_SUFFIXES = (".glb", ".gltf", ".obj")
SHEET_CELLS = 12  # along each side of a picture, so that a lens can bend it
SMOOTH_ANGLE = np.radians(30)  # between faces, beyond which an edge stays sharp
PLAIN_COLOUR = (0.8, 0.8, 0.8, 1.0)
WHITE = np.full((1, 1, 4), 255, np.uint8)


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: np.ndarray  # float32 (n, 12), three to a triangle: position, normal, texture coordinate, RGBA
    texture: np.ndarray  # BGRA, first row on top


def sheet(picture: np.ndarray) -> Mesh:
    """A picture over the square from -0.5 to 0.5."""
    cells = np.indices((SHEET_CELLS, SHEET_CELLS)).reshape(2, -1).T
    uv = (cells[:, None] + [[0, 0], [0, 1], [1, 1], [0, 0], [1, 1], [1, 0]]).reshape(-1, 2) / SHEET_CELLS
    vertices = np.ones((len(uv), 12), np.float32)
    vertices[:, :2], vertices[:, 2:5], vertices[:, 6:8] = (uv - 0.5) * (1, -1), 0, uv
    return Mesh(vertices, to_bgra(picture))


def to_bgra(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 3 and pixels.shape[2] == 4:
        return np.ascontiguousarray(pixels)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGRA if pixels.ndim == 2 else cv2.COLOR_BGR2BGRA)


class Model:
    """A glTF or OBJ model that stands on a target. Its largest side is `size` times the target's short side."""

    def __init__(self, path: str | os.PathLike, size: float = 0.6) -> None:
        try:
            import trimesh
        except ImportError:
            raise ArFeaturesError("models need trimesh: install arfeatures with its [models] extra") from None
        with named_errors(path):
            os.stat(path)
            try:
                parts = [
                    part
                    for part in trimesh.load_scene(Path(path), process=False).dump()
                    if isinstance(part, trimesh.Trimesh)
                ]
                self.meshes = [_mesh(part) for part in parts if len(part.faces)]
            except Exception as error:  # trimesh raises whatever its parsers meet
                raise ArFeaturesError(f"not a readable glTF or OBJ model ({error})") from error
            if not self.meshes:
                raise ArFeaturesError("the model has no triangles")
        points = np.concatenate([mesh.vertices[:, :3] for mesh in self.meshes])
        low, high = points.min(axis=0), points.max(axis=0)
        foot = (*(low + high)[:2] / 2, low[2])
        for mesh in self.meshes:
            mesh.vertices[:, :3] = (mesh.vertices[:, :3] - foot) * size / max((high - low).max(), 1e-12)


def _mesh(part: Any) -> Mesh:
    corners, visual = part.faces.ravel(), part.visual
    smooth, flat = part.vertex_normals[corners], np.repeat(part.face_normals, 3, axis=0)
    normals = np.where((smooth * flat).sum(axis=1, keepdims=True) > np.cos(SMOOTH_ANGLE), smooth, flat)
    vertices, texture = np.zeros((len(corners), 12), np.float32), WHITE
    # Models have y up, and up from a picture is z.
    vertices[:, :3], vertices[:, 3:6] = (v[:, [0, 2, 1]] * (1, -1, 1) for v in (part.vertices[corners], normals))
    vertices[:, 8:] = PLAIN_COLOUR
    if visual.kind == "texture":
        material = visual.material
        image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
        vertices[:, 8:] = material.main_color / 255
        if image is not None and visual.uv is not None:
            texture, vertices[:, 6:8] = to_bgra(images.load(image)), visual.uv[corners] * (1, -1) + (0, 1)
            factor = getattr(material, "baseColorFactor", None)
            vertices[:, 8:] = 1 if factor is None else factor / 255
    elif visual.kind:
        colours = visual.vertex_colors[corners] if visual.kind == "vertex" else np.repeat(visual.face_colors, 3, axis=0)
        vertices[:, 8:] = colours / 255
    return Mesh(vertices, texture)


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
        if not self._next and self._position >= self._shown_at + video.NOMINAL_INTERVAL - 1e-4:
            self._rewind()
        return self.frame

    def close(self) -> None:
        self._frames.close()

    def _rewind(self) -> None:
        self._frames = video.read_timed_frames(self._path)
        if (first := next(self._frames, None)) is None:
            raise ArFeaturesError(f"{self._path}: the video has no frames")
        self.frame, self._shown_at = first
        self._position, self._next = self._shown_at, next(self._frames, None)
