"""The dense passes in OpenGL. A frame costs two readbacks: the chosen 3x3 blocks, and their descriptors."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Concatenate

import cv2
import moderngl
import numpy as np

from arfeatures import images
from arfeatures.detect.backend import KEPT_PYRAMIDS, Extrema, Frame
from arfeatures.detect.describe import describe
from arfeatures.detect.gl_networks import GlNetworks
from arfeatures.detect.gl_pyramid import CONSTANTS, GlPyramid
from arfeatures.detect.layout import PATCH_SAMPLES, QUAD, Layout
from arfeatures.detect.region import Sampling
from arfeatures.errors import ArFeaturesError
from arfeatures.gl.context import Device
from arfeatures.gl.direct import is_srgb
from arfeatures.gl.programs import Draw, Form, Kernels
from arfeatures.gl.surface import LruCache, Surface, Uploader, check_size
from arfeatures.images import PixelBox

MIN_CAPACITY = 1000  # features; the self-check asks for so many


def _on_device[**P, T](method: Callable[Concatenate[GlBackend, P], T]) -> Callable[Concatenate[GlBackend, P], T]:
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
        self._last: GlPyramid
        try:
            self._allocate(max(capacity, MIN_CAPACITY), form)
        except BaseException:
            self.device.close(lambda: None)
            raise

    @_on_device
    def _allocate(self, capacity: int, form: Form | None) -> None:
        self.kernels = Kernels(self.ctx, form)
        info = self.ctx.info
        self.max_side, self._uploader = info["GL_MAX_TEXTURE_SIZE"], Uploader(self.ctx)
        self._list = Surface(self.ctx, (2, capacity))
        self._rings = Surface(self.ctx, (PATCH_SAMPLES // QUAD, capacity), dtype="f1")
        # A software renderer shares the CPU's cores, which run the networks many times faster without it.
        self._networks = GlNetworks(self.kernels, CONSTANTS, self._rings) if form or self.kernels.hardware else None
        self.driver = f"{info['GL_RENDERER']}, OpenGL {info['GL_VERSION']}, {self.kernels.form} shaders"
        self.driver += "" if self._networks else ", described on the CPU"

    def run[T](self, work: Callable[[], T]) -> T:
        return self.device.run(work)

    @_on_device
    def ingest(self, frame: Frame, sampling: Sampling) -> np.ndarray:
        key: Hashable = (sampling.size, sampling.grey, sampling.value_range is None)
        output = self._outputs.get(key, lambda: self._output_for(sampling))
        self._ingestion(frame, sampling, output, "grey" if sampling.grey else "colour").run()
        values = output.read()
        return values[..., 0] if sampling.grey else np.ascontiguousarray(values[..., 2::-1])

    @_on_device
    def ingest_to_texture(self, frame: Frame, sampling: Sampling) -> moderngl.Texture:
        output = self._output_for(sampling)
        self._ingestion(frame, sampling, output, "grey" if sampling.grey else "colour").run()
        output.framebuffer.release()
        return output.texture

    @_on_device
    def grey_boxes(self, frame: moderngl.Texture, sampling: Sampling, boxes: Sequence[PixelBox]) -> list[np.ndarray]:
        """All are drawn before any is read, so the GPU is waited for once."""
        width, height = sampling.size
        output = self._outputs.get(sampling.size, lambda: Surface(self.ctx, (-(-width // QUAD), height), dtype="f1"))
        draw = self._ingestion(frame, sampling, output, "packed")
        regions = [
            (left // QUAD, top, -(-right // QUAD) - left // QUAD, bottom - top) for left, top, right, bottom in boxes
        ]
        for count, region in enumerate(regions, 1):
            draw.awaited = count == len(regions)
            draw.run_over(region)
        return [
            np.ascontiguousarray(output.read(region).reshape(bottom - top, -1)[:, left % QUAD :][:, : right - left])
            for region, (left, top, right, bottom) in zip(regions, boxes, strict=True)
        ]

    @_on_device
    def extrema(self, frame: Frame, sampling: Sampling, layout: Layout, count: int, mask: np.ndarray | None) -> Extrema:
        key = layout, count, mask is not None
        self._last = pyramid = self._pyramids.get(key, lambda: self._new_pyramid(*key))
        if isinstance(frame, np.ndarray):
            spare = -frame.shape[1] % QUAD
            padded = cv2.copyMakeBorder(frame, 0, 0, 0, spare, cv2.BORDER_REPLICATE) if spare else frame
            self._uploader.write(pyramid.frame.texture, padded)
        else:
            self._ingestion(frame, sampling, pyramid.frame, "packed").run()
        if pyramid.mask:
            self._uploader.write(pyramid.mask.texture, np.ascontiguousarray(mask != 0))
        return pyramid.extrema()

    @_on_device
    def patches(self, listed: np.ndarray) -> np.ndarray:
        if not len(listed):
            return np.empty((0, PATCH_SAMPLES), np.uint8)
        self._sample(listed)
        return self._rings.read((0, 0, self._rings.size[0], len(listed))).reshape(len(listed), PATCH_SAMPLES)

    @_on_device
    def describe(self, listed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not (self._networks and len(listed)):
            return describe(self.patches(listed))
        self._sample(listed)
        return self._networks.describe(len(listed))

    @_on_device
    def pyramid(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        gaussians, differences = (
            [
                sheet.read().reshape(octave.height, -1, QUAD * octave.quads).swapaxes(0, 1)[..., : octave.width]
                for sheet, octave in zip(self._last.sheets(kind), self._last.layout, strict=True)
            ]
            for kind in (False, True)
        )
        return gaussians, differences

    @_on_device
    def pyramid_textures(self) -> list[tuple[moderngl.Texture, moderngl.Texture]]:
        if not hasattr(self, "_last"):
            raise ArFeaturesError("there is no pyramid before the first detection")
        return [(g.texture, d.texture) for g, d in zip(self._last.sheets(False), self._last.sheets(True), strict=True)]

    def close(self) -> None:
        def release() -> None:
            caches = self._pyramids, self._uploads, self._outputs
            owned: Any
            for owned in filter(None, (*caches, self._uploader, self._list, self._rings, self._networks)):
                owned.release()
            self.kernels.release()

        self.device.close(release)

    def _new_pyramid(self, layout: Layout, count: int, masked: bool) -> GlPyramid:
        pyramid = GlPyramid(self.kernels, layout, count, masked)
        pyramid.bind_patches(self._list, self._rings, together=bool(self._networks))
        return pyramid

    def _sample(self, listed: np.ndarray) -> None:
        self._list.texture.write(listed, (0, 0, 2, len(listed)))
        self._last.sample_patches(listed[:, 3])

    def _output_for(self, sampling: Sampling) -> Surface:
        dtype = "f1" if sampling.value_range is None else "f4"
        return Surface(self.ctx, sampling.size, 1 if sampling.grey else 4, dtype)

    def _ingestion(self, frame: Frame, sampling: Sampling, output: Surface, layout: str) -> Draw:
        if isinstance(frame, np.ndarray):
            # Grey is a third of the upload, and drivers repack three-byte pixels slowly.
            texture = self._upload(images.to_grey(frame) if sampling.grey else images.to_bgr(frame))
            channels = "rrr" if sampling.grey else "bgr"
        else:
            texture, channels = frame, "rrr" if frame.components < 3 else "rgb"
        aligned, srgb = sampling.aligned, texture is frame and is_srgb(texture)
        choices = {"output": layout, "channels": channels, "border": sampling.border, "aligned": aligned, "srgb": srgb}
        kernel = self.kernels.get("ingest", outputs=1, integers=False, **choices)
        inputs = {
            "frame": texture,
            "to_frame": sampling.to_frame.T,
            "value_range": np.array(sampling.value_range or (0, 1), float),
        }
        return Draw(kernel, [output], None, inputs | ({} if aligned else {"taps": sampling.taps}))

    def _upload(self, pixels: np.ndarray) -> moderngl.Texture:
        size, components = images.size_of(pixels), 1 if pixels.ndim == 2 else 3
        check_size(self.ctx, size)
        texture = self._uploads.get(pixels.shape, lambda: self.ctx.texture(size, components))
        self._uploader.write(texture, pixels)
        return texture
