"""The dense passes in OpenGL. A frame costs three readbacks: the cell table, the 3x3 blocks and the patches."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any, Concatenate, ParamSpec

import moderngl
import numpy as np

from arfeatures import images
from arfeatures.detect.backend import KEPT_PYRAMIDS, Frame, T
from arfeatures.detect.gl_pyramid import GlPyramid
from arfeatures.detect.layout import PATCH_SAMPLES, QUAD, Layout
from arfeatures.detect.region import Sampling
from arfeatures.gl.context import Device
from arfeatures.gl.programs import Form, Kernels
from arfeatures.gl.srgb import is_srgb
from arfeatures.gl.surface import LruCache, Surface, check_size

P = ParamSpec("P")


def _on_device(method: Callable[Concatenate[GlBackend, P], T]) -> Callable[Concatenate[GlBackend, P], T]:
    @functools.wraps(method)
    def run(self: GlBackend, /, *arguments: P.args, **named: P.kwargs) -> T:
        return self.device.run(functools.partial(method, self, *arguments, **named))

    return run


class GlBackend:
    def __init__(self, capacity: int, ctx: moderngl.Context | None = None, form: Form | None = None) -> None:
        self.device = Device(ctx)
        self.ctx = self.device.ctx
        self._pyramids: LruCache[GlPyramid] = LruCache(KEPT_PYRAMIDS)
        self._uploads: LruCache[moderngl.Texture] = LruCache(KEPT_PYRAMIDS)
        self._outputs: LruCache[Surface] = LruCache(KEPT_PYRAMIDS)
        self.capacity = capacity
        try:
            self._allocate(capacity, form)
        except BaseException:
            self.device.close(lambda: None)
            raise

    @_on_device
    def _allocate(self, capacity: int, form: Form | None) -> None:
        self.kernels = Kernels(self.ctx, form)
        info = self.ctx.info
        self.driver = f"{info['GL_RENDERER']}, OpenGL {info['GL_VERSION']}, {self.kernels.form} shaders"
        self.max_side = info["GL_MAX_TEXTURE_SIZE"]
        self._list = Surface(self.ctx, (2, capacity))
        self._blocks = Surface(self.ctx, (-(-27 // QUAD), capacity), dtype="f2")
        self._rings = Surface(self.ctx, (PATCH_SAMPLES // QUAD, capacity), dtype="f1")

    def run(self, work: Callable[[], T]) -> T:
        return self.device.run(work)

    @_on_device
    def ingest(self, frame: Frame, sampling: Sampling) -> np.ndarray:
        key: Hashable = (sampling.size, sampling.grey, sampling.value_range is None)
        output = self._outputs.get(key, lambda: self._output_for(sampling))
        self._ingest(frame, sampling, output, "grey" if sampling.grey else "colour")
        values = output.read()
        return values[..., 0] if sampling.grey else np.ascontiguousarray(values[..., 2::-1])

    @_on_device
    def ingest_to_texture(self, frame: Frame, sampling: Sampling) -> moderngl.Texture:
        output = self._output_for(sampling)
        self._ingest(frame, sampling, output, "grey" if sampling.grey else "colour")
        output.framebuffer.release()
        return output.texture

    @_on_device
    def extrema(self, frame: Frame, sampling: Sampling, layout: Layout) -> np.ndarray:
        self.last = pyramid = self._pyramids.get(layout, lambda: GlPyramid(self.kernels, layout))
        self._ingest(frame, sampling, pyramid.frame, "packed")
        for run_pass in pyramid.passes:
            run_pass()
        return pyramid.cells.read().reshape(-1, 2).astype(np.float32)

    @_on_device
    def localize(self, listed: np.ndarray) -> np.ndarray:
        count = len(listed)
        self._list.texture.write(listed, (0, 0, 2, count))
        self.last.localize(self._blocks, (0, 0, self._blocks.size[0], count), list=self._list.texture)
        return self._blocks.read(count).reshape(count, -1)[:, :27].astype(np.float32)

    @_on_device
    def patches(self, listed: np.ndarray) -> np.ndarray:
        self._list.texture.write(listed, (0, 0, 2, len(listed)))
        edges = listed[:, 3].searchsorted(np.arange(len(self.last.layout) + 1)).tolist()
        for gaussians, start, stop in zip(self.last.gaussians, edges, edges[1:], strict=False):
            if stop > start:
                rows = (0, start, self._rings.size[0], stop - start)
                self.last.patches(self._rings, rows, gaussian=gaussians.texture, list=self._list.texture)
        return self._rings.read(len(listed)).reshape(len(listed), PATCH_SAMPLES)

    @_on_device
    def pyramid(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        return self.last.read(self.last.gaussians), self.last.read(self.last.differences)

    def close(self) -> None:
        def release() -> None:
            owned: Any
            for owned in (self._pyramids, self._uploads, self._outputs, self._list, self._blocks, self._rings):
                owned.release()
            self.kernels.release()

        self.device.close(release)

    def _output_for(self, sampling: Sampling) -> Surface:
        dtype = "f1" if sampling.value_range is None else "f4"
        return Surface(self.ctx, sampling.size, 1 if sampling.grey else 4, dtype)

    def _ingest(self, frame: Frame, sampling: Sampling, output: Surface, layout: str) -> None:
        if isinstance(frame, np.ndarray):
            # Grey is a third of the upload, and drivers repack three-byte pixels slowly.
            texture = self._upload(images.to_grey(frame) if sampling.grey else images.to_bgr(frame))
            channels = "rrr" if sampling.grey else "bgr"
        else:
            texture, channels = frame, "rrr" if frame.components < 3 else "rgb"
        aligned, srgb = sampling.aligned, texture is frame and is_srgb(texture)
        self.kernels.get(
            "ingest", output=layout, channels=channels, border=sampling.border, aligned=aligned, srgb=srgb
        )(
            output,
            frame=texture,
            to_frame=tuple(sampling.to_frame.T.flat),
            value_range=tuple(map(float, sampling.value_range or (0, 1))),
            **({} if aligned else {"taps": sampling.taps}),
        )

    def _upload(self, pixels: np.ndarray) -> moderngl.Texture:
        size, components = images.size_of(pixels), 1 if pixels.ndim == 2 else 3
        check_size(self.ctx, size)
        texture = self._uploads.get(pixels.shape, lambda: self.ctx.texture(size, components))
        texture.write(pixels)
        return texture
