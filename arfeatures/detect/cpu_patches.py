"""The CPU form of glsl/patches.glsl."""

import numpy as np

from arfeatures.bilinear import interpolated, split
from arfeatures.detect.cpu_pyramid import PITCH, UNIT, WIDTH
from arfeatures.detect.layout import PATCH_SAMPLES, RING_RADII, SPOKES
from arfeatures.native import inlined, jit
from arfeatures.simd import LANES, Vector, absolute, floor, full, load, store

_RINGS = np.outer(RING_RADII, np.exp(2j * np.pi * np.arange(SPOKES) / SPOKES)).ravel()
_RING_X, _RING_Y = _RINGS.real.astype(np.float32), _RINGS.imag.astype(np.float32)


@jit
def sample_rings(samples: np.ndarray, shapes: np.ndarray, listed: np.ndarray, rings: np.ndarray) -> None:
    """`samples` holds every octave's inner levels. `shapes` has each one's start, columns of tiles, height, width."""
    for i in range(len(listed)):
        octave = int(listed[i, 3])
        columns, height, width = shapes[octave, 1], shapes[octave, 2], shapes[octave, 3]
        level = samples[shapes[octave, 0] + int(listed[i, 2] - 1) * columns * height * WIDTH :]
        x, y, sigma, gain = listed[i, 0], listed[i, 1], listed[i, 4], listed[i, 5] / UNIT
        centre = _sampled(level, width, height, full(x), full(y))
        for k in range(0, PATCH_SAMPLES, LANES):
            values = _sampled(level, width, height, x + sigma * load(_RING_X, k), y + sigma * load(_RING_Y, k))
            contrast = gain * (values - centre)
            store(rings[i], k, 127.5 + 127.5 * contrast / (1.0 + absolute(contrast)))


@inlined
def _sampled(level: np.ndarray, width: int, height: int, x: Vector, y: Vector) -> Vector:
    """A level's columns of tiles lie one below the other."""
    across, down = split(x, width), split(y, height)
    column = floor((across[0] + 0.5) * (1 / PITCH))
    return interpolated(level, WIDTH, across[0] - PITCH * column, across[1], down[0] + height * column, down[1])
