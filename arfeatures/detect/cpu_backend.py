"""The dense passes without a GPU."""

from __future__ import annotations

import functools
from collections.abc import Callable

import cv2
import numpy as np

from arfeatures import geometry, images
from arfeatures.detect import cpu_passes
from arfeatures.detect.backend import KEPT_PYRAMIDS, Frame, T
from arfeatures.detect.layout import LEVELS, PATCH_SAMPLES, QUAD, SCALES, Layout
from arfeatures.detect.region import Sampling
from arfeatures.native import in_bands

MIN_BAND_SAMPLES = 60_000  # less work than this is not worth a thread
MIN_BAND_ROWS = 96  # thinner bands spend too much on their halos
MIN_BAND_PATCHES = 250


class _Pyramid:
    """Every octave's levels in one block of memory."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        starts = np.cumsum([0] + [LEVELS * octave.height * QUAD * octave.quads for octave in layout])
        self.shapes = np.array([(start, o.height, QUAD * o.quads) for start, o in zip(starts, layout, strict=False)])
        self.samples = np.empty(starts[-1], np.float32)
        parts = zip(np.split(self.samples, starts[1:-1]), layout, strict=True)
        self.gaussians = [part.reshape(LEVELS, octave.height, -1) for part, octave in parts]
        self.frame = np.empty_like(self.gaussians[0][0])


class CpuBackend:
    def __init__(self) -> None:
        self._pyramids = functools.lru_cache(KEPT_PYRAMIDS)(_Pyramid)

    def run(self, work: Callable[[], T]) -> T:
        return work()

    def ingest(self, frame: Frame, sampling: Sampling) -> np.ndarray:
        assert isinstance(frame, np.ndarray)
        source = images.to_grey(frame) if sampling.grey else images.to_bgr(frame)
        if sampling.value_range is not None:
            source = source.astype(np.float32)
        fine = images.scaled_size(sampling.size, sampling.taps)
        samples = cv2.warpPerspective(
            source,
            sampling.to_frame @ geometry.rescaling(fine, sampling.size),
            fine,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_CONSTANT if sampling.border == "zero" else cv2.BORDER_REPLICATE,
        )
        values = cv2.resize(samples, sampling.size, interpolation=cv2.INTER_AREA)
        if sampling.value_range is None:
            return values
        black, white = sampling.value_range
        return values * np.float32((white - black) / 255) + np.float32(black)

    def extrema(self, frame: Frame, sampling: Sampling, layout: Layout) -> np.ndarray:
        assert isinstance(frame, np.ndarray)
        self._last = pyramid = self._pyramids(layout)
        source, width = pyramid.frame, layout[0].width
        source[:, :width] = frame
        source[:, width:] = frame[:, -1:]
        cells = np.zeros((layout[-1].end_cell, 2), np.float32)
        for octave, gaussians in zip(layout, pyramid.gaussians, strict=True):
            in_bands(
                cpu_passes.octave_band,
                -(-octave.height // octave.cell),
                max(MIN_BAND_SAMPLES // octave.width, MIN_BAND_ROWS) // octave.cell,
                *(source, source is pyramid.frame, gaussians, octave.width, octave.cell, cells[octave.first_cell :]),
            )
            source = gaussians[SCALES]
        return cells

    def localize(self, listed: np.ndarray) -> np.ndarray:
        blocks = np.empty((len(listed), 27), np.float32)
        cpu_passes.localize(self._last.samples, self._last.shapes, listed, blocks)
        return blocks

    def patches(self, listed: np.ndarray) -> np.ndarray:
        rings = np.empty((len(listed), PATCH_SAMPLES), np.uint8)
        in_bands(
            cpu_passes.patches, len(listed), MIN_BAND_PATCHES, self._last.samples, self._last.shapes, listed, rings
        )
        return rings

    def pyramid(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        padded = zip(self._last.gaussians, self._last.layout, strict=True)
        gaussians = [levels[..., : octave.width].copy() for levels, octave in padded]
        return gaussians, [levels[:-1] - levels[1:] for levels in gaussians]

    def close(self) -> None:
        self._pyramids.cache_clear()
        self.__dict__.pop("_last", None)
