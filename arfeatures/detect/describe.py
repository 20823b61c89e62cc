"""Orientation and descriptor of each patch of rings, from two small networks that training/ fits.

On rings a rotation is a cyclic shift. So one axis-aligned patch serves both steps.
"""

import functools
import math
from collections.abc import Callable
from importlib import resources
from typing import NamedTuple

import numpy as np

from arfeatures import simd
from arfeatures.detect.layout import PATCH_SAMPLES, SPOKES
from arfeatures.native import helper, in_bands, inlined, jit
from arfeatures.simd import (
    LANES,
    WORDS,
    Vector,
    add_pairs,
    as_floats,
    full,
    load,
    load_words,
    maximum,
    no_sums,
    repeated_pair,
    store,
    total,
)

DESCRIPTOR_LENGTH = 32
BATCH = 18  # patches whose activations stay in cache together
MAX_WIDTH = 272  # of a layer, padded so that rows do not share cache sets
MIN_BAND = 150  # patches; fewer are not worth a thread
LENGTH = 32_700  # to which inputs and weights are scaled as 16-bit integers; their dot product then fits in 32 bits
_SPOKE_VECTORS = 0, SPOKES - LANES  # two that overlap cover a ring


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


class _Layer(NamedTuple):
    weights: np.ndarray  # int16 (blocks, pairs of inputs, LANES, 2), so that a block's are read in order
    scales: np.ndarray
    biases: np.ndarray


