"""The steps of a detection, on either backend."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from arfeatures.detect import layout, subpixel
from arfeatures.detect.backend import Backend, Extrema, Frame
from arfeatures.detect.features import Features
from arfeatures.detect.region import Sampling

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
        return Features(
            self.xy[chosen], 2 * self.sigma[chosen], np.degrees(angles) % 360, np.abs(responses), descriptors, image
        )


def run(
    passes: Backend,
    frame: Frame,
    sampling: Sampling,
    octaves: layout.Layout,
    count: int,
    mask: np.ndarray | None = None,
) -> Stages:
    """Find up to `count` extrema, and refine them."""
    places, responses, blocks = extrema = passes.extrema(frame, sampling, octaves, count, mask)
    offsets, listed = subpixel.refine(blocks, responses).T, np.zeros((len(places), LIST_COLUMNS), np.float32)
    listed[:, :2], listed[:, 2:4] = places[:, :2] + offsets[:, :2], places[:, 2:]
    listed[:, 4] = layout.level_sigma(places[:, 2] + offsets[:, 2] + 0.5)  # a layer lies between two levels
    listed[:, 5] = 1 / (layout.PATCH_CONTRAST * responses)  # its sign makes every blob look bright
    step = np.exp2(places[:, 3])
    return Stages(passes, frame, extrema, offsets, listed, listed[:, :2] * step[:, None], listed[:, 4] * step)
