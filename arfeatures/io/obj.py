"""Reads Wavefront OBJ models, with trimesh."""

from pathlib import Path
from typing import Any

import numpy as np

from arfeatures import images
from arfeatures.errors import ArFeaturesError
from arfeatures.io import pictures
from arfeatures.io.meshes import VERTEX, Material, Mesh, face_normals, unit

SMOOTH_ANGLE = np.radians(30)  # between faces, beyond which an edge stays sharp
PLAIN_COLOUR = (204, 204, 204, 255)


def read(path: Path) -> list[Mesh]:
    try:
        import trimesh
    except ImportError:
        raise ArFeaturesError("OBJ models need trimesh: install arfeatures with its [models] extra") from None
    try:
        parts = trimesh.load_scene(path, process=False).geometry.values()
        return [_mesh(part) for part in parts if isinstance(part, trimesh.Trimesh) and len(part.faces)]
    except Exception as error:  # trimesh raises whatever its parser meets
        raise ArFeaturesError(f"not a readable OBJ model ({error})") from error


def _mesh(part: Any) -> Mesh:
    faces, visual, colours = part.faces, part.visual, np.array(PLAIN_COLOUR)
    vertices, material = np.zeros(faces.shape, VERTEX), Material(alpha_mode="OPAQUE")
    vertices["position"] = part.vertices[faces]
    flat, sums = face_normals(vertices), np.zeros((len(part.vertices), 3))
    np.add.at(sums, faces, flat)
    smooth, flat = unit(sums)[faces], unit(flat)
    vertices["normal"] = np.where((smooth * flat).sum(axis=2, keepdims=True) > np.cos(SMOOTH_ANGLE), smooth, flat)
    if visual.kind == "texture" and visual.material.image is not None and visual.uv is not None:
        material = Material(images.to_bgra(pictures.load(visual.material.image)), "MASK")
        vertices["uv"], colours = visual.uv[faces] * (1, -1) + (0, 1), np.full(4, 255)
    elif visual.kind == "texture":
        colours = visual.material.main_color
    elif visual.kind == "vertex":
        colours = visual.vertex_colors[faces]
    vertices["colour"][..., :3], vertices["colour"][..., 3] = images.to_linear(colours[..., :3]), 1
    return Mesh(vertices, material)