@functools.cache
def _quantized() -> list[tuple[_Layer, ...]]:
    def quantize(layer: np.ndarray) -> _Layer:
        layer = np.pad(layer, ((0, 0), (0, -layer.shape[1] % LANES))).astype(np.float32)
        scales = np.linalg.norm(layer[:-1], axis=0) / LENGTH + 1e-12
        blocks = np.rint(layer[:-1] / scales).reshape(len(layer) // 2, 2, -1, LANES).transpose(2, 0, 3, 1)
        weights = simd.zeros(blocks.size, np.int16).reshape(blocks.shape)
        weights[:] = blocks
        return _Layer(weights, scales, layer[-1].copy())

    return [tuple(map(quantize, layers)) for layers in networks()]


def describe(
    rows: np.ndarray, rings_of: Callable[[np.ndarray], np.ndarray] = np.asarray
) -> tuple[np.ndarray, np.ndarray]:
    """Angles (n,) in radians, clockwise from the x axis, and unit descriptors (n, DESCRIPTOR_LENGTH).

    The `rows` are rings, or what `rings_of` makes them from, a band on each core.
    """
    angles, layers = np.empty(len(rows), np.float32), _quantized()
    descriptors = np.empty((len(rows), DESCRIPTOR_LENGTH), np.float32)

    def band(start: int, stop: int) -> None:
        _describe(rings_of(rows[start:stop]), *layers, angles[start:stop], descriptors[start:stop])

    in_bands(band, len(rows), MIN_BAND)
    return angles, descriptors


@helper
def _apply(layer: _Layer, values: np.ndarray, floor: float, whole: np.ndarray, units: np.ndarray) -> None:
    """A dense layer, in place. Integers take half the time of floats."""
    pairs = layer.weights.shape[1]
    for i in range(BATCH):
        squares = full(1e-12)
        for at in range(i * MAX_WIDTH, i * MAX_WIDTH + 2 * pairs, LANES):
            squares = squares + load(values, at) * load(values, at)
        units[i] = math.sqrt(total(squares)) / LENGTH
    for i in range(BATCH):
        gain = 1 / units[i]
        for at in range(i * MAX_WIDTH, i * MAX_WIDTH + 2 * pairs, LANES):
            store(whole, at, gain * load(values, at))
    for block in range(len(layer.weights)):
        weights, scales, biases = (
            layer.weights[block],
            load(layer.scales, block * LANES),
            load(layer.biases, block * LANES),
        )
        for i in range(0, BATCH, 6):  # as many as there are registers for
            a = b = c = d = e = f = no_sums()
            for k in range(pairs):
                own, at = load_words(weights, k * WORDS), i * MAX_WIDTH + 2 * k
                a = add_pairs(a, own, repeated_pair(whole, at))
                b = add_pairs(b, own, repeated_pair(whole, at + MAX_WIDTH))
                c = add_pairs(c, own, repeated_pair(whole, at + 2 * MAX_WIDTH))
                d = add_pairs(d, own, repeated_pair(whole, at + 3 * MAX_WIDTH))
                e = add_pairs(e, own, repeated_pair(whole, at + 4 * MAX_WIDTH))
                f = add_pairs(f, own, repeated_pair(whole, at + 5 * MAX_WIDTH))
            for k in range(6):
                outputs = units[i + k] * scales * as_floats((a, b, c, d, e, f)[k]) + biases
                store(values, (i + k) * MAX_WIDTH + block * LANES, maximum(outputs, floor))


@helper
def _standardize(rings: np.ndarray, patch: np.ndarray) -> None:
    sums = squares = full(0.0)
    for k in range(0, PATCH_SAMPLES, LANES):
        sums, squares = sums + load(rings, k), squares + load(rings, k) * load(rings, k)
    mean = total(sums) / PATCH_SAMPLES
    gain = 1 / math.sqrt(total(squares) / PATCH_SAMPLES - mean * mean + 1)
    for k in range(0, PATCH_SAMPLES, LANES):
        store(patch, k, gain * (load(rings, k) - mean))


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
        for spoke in _SPOKE_VECTORS:
            store(twice, 2 * ring + spoke, load(patch, ring + spoke))
            store(twice, 2 * ring + SPOKES + spoke, load(patch, ring + spoke))
    for ring in range(0, PATCH_SAMPLES, SPOKES):
        for spoke in _SPOKE_VECTORS:
            before, after = load(twice, 2 * ring + whole + spoke), load(twice, 2 * ring + whole + spoke + 1)
            store(upright, ring + spoke, before + part * (after - before))


@inlined
def store_unit(descriptor: np.ndarray, low: Vector, high: Vector) -> None:
    """Its two halves, scaled to unit length."""
    gain = 1 / math.sqrt(total(low * low + high * high) + 1e-12)
    store(descriptor, 0, gain * low)
    store(descriptor, LANES, gain * high)


@jit
def _describe(
    rings: np.ndarray,
    orientation: tuple[_Layer, ...],
    descriptor: tuple[_Layer, ...],
    angles: np.ndarray,
    descriptors: np.ndarray,
) -> None:
    patches, values = np.empty((BATCH, PATCH_SAMPLES), np.float32), np.empty((BATCH, MAX_WIDTH), np.float32)
    whole, units = np.empty((BATCH, MAX_WIDTH), np.int16), np.empty(BATCH, np.float32)
    twice, linear = np.empty(2 * PATCH_SAMPLES, np.float32), -1e30
    for first in range(0, len(rings), BATCH):
        for i in range(BATCH):
            _standardize(rings[min(first + i, len(rings) - 1)], patches[i])
            for k in range(0, PATCH_SAMPLES, LANES):
                store(values[i], k, load(patches[i], k))
        for n, layer in enumerate(orientation):
            _apply(layer, values, 0.0 if n + 1 < len(orientation) else linear, whole, units)
        for i in range(BATCH):
            turn = _peak(values[i])
            angles[min(first + i, len(rings) - 1)] = turn * 2 * math.pi / SPOKES
            _turn(patches[i], turn, twice, values[i])
        for n, layer in enumerate(descriptor):
            _apply(layer, values, 0.0 if n + 1 < len(descriptor) else linear, whole, units)
        for i in range(min(BATCH, len(rings) - first)):
            store_unit(descriptors[first + i], load(values[i], 0), load(values[i], LANES))
