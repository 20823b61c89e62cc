"""The dense passes without a GPU."""

import functools
from collections.abc import Callable

import cv2
import numpy as np

from arfeatures import geometry, images, simd
from arfeatures.detect import cpu_passes
from arfeatures.detect.backend import KEPT_PYRAMIDS, Extrema, Frame
from arfeatures.detect.describe import describe
from arfeatures.detect.layout import FIRST_BLURS, LATER_BLURS, LEVELS, PATCH_SAMPLES, SCALES, Layout
from arfeatures.detect.region import Sampling
from arfeatures.detect.select import select
from arfeatures.native import in_bands

MIN_BAND_SAMPLES = 40_000  # less work than this is not worth a thread
MIN_BAND_PATCHES = 250

_BLURS = [tuple(tuple(map(np.float32, weights)) for weights in blurs) for blurs in (FIRST_BLURS, LATER_BLURS)]


class _Pyramid:
    """Some levels of every octave, in one block of memory. Patches need only the inner ones."""

    def __init__(self, layout: Layout, kept: range = range(1, SCALES + 1)) -> None:
        self.layout = layout
        heights, widths = np.array([(octave.height, octave.width) for octave in layout]).T
        strides = widths + -widths % simd.LANES
        starts = np.cumsum([0, *(len(kept) * heights * strides)])
        self.shapes = np.column_stack([starts[:-1], heights, strides, widths])
        self.samples, self.cells = simd.zeros(starts[-1]), np.zeros(layout[-1].end_cell, cpu_passes.CELL)
        self.sweeps: list[cpu_passes.Sweep] = []
        finer = np.empty((0, 0), np.float32)
        for octave, part in zip(layout, np.split(self.samples, starts[1:-1]), strict=True):
            levels, blurs = part.reshape(len(kept), octave.height, -1), _BLURS[bool(self.sweeps)]
            sizes, cells = (octave.width, octave.cell, kept.start), self.cells[octave.first_cell :]
            self.sweeps.append(cpu_passes.Sweep(np.empty((0, 0), np.uint8), finer, blurs, *sizes, levels, cells))
            finer = levels[kept.index(SCALES)]

    def build(self, frame: np.ndarray) -> None:
        self.frame, self.cells["response"] = frame, 0
        for octave, sweep in zip(self.layout, [self.sweeps[0]._replace(frame=frame), *self.sweeps[1:]], strict=True):
            in_bands(cpu_passes.sweep_band, octave.rows, MIN_BAND_SAMPLES // (octave.width * octave.cell), sweep)


class CpuBackend:
    def __init__(self) -> None:
        self._pyramids = functools.lru_cache(KEPT_PYRAMIDS)(_Pyramid)

    def run[T](self, work: Callable[[], T]) -> T:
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

    def extrema(self, frame: Frame, sampling: Sampling, layout: Layout, count: int, mask: np.ndarray | None) -> Extrema:
        assert isinstance(frame, np.ndarray)
        self._last = self._pyramids(layout)
        self._last.build(frame)
        return select(self._last.cells, layout, count, mask)

    def patches(self, listed: np.ndarray) -> np.ndarray:
        rings = np.empty((len(listed), PATCH_SAMPLES), np.uint8)
        in_bands(
            cpu_passes.patches, len(listed), MIN_BAND_PATCHES, self._last.samples, self._last.shapes, listed, rings
        )
        return rings

    def describe(self, listed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return describe(self.patches(listed))

    def pyramid(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        whole = _Pyramid(self._last.layout, range(LEVELS))
        whole.build(self._last.frame)
        gaussians = [sweep.kept[..., : sweep.width] for sweep in whole.sweeps]
        return gaussians, [levels[:-1] - levels[1:] for levels in gaussians]

    def close(self) -> None:
        self._pyramids.cache_clear()
        self.__dict__.pop("_last", None)
