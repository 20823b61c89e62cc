"""The compositor's OpenGL objects and draw calls."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import moderngl
import numpy as np

from arfeatures import images
from arfeatures.catalogue.face import Face
from arfeatures.detect.backend import Frame
from arfeatures.detect.detector import size_of
from arfeatures.geometry.lens import LENS
from arfeatures.gl.context import is_hardware
from arfeatures.gl.direct import is_srgb
from arfeatures.gl.programs import source
from arfeatures.gl.surface import LruCache, Surface, Uploader, check_size
from arfeatures.images import Size
from arfeatures.io.meshes import VERTEX, Material, Mesh
from arfeatures.register.model import SKEW_SIZE
from arfeatures.render.content import Model
from arfeatures.render.inserts import Insert, Look
from arfeatures.render.layers import Layer
from arfeatures.render.props import Prop, write_depth
from arfeatures.render.surfaces import hull_triangles
from arfeatures.track.track import Track

SAMPLES = 4  # per pixel on a hardware GPU; in software they would cost several times the frame
KEPT_HULLS = 64
DEPTH_RANGE = 50.0  # factor nearer and farther than the targets that is drawn


class Placed(NamedTuple):
    track: Track
    face: Face
    layer: Layer
    content: Prop | Insert
    look: Look


class _Canvas:
    def __init__(self, ctx: moderngl.Context, size: Size, samples: int) -> None:
        self.result = Surface(ctx, size, dtype="f1")
        self._buffers = [ctx.depth_renderbuffer(size, samples=samples)]
        self._buffers += [ctx.renderbuffer(size, samples=samples)] if samples else []
        self.framebuffer = ctx.framebuffer(self._buffers[1] if samples else self.result.texture, self._buffers[0])

    def release(self) -> None:
        owned: Any
        for owned in (self.framebuffer, *self._buffers, self.result):
            owned.release()


class Stage:
    """Everything here runs with the context current. The result has the rows in the order of the host's textures."""

    def __init__(self, ctx: moderngl.Context, bottom_up: bool) -> None:
        self._ctx: Any = ctx
        self._bottom_up = bottom_up
        self._samples = min(SAMPLES, ctx.max_samples) if is_hardware(ctx.info["GL_RENDERER"]) else 0
        self._copy: Any = ctx.program(vertex_shader=source("cover_viewport"), fragment_shader=source("copy"))
        self._models: Any
        self._inserts: Any
        self._models, self._inserts = (
            ctx.program(
                vertex_shader=source("content_vertex", bottom_up=bottom_up, model=kind == "model"),
                fragment_shader=source(f"{kind}_fragment", bottom_up=bottom_up),
            )
            for kind in ("model", "insert")
        )
        self._inserts["shade"] = 2
        self._cover = ctx.vertex_array(self._copy, [])
        self._canvases: LruCache[_Canvas] = LruCache(1)
        self._uploads: LruCache[moderngl.Texture] = LruCache(3)
        self._uploader = Uploader(ctx)
        self._shades: LruCache[Surface] = LruCache(KEPT_HULLS)
        self._hulls: LruCache[Prop] = LruCache(KEPT_HULLS)

    def upload(self, layer: Layer, content: Model | np.ndarray) -> Prop | Insert:
        """The caller releases it."""
        if isinstance(content, Model):
            return Prop(self._ctx, self._models, content.meshes)
        return Insert(self._ctx, self._inserts, layer, content)

    def draw(self, frame: Frame, tracks: Sequence[Track], placed: Sequence[Placed], mask: Frame | None) -> None:
        ctx, size = self._ctx, size_of(frame)
        canvas = self._canvases.get(size, lambda: _Canvas(ctx, size, self._samples))
        self.result, uploaded = canvas.result, isinstance(frame, np.ndarray)
        srgb = not isinstance(frame, np.ndarray) and is_srgb(frame)
        ctx.enable_only(moderngl.NOTHING)
        canvas.framebuffer.use()
        canvas.framebuffer.clear()
        self._fill(self._texture(frame), (0, 0, *size), flip=uploaded and self._bottom_up, swap=uploaded, srgb=srgb)
        if placed:
            self._draw_props(canvas.framebuffer, tracks, placed, mask)
        if self._samples:
            ctx.copy_framebuffer(self.result.framebuffer, canvas.framebuffer)

    def read(self) -> np.ndarray:
        pixels = cv2.cvtColor(self.result.read(), cv2.COLOR_RGBA2BGR)
        return cv2.flip(pixels, 0) if self._bottom_up else pixels

    def show(self, framebuffer: moderngl.Framebuffer) -> None:
        self._ctx.enable_only(moderngl.NOTHING)
        framebuffer.use()
        self._fill(self.result.texture, framebuffer.viewport, flip=not self._bottom_up, swap=False)

    def release(self) -> None:
        owned: Any
        for owned in (
            self._shades,
            self._hulls,
            self._canvases,
            self._uploads,
            self._uploader,
            self._cover,
            self._copy,
            self._models,
            self._inserts,
        ):
            owned.release()

    def _texture(self, image: Frame) -> moderngl.Texture:
        if not isinstance(image, np.ndarray):
            return image
        check_size(self._ctx, images.size_of(image))
        texture = self._uploads.get(
            image.shape, lambda: self._ctx.texture(images.size_of(image), 4 if image.ndim == 3 else 1)
        )
        self._uploader.write(texture, image)
        return texture

    def _fill(
        self, texture: moderngl.Texture, viewport: Sequence[int], flip: bool, swap: bool, srgb: bool = False
    ) -> None:
        texture.use(0)
        for name, value in {
            "viewport": tuple(viewport),
            "flip": flip,
            "swap": swap,
            "srgb": srgb,
            "grey": texture.components < 3,
        }.items():
            self._copy[name].value = value
        self._cover.render(vertices=3)

    def _draw_props(
        self, framebuffer: Any, tracks: Sequence[Track], placed: Sequence[Placed], mask: Frame | None
    ) -> None:
        distances = [
            np.linalg.norm(t.to_camera(face.pose.translation[None])) for t in tracks for face in t.target.faces
        ]
        self._texture(np.zeros((1, 1), np.uint8) if mask is None else mask).use(1)
        for program in (self._models, self._inserts):
            program["occlusion"], program["size"] = 1, framebuffer.size
            program["flip_occlusion"] = self._bottom_up and isinstance(mask, np.ndarray)
            program["depths"] = min(distances) / DEPTH_RANGE, max(distances) * DEPTH_RANGE
        self._ctx.enable_only(moderngl.DEPTH_TEST | moderngl.BLEND)
        solids = [track for track in tracks if any(face.depth or face.radius for face in track.target.faces)]
        self._ctx.blend_func = moderngl.ZERO, moderngl.ONE  # a solid's body leaves only its depth
        for track in solids:
            self._draw_model(
                self._hulls.get(track.target, functools.partial(self._hull, track)), framebuffer, track, np.eye(4)
            )
        # Blending must leave the result opaque.
        self._ctx.blend_func = moderngl.SRC_ALPHA, moderngl.ONE_MINUS_SRC_ALPHA, moderngl.ZERO, moderngl.ONE
        for each in sorted(placed, key=lambda each: (-each.track.pose.translation[2], isinstance(each.content, Prop))):
            track, face, layer, content, look = each
            if isinstance(content, Prop):
                standing, sides = np.eye(4), np.array([face.width, face.height])
                standing[:3, :3] = face.pose.rotation * min(sides * layer.extent)
                standing[:3, 3] = face.points(0.5 + np.multiply(layer.offset, (1, -1)))
                self._ctx.enable_only(moderngl.BLEND | moderngl.DEPTH_TEST)
                self._draw_model(content, framebuffer, track, standing)
                continue
            # Flat targets with no printed widths have no depths to compare, so their pictures are drawn in order.
            self._ctx.enable_only(moderngl.BLEND | (moderngl.DEPTH_TEST if solids else 0))
            self._look_at(self._inserts, track, track.placement)
            self._use_shade(look.light.shade)
            write_depth(framebuffer, False)
            content.draw(track, face, look)
            write_depth(framebuffer, True)
        self._ctx.blend_func = moderngl.DEFAULT_BLENDING  # moderngl cannot say what the host had

    def _draw_model(self, prop: Prop, framebuffer: Any, track: Track, to_target: np.ndarray) -> None:
        self._look_at(self._models, track, placement := track.placement @ to_target)
        self._models["rotation"] = tuple((track.pose.rotation @ to_target[:3, :3]).T.flat)
        prop.draw(framebuffer, placement)

    def _look_at(self, program: Any, track: Track, placement: np.ndarray) -> None:
        program["placement"] = tuple(placement.T.flat)
        program["skew"] = tuple(track.model.skew) or (0,) * SKEW_SIZE
        for name, value in zip(LENS.names or (), track.model.lens.item(), strict=True):
            program[name] = value

    def _use_shade(self, shade: np.ndarray) -> None:
        texture = self._shades.get(shade.shape, lambda: Surface(self._ctx, images.size_of(shade), 1)).texture
        texture.filter = moderngl.LINEAR, moderngl.LINEAR
        texture.write(shade)
        texture.use(2)

    def _hull(self, track: Track) -> Prop:
        triangles = hull_triangles(track.target.faces)
        vertices = np.zeros(triangles.shape[:2], VERTEX)
        vertices["position"], vertices["normal"], vertices["colour"] = triangles, (0, 0, 1), 1
        return Prop(self._ctx, self._models, [Mesh(vertices, Material(alpha_mode="OPAQUE", lit=False))])
