"""Models and textures as OpenGL holds them."""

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
    """A model, uploaded."""

    def __init__(self, ctx: moderngl.Context, program: Any, meshes: Sequence[Mesh]) -> None:
        self._program = program
        self._parts: list[_Part] = []
        self._textures = {material: new_texture(ctx, material) for material in {mesh.material for mesh in meshes}}
        for mesh in meshes:
            buffer = ctx.buffer(mesh.vertices.tobytes())
            triangles = ctx.vertex_array(program, [(buffer, "3f 3f 2f 4f", "position", "normal", "uv", "colour")])
            self._parts.append(_Part(mesh, mesh.vertices["position"].mean(axis=1), buffer, triangles))

    def draw(self, framebuffer: moderngl.Framebuffer, placement: np.ndarray) -> None:
        """Opaque parts first, then translucent ones from the back. `placement` (3, 4) leads to the camera's frame."""
        translucent = [part for part in self._parts if part.mesh.material.alpha_mode == "BLEND"]
        for part in self._parts:
            if part.mesh.material.alpha_mode != "BLEND":
                self._draw(part)
        write_depth(framebuffer, False)
        for part in sorted(translucent, key=lambda part: -(part.centres @ placement[2, :3]).mean()):
            if len(part.centres) <= SORTED_TRIANGLES:
                part.buffer.write(part.mesh.vertices[np.argsort(part.centres @ -placement[2, :3])].tobytes())
            self._draw(part)
        write_depth(framebuffer, True)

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


def new_texture(ctx: moderngl.Context, material: Material) -> moderngl.Texture:
    pixels, limit = material.texture, min(MAX_TEXTURE_SIDE, ctx.info["GL_MAX_TEXTURE_SIZE"])
    texture = ctx.texture(images.scaled_size(images.size_of(pixels), min(1, limit / max(pixels.shape[:2]))), 4)
    texture.repeat_x, texture.repeat_y = (wrap == "repeat" for wrap in material.wrap)
    write_texture(texture, images.to_bgra(images.to_bgr(pixels)) if material.alpha_mode == "OPAQUE" else pixels)
    texture.filter = moderngl.LINEAR_MIPMAP_LINEAR, moderngl.NEAREST if material.nearest else moderngl.LINEAR
    return texture


def write_texture(texture: moderngl.Texture, bgra: np.ndarray) -> None:
    premultiplied = cv2.cvtColor(bgra, cv2.COLOR_RGBA2mRGBA)  # so that hidden colours do not fringe
    texture.write(images.resize(premultiplied, texture.size))
    texture.build_mipmaps()


def write_depth(framebuffer: Any, on: bool) -> None:
    framebuffer.depth_mask = on
