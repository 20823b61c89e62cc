"""Orientation and descriptor of each patch of rings, from two small networks that training/ fits.

On rings a rotation is a cyclic shift. So one axis-aligned patch serves both steps, and is read back once.
"""

from __future__ import annotations

import functools
import math
from importlib import resources

import numpy as np

from arfeatures.detect.layout import PATCH_SAMPLES, SPOKES
from arfeatures.native import helper, in_bands, jit

DESCRIPTOR_LENGTH = 32
BATCH = 48  # patches whose activations stay in cache together
MAX_WIDTH = 264  # of a layer, padded so that rows do not share cache sets
MIN_BAND = 150  # patches; fewer are not worth a thread

Layer = tuple[np.ndarray, np.ndarray]  # weights (outputs, inputs) and biases


@functools.cache
def _networks() -> tuple[tuple[Layer, ...], tuple[Layer, ...]]:
    with resources.files(__package__).joinpath("networks.npz").open("rb") as file, np.load(file) as saved:
        arrays = {name: saved[name].astype(np.float32) for name in saved.files}
    orientation, descriptor = (
        tuple((arrays[f"{name}_weights{i}"], arrays[f"{name}_biases{i}"]) for i in range(depth))
        for name, depth in (("orientation", 2), ("descriptor", 3))
    )
    return orientation, descriptor


def describe(rings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Angles (n,) in radians, clockwise from the x axis, and unit descriptors (n, DESCRIPTOR_LENGTH)."""
    angles = np.empty(len(rings), np.float32)
    descriptors = np.empty((len(rings), DESCRIPTOR_LENGTH), np.float32)
    in_bands(_describe_band, len(rings), MIN_BAND, rings, *_networks(), angles, descriptors)
    return angles, descriptors


@helper
def _apply(layer: Layer, inputs: np.ndarray, outputs: np.ndarray, floor: float) -> None:
    """A dense layer, three inputs by four outputs at a time: twelve sums fill the vector registers.

    This runs at the speed of one BLAS thread, and its rounding does not depend on how many threads there are.
    """
    weights, biases = layer
    for j in range(0, len(weights), 4):
        for i in range(0, len(inputs), 3):
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = np.float32(0)
            for k in range(weights.shape[1]):
                a, b, c = inputs[i, k], inputs[i + 1, k], inputs[i + 2, k]
                w = weights[j, k]
                a0, b0, c0 = a0 + a * w, b0 + b * w, c0 + c * w
                w = weights[j + 1, k]
                a1, b1, c1 = a1 + a * w, b1 + b * w, c1 + c * w
                w = weights[j + 2, k]
                a2, b2, c2 = a2 + a * w, b2 + b * w, c2 + c * w
                w = weights[j + 3, k]
                a3, b3, c3 = a3 + a * w, b3 + b * w, c3 + c * w
            outputs[i, j], outputs[i, j + 1], outputs[i, j + 2], outputs[i, j + 3] = a0, a1, a2, a3
            outputs[i + 1, j], outputs[i + 1, j + 1], outputs[i + 1, j + 2], outputs[i + 1, j + 3] = b0, b1, b2, b3
            outputs[i + 2, j], outputs[i + 2, j + 1], outputs[i + 2, j + 2], outputs[i + 2, j + 3] = c0, c1, c2, c3
    for i in range(len(inputs)):
        for j in range(len(weights)):
            outputs[i, j] = max(outputs[i, j] + biases[j], np.float32(floor))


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


@jit
def _describe_band(
    start: int,
    stop: int,
    rings: np.ndarray,
    orientation: tuple[Layer, ...],
    descriptor: tuple[Layer, ...],
    angles: np.ndarray,
    descriptors: np.ndarray,
) -> None:
    patches, upright = np.empty((BATCH, PATCH_SAMPLES), np.float32), np.empty((BATCH, PATCH_SAMPLES), np.float32)
    first_hidden, second_hidden = np.empty((BATCH, MAX_WIDTH), np.float32), np.empty((BATCH, MAX_WIDTH), np.float32)
    outputs = np.empty((BATCH, DESCRIPTOR_LENGTH), np.float32)
    rectified, linear = 0.0, -1e30
    for first in range(start, stop, BATCH):
        for i in range(BATCH):
            _standardize(rings[min(first + i, stop - 1)], patches[i])
        _apply(orientation[0], patches, first_hidden, rectified)
        _apply(orientation[1], first_hidden, outputs, linear)
        for i in range(BATCH):
            turn = _peak(outputs[i])
            angles[min(first + i, stop - 1)] = turn * 2 * math.pi / SPOKES
            part = np.float32(turn - int(turn))
            for spoke in range(SPOKES):
                a, b = (spoke + int(turn)) % SPOKES, (spoke + int(turn) + 1) % SPOKES
                for ring in range(0, PATCH_SAMPLES, SPOKES):
                    upright[i, ring + spoke] = (np.float32(1) - part) * patches[i, ring + a] + part * patches[
                        i, ring + b
                    ]
        _apply(descriptor[0], upright, first_hidden, rectified)
        _apply(descriptor[1], first_hidden, second_hidden, rectified)
        _apply(descriptor[2], second_hidden, outputs, linear)
        for i in range(min(BATCH, stop - first)):
            squares = np.float32(1e-12)
            for k in range(DESCRIPTOR_LENGTH):
                squares += outputs[i, k] * outputs[i, k]
            for k in range(DESCRIPTOR_LENGTH):
                descriptors[first + i, k] = outputs[i, k] / math.sqrt(squares)
