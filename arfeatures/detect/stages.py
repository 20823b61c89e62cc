"""The steps of a detection, on either backend."""

from typing import NamedTuple

import numpy as np

from arfeatures.detect import layout, subpixel
from arfeatures.detect.backend import COLUMNS, LAYER, OCTAVE, RESPONSE, Backend, Extrema, Frame, X, Y
from arfeatures.detect.features import Features
from arfeatures.detect.region import Sampling
from arfeatures.native import jit

LIST_COLUMNS = 8  # two texels


class Stages(NamedTuple):
    """Refined extrema, which can be described until the backend's next detection."""

    passes: Backend
    frame: Frame
    extrema: Extrema
    offsets: np.ndarray  # (n, 3)
    listed: np.ndarray  # as `Backend.patches` takes them
    xy: np.ndarray
    sigma: np.ndarray

    def rings(self) -> np.ndarray:
        return self.passes.patches(self.listed)

    def features(self, chosen: np.ndarray | slice = slice(None)) -> Features:
        """Of all, or of those whose indices are given in rising order."""
        responses, image = self.extrema.responses[chosen], self.frame if isinstance(self.frame, np.ndarray) else None
        angles, descriptors = self.passes.describe(self.listed[chosen])
        descriptors *= np.sign(responses)[:, None]  # a dark blob never matches a bright one
        angles *= 180 / np.pi
        angles[angles >= 360] = 0
        return Features(self.xy[chosen], 2 * self.sigma[chosen], angles, np.abs(responses), descriptors, image)


def run(
    passes: Backend,
    frame: Frame,
    sampling: Sampling,
    octaves: layout.Layout,
    count: int,
    mask: np.ndarray | None = None,
) -> Stages:
    """Find up to `count` extrema, and refine them."""
    extrema = passes.extrema(frame, sampling, octaves, count, mask)
    subpixel.refine(extrema.table, offsets := np.empty((len(extrema.table), 3), np.float32))
    return _listed(passes, frame, extrema, offsets)


def placed(found: Stages, xy: np.ndarray, sigma: np.ndarray) -> tuple[Stages, np.ndarray]:
    """Given points in place of the extrema, sorted by octave; and which of the points each of them is."""
    differences = found.passes.pyramid()[1]
    scale = layout.SCALES * np.log2(sigma / layout.BASE_SIGMA) - 0.5  # in layers, counted through all octaves
    octaves = ((np.rint(scale) - 1) // layout.SCALES).clip(0, len(differences) - 1).astype(int)
    order = np.argsort(octaves, kind="stable")
    exact = np.column_stack([xy / 2.0 ** octaves[:, None], scale - layout.SCALES * octaves, octaves])[order]
    limits = [(*differences[octave].shape[:0:-1], layout.SCALES + 1, octave + 1) for octave in octaves[order]]
    places = np.rint(exact).clip((0, 0, 1, 0), np.subtract(limits, 1)).astype(int)
    responses = np.array([differences[octave][layer, y, x] for x, y, layer, octave in places.tolist()])
    table, offsets = np.zeros((len(places), COLUMNS), np.float32), (exact - places)[:, :3].astype(np.float32, order="C")
    table[:, RESPONSE], table[:, X:] = (
        np.copysign(np.maximum(np.abs(responses), layout.MIN_RESPONSE), responses),
        places,
    )
    return _listed(found.passes, found.frame, Extrema(table), offsets), order


def _listed(passes: Backend, frame: Frame, extrema: Extrema, offsets: np.ndarray) -> Stages:
    listed, count = np.zeros((len(offsets), LIST_COLUMNS), np.float32), len(offsets)
    _list(extrema.table, offsets, listed, xy := np.empty((count, 2), np.float32), sigma := np.empty(count, np.float32))
    return Stages(passes, frame, extrema, offsets, listed, xy, sigma)


@jit
def _list(table: np.ndarray, offsets: np.ndarray, listed: np.ndarray, xy: np.ndarray, sigma: np.ndarray) -> None:
    for i in range(len(table)):
        found, row, step = table[i], listed[i], 1 << int(table[i, OCTAVE])
        row[0], row[1], row[2], row[3] = found[X] + offsets[i, 0], found[Y] + offsets[i, 1], found[LAYER], found[OCTAVE]
        row[4] = layout.level_sigma(found[LAYER] + offsets[i, 2] + 0.5)  # a layer lies between two levels
        row[5] = 1 / (layout.PATCH_CONTRAST * found[RESPONSE])  # its sign makes every blob look bright
        xy[i, 0], xy[i, 1], sigma[i] = row[0] * step, row[1] * step, row[4] * step
