"""The steps of a detection ahead of description, on either backend."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from arfeatures.detect import layout, subpixel
from arfeatures.detect.backend import Backend, Frame
from arfeatures.detect.region import Sampling
from arfeatures.detect.select import select


class Stages(NamedTuple):
    """What a backend and the subpixel fit give."""

    extrema: np.ndarray  # (n, 4): x, y, layer, octave
    responses: np.ndarray  # (n,), signed
    blocks: np.ndarray
    offsets: np.ndarray
    rings: np.ndarray
    xy: np.ndarray
    sigma: np.ndarray

    def subset(self, chosen: np.ndarray) -> Stages:
        return Stages(*(each.take(chosen, axis=int(each is self.offsets)) for each in self))


def run(
    passes: Backend,
    frame: Frame,
    sampling: Sampling,
    octaves: layout.Layout,
    count: int,
    mask: np.ndarray | None = None,
) -> Stages:
    """Find up to `count` extrema, refine them, and sample their rings."""

    def steps() -> Stages:
        listed = select(passes.extrema(frame, sampling, octaves), octaves, count, mask)
        extrema, responses = listed[:, :4].copy(), listed[:, 4].copy()
        blocks = passes.localize(listed) if len(listed) else np.empty((0, 27), np.float32)
        offsets = subpixel.refine(blocks, responses)
        listed[:, :2] += offsets[:2].T
        listed[:, 4] = layout.level_sigma(listed[:, 2] + offsets[2] + 0.5)  # a layer lies between two levels
        listed[:, 5] = 1 / (layout.PATCH_CONTRAST * responses)  # its sign makes every blob look bright
        rings = passes.patches(listed) if len(listed) else np.empty((0, layout.PATCH_SAMPLES), np.uint8)
        step = np.exp2(listed[:, 3])
        return Stages(extrema, responses, blocks, offsets, rings, listed[:, :2] * step[:, None], listed[:, 4] * step)

    return passes.run(steps)
