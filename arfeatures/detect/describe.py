"""Orientation and descriptor of each patch of rings, from two small networks that training/ fits.

On rings a rotation is a cyclic shift. So one axis-aligned patch serves both steps.
"""

import functools
import math
from importlib import resources
from typing import NamedTuple

import numpy as np

from arfeatures import simd
from arfeatures.detect.layout import PATCH_SAMPLES, SPOKES
from arfeatures.native import helper, in_bands, jit
from arfeatures.simd import LANES, load, maximum, store

DESCRIPTOR_LENGTH = 32
BATCH = 32  # patches whose activations stay in cache together
MAX_WIDTH = 272  # of a layer, padded so that rows do not share cache sets
MIN_BAND = 150  # patches; fewer are not worth a thread
BLOCK = 2 * LANES  # outputs that are summed together


class Networks(NamedTuple):
    """Each layer is a matrix (inputs + 1, outputs), whose last row holds the biases."""

    orientation: tuple[np.ndarray, ...]
    descriptor: tuple[np.ndarray, ...]


@functools.cache
def networks() -> Networks:
    with resources.files(__package__).joinpath("networks.npz").open("rb") as file, np.load(file) as saved:
        return Networks(
            *(
                tuple(np.vstack([saved[f"{name}_weights{i}"].T, saved[f"{name}_biases{i}"]]) for i in range(depth))
                for name, depth in (("orientation", 2), ("descriptor", 3))
            )
        )


@functools.cache
def _in_blocks() -> Networks:
    """Each layer as (blocks, inputs + 1, BLOCK), so that a block's weights are read in order."""

    def blocked(layer: np.ndarray) -> np.ndarray:
        blocks = np.pad(layer, ((0, 0), (0, -layer.shape[1] % BLOCK))).reshape(len(layer), -1, BLOCK).swapaxes(0, 1)
        aligned = simd.zeros(blocks.size).reshape(blocks.shape)
        aligned[:] = blocks
        return aligned

    return Networks(*(tuple(map(blocked, layers)) for layers in networks()))


def describe(rings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Angles (n,) in radians, clockwise from the x axis, and unit descriptors (n, DESCRIPTOR_LENGTH)."""
    angles = np.empty(len(rings), np.float32)
    descriptors = np.empty((len(rings), DESCRIPTOR_LENGTH), np.float32)
    in_bands(_describe_band, len(rings), MIN_BAND, rings, *_in_blocks(), angles, descriptors)
    return angles, descriptors


@helper
def _apply(layer: np.ndarray, inputs: np.ndarray, outputs: np.ndarray, floor: float) -> None:
    """A dense layer, four patches at a time. Unlike BLAS's, its rounding does not depend on the number of threads."""
    count, width = layer.shape[1] - 1, outputs.shape[1]
    for block in range(len(layer)):
        weights = layer[block]
        for i in range(0, BATCH, 4):
            a0 = b0 = c0 = d0 = load(weights, count * BLOCK)
            a1 = b1 = c1 = d1 = load(weights, count * BLOCK + LANES)
            for k in range(count):
                w0, w1 = load(weights, k * BLOCK), load(weights, k * BLOCK + LANES)
                a, b, c, d = inputs[i, k], inputs[i + 1, k], inputs[i + 2, k], inputs[i + 3, k]
                a0, b0, c0, d0 = a0 + a * w0, b0 + b * w0, c0 + c * w0, d0 + d * w0
                a1, b1, c1, d1 = a1 + a * w1, b1 + b * w1, c1 + c * w1, d1 + d * w1
            sums = a0, a1, b0, b1, c0, c1, d0, d1
            for k in range(8):
                store(outputs, (i + k // 2) * width + block * BLOCK + k % 2 * LANES, maximum(sums[k], floor))


@helper
def _standardize(rings: np.ndarray, patch: np.ndarray) -> None:
    total = squares = np.float32(0)
    for k in range(len(rings)):
        patch[k] = rings[k]
        total, squares = total + patch[k], squares + patch[k] * patch[k]
    mean = total / np.float32(PATCH_SAMPLES)
    gain = np.float32(1 / math.sqrt(squares / PATCH_SAMPLES - mean * mean + 1))
    for k in range(len(rings)):
        patch[k] = (patch[k] - mean) * gain


@helper
def _peak(votes: np.ndarray) -> float:
    """The best direction, in spokes."""
    best = 0
    for spoke in range(SPOKES):
        if votes[spoke] > votes[best]:
            best = spoke
    before, after = votes[(best - 1) % SPOKES], votes[(best + 1) % SPOKES]
    return (best + 0.5 * (before - after) / min(before + after - 2 * votes[best], -1e-6)) % SPOKES


@helper
def _turn(patch: np.ndarray, turn: float, twice: np.ndarray, upright: np.ndarray) -> None:
    whole, part = int(turn) % SPOKES, np.float32(turn - int(turn))
    for ring in range(0, PATCH_SAMPLES, SPOKES):
        for spoke in range(SPOKES):
            twice[spoke] = twice[SPOKES + spoke] = patch[ring + spoke]
        turned, result = twice[whole:], upright[ring:]
        for spoke in range(SPOKES):
            result[spoke] = turned[spoke] + part * (turned[spoke + 1] - turned[spoke])


@jit
def _describe_band(
    start: int,
    stop: int,
    rings: np.ndarray,
    orientation: tuple[np.ndarray, ...],
    descriptor: tuple[np.ndarray, ...],
    angles: np.ndarray,
    descriptors: np.ndarray,
) -> None:
    patches, upright = np.empty((BATCH, PATCH_SAMPLES), np.float32), np.empty((BATCH, PATCH_SAMPLES), np.float32)
    first_hidden, second_hidden = np.empty((BATCH, MAX_WIDTH), np.float32), np.empty((BATCH, MAX_WIDTH), np.float32)
    outputs = np.empty((BATCH, DESCRIPTOR_LENGTH), np.float32)
    twice, rectified, linear = np.empty(2 * SPOKES, np.float32), 0.0, -1e30
    for first in range(start, stop, BATCH):
        for i in range(BATCH):
            _standardize(rings[min(first + i, stop - 1)], patches[i])
        _apply(orientation[0], patches, first_hidden, rectified)
        _apply(orientation[1], first_hidden, outputs, linear)
        for i in range(BATCH):
            turn = _peak(outputs[i])
            angles[min(first + i, stop - 1)] = turn * 2 * math.pi / SPOKES
            _turn(patches[i], turn, twice, upright[i])
        _apply(descriptor[0], upright, first_hidden, rectified)
        _apply(descriptor[1], first_hidden, second_hidden, rectified)
        _apply(descriptor[2], second_hidden, outputs, linear)
        for i in range(min(BATCH, stop - first)):
            squares = np.float32(1e-12)
            for k in range(DESCRIPTOR_LENGTH):
                squares += outputs[i, k] * outputs[i, k]
            for k in range(DESCRIPTOR_LENGTH):
                descriptors[first + i, k] = outputs[i, k] / math.sqrt(squares)
