"""Content as OpenGL holds it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import moderngl
import numpy as np

from arfeatures import images
from arfeatures.io.meshes import Material, Mesh

MAX_TEXTURE_SIDE = 4096  # pixels; larger content is reduced
SORTED_TRIANGLES = 100_000  # at most, of one translucent mesh; a larger one is drawn in its own order


class _Part(NamedTuple):
    mesh: Mesh
    centres: np.ndarray  # of its triangles
    buffer: moderngl.Buffer
    triangles: moderngl.VertexArray


class Prop:
    """One piece of content, uploaded. A `solid` one is a model, and any other a picture stretched over the target."""

    def __init__(self, ctx: moderngl.Context, program: Any, meshes: Sequence[Mesh], solid: bool) -> None:
        self.solid, self._program, self._shown = solid, program, None
        self._parts: list[_Part] = []
        self._textures: dict[Material, moderngl.Texture] = {}
        limit = min(MAX_TEXTURE_SIDE, ctx.info["GL_MAX_TEXTURE_SIZE"])
        for mesh in meshes:
            buffer, material = ctx.buffer(mesh.vertices.tobytes()), mesh.material
            triangles = ctx.vertex_array(program, [(buffer, "3f 3f 2f 4f", "position", "normal", "uv", "colour")])
            self._parts.append(_Part(mesh, mesh.vertices["position"].mean(axis=1), buffer, triangles))
            if material not in self._textures:
                size = images.size_of(material.texture)
                texture = self._textures[material] = ctx.texture(images.scaled_size(size, min(1, limit / max(size))), 4)
                texture.repeat_x, texture.repeat_y = (wrap == "repeat" for wrap in material.wrap)
                self._write(material, material.texture)

    def show(self, frame: Any) -> None:
        """Replace a picture with a video's frame."""
        if frame is not self._shown:
            self._write(self._parts[0].mesh.material, images.to_bgra(frame))
            self._shown = frame

    def lay_on(self, triangles: np.ndarray) -> None:
        """Give a picture's vertices their positions."""
        (part,) = self._parts
        part.mesh.vertices["position"] = triangles
        part.buffer.write(part.mesh.vertices)

    def draw(self, framebuffer: moderngl.Framebuffer, placement: np.ndarray) -> None:
        """Opaque parts first, then translucent ones from the back. `placement` (3, 4) leads to the camera's frame."""
        translucent = [part for part in self._parts if part.mesh.material.alpha_mode == "BLEND"]
        for part in self._parts:
            if part.mesh.material.alpha_mode != "BLEND":
                self._draw(part)
        _write_depth(framebuffer, False)
        for part in sorted(translucent, key=lambda part: -(part.centres @ placement[2, :3]).mean()):
            if self.solid and len(part.centres) <= SORTED_TRIANGLES:
                part.buffer.write(part.mesh.vertices[np.argsort(part.centres @ -placement[2, :3])].tobytes())
            self._draw(part)
        _write_depth(framebuffer, True)

    def release(self) -> None:
        for part in self._parts:
            part.triangles.release()
            part.buffer.release()
        for texture in self._textures.values():
            texture.release()

    def _draw(self, part: _Part) -> None:
        material, program = part.mesh.material, self._program
        program["lit"], program["double_sided"] = material.lit, material.double_sided
        program["blended"] = material.alpha_mode == "BLEND"
        program["cutoff"] = {"MASK": material.alpha_cutoff, "BLEND": 1e-6}.get(material.alpha_mode, 0.0)
        program["mirrored"] = tuple(wrap == "mirror" for wrap in material.wrap)
        self._textures[material].use(0)
        part.triangles.render()

    def _write(self, material: Material, pixels: np.ndarray) -> None:
        if material.alpha_mode == "OPAQUE":
            pixels = images.to_bgra(images.to_bgr(pixels))
        texture = self._textures[material]
        premultiplied = cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA)  # so that hidden colours do not fringe
        texture.write(images.resize(premultiplied, texture.size))
        texture.build_mipmaps()
        texture.filter = moderngl.LINEAR_MIPMAP_LINEAR, moderngl.NEAREST if material.nearest else moderngl.LINEAR


def _write_depth(framebuffer: Any, on: bool) -> None:
    framebuffer.depth_mask = on
