"""The CPU forms of the kernels in glsl/, under the same names."""

from __future__ import annotations

import numpy as np

from arfeatures.detect.layout import (
    BLURS,
    EDGE_LIMIT,
    LAYERS,
    LEVELS,
    MARGIN,
    MIN_RESPONSE,
    PATCH_SAMPLES,
    RING_RADII,
    SPOKES,
    STAGGER,
)
from arfeatures.native import helper, jit

_RADII = np.array([len(weights) - 1 for weights in BLURS])
_WEIGHTS = np.array([np.pad(weights, (0, _RADII.max() + 2 - len(weights))) for weights in BLURS], np.float32)
_PAD = _WEIGHTS.shape[1]
_RINGS = np.outer(RING_RADII, np.exp(2j * np.pi * np.arange(SPOKES) / SPOKES)).ravel()
_RING_X, _RING_Y = _RINGS.real.astype(np.float32), _RINGS.imag.astype(np.float32)


@helper
def blur(source: np.ndarray, output: np.ndarray, level: int, start: int, stop: int, work: np.ndarray) -> None:
    """Rows `start` to `stop` of a level, two pairs of taps at a time."""
    height, width = source.shape
    weights, pad = _WEIGHTS[level], _PAD
    padded, total = work[0], work[1]
    line = padded[pad:]
    for y in range(max(start, 0), min(stop, height)):
        for x in range(width):
            line[x] = weights[0] * source[y, x]
        for k in range(1, _RADII[level] + 1, 2):
            a, b = source[max(y - k, 0)], source[min(y + k, height - 1)]
            c, d = source[max(y - k - 1, 0)], source[min(y + k + 1, height - 1)]
            near, far = weights[k], weights[k + 1]
            for x in range(width):
                line[x] += near * (a[x] + b[x]) + far * (c[x] + d[x])
        for x in range(pad):
            padded[x], line[width + x] = line[0], line[width - 1]
        for x in range(width):
            total[x] = weights[0] * line[x]
        for k in range(1, _RADII[level] + 1, 2):
            a, b, c, d = padded[pad - k :], padded[pad + k :], padded[pad - k - 1 :], padded[pad + k + 1 :]
            near, far = weights[k], weights[k + 1]
            for x in range(width):
                total[x] += near * (a[x] + b[x]) + far * (c[x] + d[x])
        row = output[y]
        for x in range(width):
            row[x] = total[x]  # only finished values: another band may be reading this row


@helper
def _is_blob(up: np.ndarray, middle: np.ndarray, down: np.ndarray, x: int) -> bool:
    value = middle[x]
    if value == middle[x - 1] or value == up[x - 1] or value == up[x] or value == up[x + 1]:
        return False  # of equal neighbours the first wins
    xx, yy = middle[x - 1] + middle[x + 1] - 2 * value, up[x] + down[x] - 2 * value
    xy = 0.25 * (up[x - 1] + down[x + 1] - up[x + 1] - down[x - 1])
    return EDGE_LIMIT * (xx * yy - xy * xy) > (xx + yy) ** 2


@helper
def extrema(
    gaussians: np.ndarray,
    width: int,
    cell: int,
    start: int,
    stop: int,
    cells: np.ndarray,
    dog: np.ndarray,
    work: np.ndarray,
    flags: np.ndarray,
    words: np.ndarray,
) -> None:
    """Difference, extrema and reduce in one sweep, holding three rows of each layer."""
    _, height, stride = gaussians.shape
    top, bottom, highest, lowest = work[0], work[1], work[2:], work[2 + LAYERS :]
    for word in range(len(words)):
        words[word] = 0
    start, stop = max(start, MARGIN), min(stop, height - MARGIN)
    for y in range(start - 2, stop if start < stop else 0):
        for layer in range(LAYERS):
            fine, coarse = gaussians[layer, y + 1], gaussians[layer + 1, y + 1]
            up, middle, down = dog[layer, (y - 1) % 3], dog[layer, y % 3], dog[layer, (y + 1) % 3]
            for x in range(stride):
                down[x] = fine[x] - coarse[x]
            for x in range(stride):
                highest[layer, x], lowest[layer, x] = max(up[x], middle[x], down[x]), min(up[x], middle[x], down[x])
        for layer in range(1, LAYERS - 1 if y >= start else 0):
            for x in range(stride):
                top[x] = max(highest[layer - 1, x], highest[layer, x], highest[layer + 1, x], np.float32(MIN_RESPONSE))
            for x in range(stride):
                bottom[x] = min(lowest[layer - 1, x], lowest[layer, x], lowest[layer + 1, x], np.float32(-MIN_RESPONSE))
            up, middle, down = dog[layer, (y - 1) % 3], dog[layer, y % 3], dog[layer, (y + 1) % 3]
            for x in range(width - 2 * MARGIN):
                at = x + MARGIN
                is_maximum = middle[at] >= max(top[at - 1], top[at], top[at + 1])
                flags[at] = is_maximum | (middle[at] <= min(bottom[at - 1], bottom[at], bottom[at + 1]))
            for word in range(len(words)):
                if words[word]:
                    for x in range(8 * word, 8 * word + 8):
                        if flags[x] and _is_blob(up, middle, down, x):
                            index = y // cell * ((width + cell - 1) // cell) + (x - STAGGER) // cell
                            if abs(middle[x]) > abs(cells[index, 0]):
                                cells[index, 0] = middle[x]
                                cells[index, 1] = ((layer - 1) * cell + y % cell) * cell + (x - STAGGER) % cell


