"""The compositor's OpenGL objects and draw calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cv2
import moderngl
import numpy as np

from arfeatures import images
from arfeatures.detect.backend import Frame
from arfeatures.detect.detector import size_of
from arfeatures.gl.context import is_hardware
from arfeatures.gl.programs import source
from arfeatures.gl.srgb import is_srgb
from arfeatures.gl.surface import Shelf, Surface, check_size
from arfeatures.images import Size
from arfeatures.io.meshes import Mesh
from arfeatures.render.props import Prop
from arfeatures.track.track import Track

SAMPLES = 4  # per pixel on a hardware GPU; in software they would cost several times the frame
DEPTH_RANGE = 50.0  # factor nearer and farther than the targets that is drawn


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
        self._content: Any = ctx.program(
            vertex_shader=source("content_vertex"), fragment_shader=source("content_fragment", bottom_up=bottom_up)
        )
        self._cover = ctx.vertex_array(self._copy, [])
        self._canvases: Shelf[_Canvas] = Shelf(1)
        self._uploads: Shelf[moderngl.Texture] = Shelf(3)
        self.props: dict[str | None, Prop] = {}

    def set_prop(self, name: str | None, meshes: Sequence[Mesh], solid: bool) -> None:
        if name in self.props:
            self.props.pop(name).release()
        if meshes:
            self.props[name] = Prop(self._ctx, self._content, meshes, solid)

    def draw(self, frame: Frame, placed: Sequence[tuple[Track, Prop]], mask: Frame | None) -> None:
        ctx, size = self._ctx, size_of(frame)
        canvas = self._canvases.get(size, lambda: _Canvas(ctx, size, self._samples))
        self.result, uploaded = canvas.result, isinstance(frame, np.ndarray)
        srgb = not isinstance(frame, np.ndarray) and is_srgb(frame)
        ctx.enable_only(moderngl.NOTHING)
        canvas.framebuffer.use()
        canvas.framebuffer.clear()
        self._fill(self._texture(frame), (0, 0, *size), flip=uploaded and self._bottom_up, swap=uploaded, srgb=srgb)
        if placed:
            self._draw_props(canvas.framebuffer, sorted(placed, key=lambda pair: -pair[0].pose.translation[2]), mask)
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
        for owned in (*self.props.values(), self._canvases, self._uploads, self._cover, self._copy, self._content):
            owned.release()

    def _texture(self, image: Frame) -> moderngl.Texture:
        if not isinstance(image, np.ndarray):
            return image
        check_size(self._ctx, images.size_of(image))
        texture = self._uploads.get(
            image.shape, lambda: self._ctx.texture(images.size_of(image), 4 if image.ndim == 3 else 1)
        )
        texture.write(image)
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
        self, framebuffer: moderngl.Framebuffer, placed: Sequence[tuple[Track, Prop]], mask: Frame | None
    ) -> None:
        program, distances = self._content, [np.linalg.norm(track.pose.translation) for track, _ in placed]
        self._texture(np.zeros((1, 1), np.uint8) if mask is None else mask).use(1)
        program["occlusion"], program["size"] = 1, framebuffer.size
        program["flip_occlusion"] = self._bottom_up and isinstance(mask, np.ndarray)
        # Blending must leave the result opaque.
        self._ctx.blend_func = moderngl.SRC_ALPHA, moderngl.ONE_MINUS_SRC_ALPHA, moderngl.ZERO, moderngl.ONE
        for track, prop in placed:
            target = track.target
            projection = track.camera.gl_projection(min(distances) / DEPTH_RANGE, max(distances) * DEPTH_RANGE)
            scale = [min(target.width, target.height)] * 3 if prop.solid else [target.width, target.height, 1]
            from_opencv = np.diag([1, 1 if self._bottom_up else -1, 1, 1]) @ projection @ np.diag([1, -1, -1, 1])
            program["projection"] = tuple(from_opencv.T.flat)
            program["placement"] = tuple((track.placement * [*scale, 1]).T.flat)
            program["rotation"] = tuple(track.pose.rotation.T.flat)
            program["lens"] = [*track.camera.distortion, track.camera.lens[-1] or 1e6]
            self._ctx.enable_only(moderngl.BLEND | (moderngl.DEPTH_TEST if prop.solid else 0))
            prop.draw(framebuffer, track.placement)
        self._ctx.blend_func = moderngl.DEFAULT_BLENDING  # moderngl cannot say what the host had
