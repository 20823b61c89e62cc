"""Coloured triangles, as the readers of models give them."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

type Wrap = Literal["clamp", "repeat", "mirror"]

#: `uv` has its origin at the texture's top left. `colour` is linear light and opacity, and multiplies the texture.
VERTEX = np.dtype([("position", "f4", 3), ("normal", "f4", 3), ("uv", "f4", 2), ("colour", "f4", 4)])


@dataclass(frozen=True, eq=False)
class Material:
    """The terms are glTF's."""

    texture: np.ndarray = field(default_factory=lambda: np.full((1, 1, 4), 255, np.uint8))  # BGRA, first row on top
    alpha_mode: str = "BLEND"  # or OPAQUE, or MASK
    alpha_cutoff: float = 0.5
    double_sided: bool = True
    lit: bool = True
    wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")
    nearest: bool = False  # whether texels stay square when magnified


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: np.ndarray  # (triangles, 3) of VERTEX, counterclockwise from the front
    material: Material


def face_normals(vertices: np.ndarray) -> np.ndarray:
    """(triangles, 1, 3), twice each triangle's area long."""
    a, b, c = vertices["position"].swapaxes(0, 1)
    return np.cross(b - a, c - a)[:, None]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)