@jit
def octave_band(
    first_row: int,
    end_row: int,
    source: np.ndarray,
    is_frame: bool,
    gaussians: np.ndarray,
    width: int,
    cell: int,
    cells: np.ndarray,
) -> None:
    """Every dense pass for some rows of cells. `source` is the frame, or the level to decimate.

    A band also makes the rows beside it that its blurs need, so bands never wait for each other.
    """
    start, stop, halo = first_row * cell, end_row * cell, 1
    length = gaussians.shape[2] + 2 * _PAD
    dog, work = np.empty((LAYERS, 3, length), np.float32), np.empty((2 + 2 * LAYERS, length), np.float32)
    words = np.empty(length // 8, np.uint64)
    flags = words.view(np.uint8)  # so that eight empty samples are skipped at once
    for level in range(1, LEVELS):
        halo += _RADII[level] + _RADII[level] % 2
    for level in range(LEVELS):
        if level:
            halo -= _RADII[level] + _RADII[level] % 2
        if level or is_frame:
            blur(gaussians[level - 1] if level else source, gaussians[level], level, start - halo, stop + halo, work)
        else:
            for y in range(max(start - halo, 0), min(stop + halo, gaussians.shape[1])):
                for x in range(gaussians.shape[2]):
                    gaussians[0, y, x] = source[2 * y, min(2 * x, source.shape[1] - 1)]
    extrema(gaussians, width, cell, start, stop, cells, dog, work, flags, words)


@jit
def localize(samples: np.ndarray, shapes: np.ndarray, listed: np.ndarray, blocks: np.ndarray) -> None:
    """`samples` holds every octave's levels; `shapes` gives each octave's start, height and stride in it."""
    for i in range(len(listed)):
        octave = int(listed[i, 3])
        stride = shapes[octave, 2]
        plane = shapes[octave, 1] * stride
        centre = shapes[octave, 0] + int(listed[i, 2]) * plane + int(listed[i, 1]) * stride + int(listed[i, 0])
        for k in range(27):
            at = centre + (k // 9 - 1) * plane + (k // 3 % 3 - 1) * stride + k % 3 - 1
            blocks[i, k] = (samples[at] - samples[at + plane]) - (samples[centre] - samples[centre + plane])


@jit
def patches(
    start: int, stop: int, samples: np.ndarray, shapes: np.ndarray, listed: np.ndarray, rings: np.ndarray
) -> None:
    count, one = PATCH_SAMPLES + 1, np.float32(1)  # the last sample is the centre
    across, down, values = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.float32)
    corners = np.empty(count, np.uint32)
    for i in range(start, stop):
        octave = int(listed[i, 3])
        height, stride = shapes[octave, 1], shapes[octave, 2]
        upper = samples[shapes[octave, 0] + int(listed[i, 2]) * height * stride :]
        lower = upper[stride:]
        x, y, sigma, gain = listed[i, 0], listed[i, 1], listed[i, 4], listed[i, 5]
        for k in range(PATCH_SAMPLES):
            across[k], down[k] = x + sigma * _RING_X[k], y + sigma * _RING_Y[k]
        across[-1], down[-1] = x, y
        for k in range(count):
            u = min(max(across[k], np.float32(0)), np.float32(stride - 1))
            v = min(max(down[k], np.float32(0)), np.float32(height - 1))
            left, top = min(np.floor(u), np.float32(stride - 2)), min(np.floor(v), np.float32(height - 2))
            across[k], down[k], corners[k] = u - left, v - top, np.int32(top) * np.int32(stride) + np.int32(left)
        for k in range(count):
            at, after = corners[k], corners[k] + np.uint32(1)
            a = upper[at] + across[k] * (upper[after] - upper[at])
            b = lower[at] + across[k] * (lower[after] - lower[at])
            values[k] = a + down[k] * (b - a)
        centre = values[-1]
        for k in range(PATCH_SAMPLES):
            contrast = gain * (values[k] - centre)
            rings[i, k] = np.int32(np.float32(128) + np.float32(127.5) * contrast / (one + abs(contrast)))
