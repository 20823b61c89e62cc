"""The dense passes without a GPU."""

import functools
import math
from collections.abc import Callable

import cv2
import numpy as np

from arfeatures import geometry, images, simd
from arfeatures.detect.backend import COLUMNS, KEPT_PYRAMIDS, Extrema, Frame
from arfeatures.detect.cpu_patches import sample_rings
from arfeatures.detect.cpu_pyramid import PITCH, UNIT, WIDTH, Sweep, kernels, sweep_band
from arfeatures.detect.describe import describe
from arfeatures.detect.layout import FIRST_BLURS, LATER_BLURS, LEVELS, PATCH_SAMPLES, SCALES, Layout
from arfeatures.detect.region import Sampling
from arfeatures.detect.select import select
from arfeatures.native import in_bands

MIN_BAND_SAMPLES = 25_000  # less work than this is not worth a thread


class _Pyramid:
    """Some levels of every octave, in one block of memory. Patches need only the inner ones."""

    def __init__(self, layout: Layout, kept: range = range(1, SCALES + 1)) -> None:
        self.layout = layout
        shapes = [(len(kept), -(-octave.width // PITCH), octave.height, WIDTH) for octave in layout]
        starts = np.cumsum([0, *map(math.prod, shapes)])
        self.shapes = np.column_stack([starts[:-1], np.array(shapes)[:, 1:3], [octave.width for octave in layout]])
        self.samples = simd.zeros(starts[-1] + 2 * WIDTH, np.int16)  # with room to spare, as `interpolated` asks
        self.strengths = np.zeros(layout[-1].end_cell, np.float32)
        self.cells = simd.zeros(len(self.strengths) * COLUMNS).reshape(-1, COLUMNS)
        self.sweeps: list[Sweep] = []
        source = np.empty((0, 0), np.int16)
        for octave, shape, part in zip(layout, shapes, np.split(self.samples, starts[1:])[:-1], strict=True):
            halved = np.zeros(((octave.height + 1) // 2, octave.width // 2 + WIDTH), np.int16)
            weights = kernels(LATER_BLURS if self.sweeps else FIRST_BLURS)
            inputs = np.empty((0, 0), np.uint8), source, weights, octave.width, octave.cell
            cells = self.cells[octave.first_cell :], self.strengths[octave.first_cell :]
            self.sweeps.append(Sweep(*inputs, kept.start, part.reshape(shape), halved, *cells))
            source = halved

    def build(self, frame: np.ndarray) -> None:
        self.frame, self.strengths[:] = frame, 0
        for octave, sweep in zip(self.layout, [self.sweeps[0]._replace(frame=frame), *self.sweeps[1:]], strict=True):
            in_bands(sweep_band, octave.rows, MIN_BAND_SAMPLES // (octave.width * octave.cell), sweep)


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
        return select(self._last.cells, self._last.strengths, layout, count, mask)

    def patches(self, listed: np.ndarray) -> np.ndarray:
        rings = np.empty((len(listed), PATCH_SAMPLES), np.uint8)
        sample_rings(self._last.samples, self._last.shapes, listed, rings)
        return rings

    def describe(self, listed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return describe(listed, self.patches)

    def pyramid(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        whole = _Pyramid(self._last.layout, range(LEVELS))
        whole.build(self._last.frame)
        tiled = ((np.dstack([*each.kept.swapaxes(0, 1)[..., :PITCH]]), each.width) for each in whole.sweeps)
        gaussians = [levels[..., :width] / np.float32(UNIT) for levels, width in tiled]
        return gaussians, [levels[:-1] - levels[1:] for levels in gaussians]

    def close(self) -> None:
        self._pyramids.cache_clear()
        self.__dict__.pop("_last", None)
