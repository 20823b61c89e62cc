"""The CPU form of glsl/patches.glsl."""

import numpy as np

from arfeatures.detect.cpu_pyramid import PITCH, WIDTH
from arfeatures.detect.layout import PATCH_SAMPLES, RING_RADII, SPOKES
from arfeatures.native import jit

_RINGS = np.outer(RING_RADII, np.exp(2j * np.pi * np.arange(SPOKES) / SPOKES)).ravel()
_RING_X, _RING_Y = _RINGS.real.astype(np.float32), _RINGS.imag.astype(np.float32)


@jit
def sample_rings(samples: np.ndarray, shapes: np.ndarray, listed: np.ndarray, rings: np.ndarray) -> None:
    """`samples` holds every octave's inner levels; `shapes` gives each one's start, columns of tiles, height and width."""
    count, one = PATCH_SAMPLES + 1, np.float32(1)  # the last sample is the centre
    across, down, values = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.float32)
    corners = np.empty(count, np.uint32)
    for i in range(len(listed)):
        octave = int(listed[i, 3])
        columns, height, width = shapes[octave, 1], shapes[octave, 2], shapes[octave, 3]
        upper = samples[shapes[octave, 0] + int(listed[i, 2] - 1) * columns * height * WIDTH :]
        lower, to_next_tile = upper[WIDTH:], np.int32(height * WIDTH - PITCH)
        x, y, sigma, gain = listed[i, 0], listed[i, 1], listed[i, 4], listed[i, 5]
        for k in range(PATCH_SAMPLES):
            across[k], down[k] = x + sigma * _RING_X[k], y + sigma * _RING_Y[k]
        across[-1], down[-1] = x, y
        for k in range(count):
            u = min(max(across[k], np.float32(0)), np.float32(width - 1))
            v = min(max(down[k], np.float32(0)), np.float32(height - 1))
            left, top = min(np.floor(u), np.float32(width - 2)), min(np.floor(v), np.float32(height - 2))
            column = np.int32((left + np.float32(0.5)) * np.float32(1 / PITCH))
            across[k], down[k] = u - left, v - top
            corners[k] = column * to_next_tile + np.int32(top * np.float32(WIDTH) + left)
        for k in range(count):
            at, after = corners[k], corners[k] + np.uint32(1)
            a = upper[at] + across[k] * (upper[after] - upper[at])
            b = lower[at] + across[k] * (lower[after] - lower[at])
            values[k] = a + down[k] * (b - a)
        centre = values[-1]
        for k in range(PATCH_SAMPLES):
            contrast = gain * (values[k] - centre)
            rings[i, k] = np.int32(np.float32(128) + np.float32(127.5) * contrast / (one + abs(contrast)))
