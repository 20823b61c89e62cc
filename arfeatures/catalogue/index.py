"""Nearest neighbours among descriptors: a k-means tree over 4-bit codes, with a beam search.

A query scans a bounded number of codes on each level, and a hundred thousand targets need three levels.
"""

import math
from typing import NamedTuple

import numpy as np

from arfeatures.catalogue.codes import CODE_BYTES, DESCRIPTOR_SCALE, OFFSET, STEP, decode, encode
from arfeatures.catalogue.pages import Table
from arfeatures.detect.describe import DESCRIPTOR_LENGTH
from arfeatures.native import helper, in_bands, inlined, jit
from arfeatures.simd import LANES, at_least, load, local, trailing_zeros

BLOCK = 64  # codes scored at once, stored a byte of each to a row
EXACT = 2048  # codes; no more than these are searched exactly
LEAF, FANOUT, MAX_FANOUT = 128, 64, 256  # codes in a leaf and children of a node, on average; and children at most
BEAM = 10  # nodes followed on each level
SCAN, MAX_LEAF = 1200, 3 * LEAF  # codes scanned for a query: in all, and of one leaf
NEIGHBOURS = 4
FLOOR = 0.5  # similarity; missing neighbours are reported as row 0 at this
SAMPLES_PER_CENTRE, MIN_SAMPLES, KMEANS_ROUNDS = 16, 1024, 3
MIN_BAND = 100  # queries; fewer are not worth a thread
_AT_ONCE = 1 << 16  # codes decoded
_LOWEST = -32768


class Index(NamedTuple):
    """Node 0 is the root, and the last one is empty."""

    depth: int  # levels of nodes below the root
    centres: Table  # in blocks
    children: Table  # each node's start and stop: among the nodes, or on the last level among the codes
    codes: Table  # in blocks

    def search(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For int8 descriptors: the rows (n, NEIGHBOURS) of the nearest found, best first, and their similarities."""
        nodes = np.zeros((len(queries), 1), np.int32)
        for _ in range(self.depth):
            nodes = _nearest(queries, self.centres, self.children.take(nodes), BEAM, _LOWEST)[0] % len(self.children)
        spans = self.children.take(nodes)
        if self.depth:
            lengths = np.minimum(spans[..., 1] - spans[..., 0], MAX_LEAF)
            spans[..., 1] = spans[..., 0] + lengths * (lengths.cumsum(axis=1) - lengths < SCAN)
        rows, scores = _nearest(queries, self.codes, spans, NEIGHBOURS, int(FLOOR * DESCRIPTOR_SCALE**2))
        return np.maximum(rows, 0), scores * np.float32(DESCRIPTOR_SCALE**-2)

    def codes_at(self, rows: np.ndarray) -> np.ndarray:
        self.codes.check(np.add.outer(rows // BLOCK, (0, 1)))
        return self.codes.rows.reshape(-1, CODE_BYTES, BLOCK)[rows // BLOCK, :, rows % BLOCK]


def build(codes: np.ndarray) -> tuple[Index, np.ndarray]:
    """The index, and which of the codes each of its rows is."""
    depth = 0 if len(codes) <= EXACT else 1 + max(math.ceil(math.log(len(codes) / LEAF / MAX_FANOUT, FANOUT)), 0)
    order, spans, nodes = np.arange(len(codes), dtype=np.int32), np.array([[0, len(codes)]]), 1
    centres, children = [np.zeros((1, CODE_BYTES), np.uint8)], []
    for level in reversed(range(depth)):
        below = []
        for start, stop in spans.tolist():
            count = min(math.ceil((stop - start) / LEAF / FANOUT**level), MAX_FANOUT)
            own, inner, sizes = _cluster(codes.take(order[start:stop], axis=0), count)
            order[start:stop], ends = order[start:stop][inner], start + sizes.cumsum()
            below.append(np.column_stack([ends - sizes, ends]))
            centres.append(own)
            children.append((nodes, nodes := nodes + len(own)))
        spans = np.concatenate(below)
    links = np.vstack([*children, spans, (0, 0)]).astype(np.int32)
    return Index(depth, _in_blocks(np.concatenate(centres)), Table(links), _in_blocks(codes.take(order, axis=0))), order


def _in_blocks(codes: np.ndarray) -> Table:
    whole, blocks = len(codes) // BLOCK, np.zeros((-(-len(codes) // BLOCK), CODE_BYTES, BLOCK), np.uint8)
    blocks[:whole] = codes[: whole * BLOCK].reshape(whole, BLOCK, CODE_BYTES).swapaxes(1, 2)
    blocks[whole:, :, : len(codes) % BLOCK] = codes[whole * BLOCK :].T
    return Table(blocks.reshape(-1, CODE_BYTES * BLOCK))


def _cluster(codes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Spherical k-means: the centres that have members, the codes' order by cluster, and each cluster's size.

    Within a cluster the nearest to its centre come last. They are what a deck's template repeats a thousand times, and
    a scan that is cut short must not spend itself on those.
    """

    def assign(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spans = np.full((len(points), 1, 2), (0, count), np.int32)
        labels, scores = _nearest(points, _in_blocks(centres), spans, 1, _LOWEST)
        return labels[:, 0], scores[:, 0]

    drawn = np.random.default_rng(0).integers(len(codes), size=max(count * SAMPLES_PER_CENTRE, MIN_SAMPLES))
    centres, sample = codes[drawn[:count]], decode(codes[drawn])
    for _ in range(KMEANS_ROUNDS):
        slots = assign(sample)[0][:, None] * DESCRIPTOR_LENGTH + np.arange(DESCRIPTOR_LENGTH)
        sums = np.bincount(slots.ravel(), sample.ravel(), count * DESCRIPTOR_LENGTH).reshape(count, -1)
        centres = encode(sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1))
    keys = np.empty(len(codes), np.uint16)  # the cluster, and then a byte of the similarity
    for start in range(0, len(codes), _AT_ONCE):
        labels, scores = assign(decode(codes[start : start + _AT_ONCE]))
        keys[start : start + _AT_ONCE] = labels << 8 | scores.clip(0) >> 7
    sizes = np.bincount(keys >> 8, minlength=count)
    return centres[sizes > 0], np.argsort(keys, kind="stable"), sizes[sizes > 0]


def _nearest(
    queries: np.ndarray, blocks: Table, spans: np.ndarray, count: int, floor: int
) -> tuple[np.ndarray, np.ndarray]:
    """Among each query's spans (n, k, 2) of rows: the best rows (n, count), or -1, and their dot products."""
    blocks.check((spans + np.array([0, BLOCK - 1], np.int32)) // BLOCK)
    rows, scores = (np.full((len(queries), count), value, np.int32) for value in (-1, floor))
    in_bands(_scan, len(queries), MIN_BAND * (1 if count > 1 else 20), queries, blocks.rows, spans, rows, scores)
    return rows, scores


@jit
def _scan(
    start: int,
    stop: int,
    queries: np.ndarray,
    blocks: np.ndarray,
    spans: np.ndarray,
    rows: np.ndarray,
    scores: np.ndarray,
) -> None:
    for i in range(start, stop):
        total = 0
        for k in range(DESCRIPTOR_LENGTH):
            total += queries[i, k]
        for span in spans[i]:
            _keep_best(queries[i], OFFSET * total, blocks, span[0], span[1], rows[i], scores[i])


@helper
def _keep_best(
    query: np.ndarray,
    bias: int,
    blocks: np.ndarray,
    start: int,
    stop: int,
    rows: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Score rows `start` to `stop` of `blocks`, and merge them into the sorted `rows` and `scores`."""
    scratch = local(BLOCK, np.int16)
    for block in range(start // BLOCK, (stop + BLOCK - 1) // BLOCK if stop > start else 0):
        values, highest = blocks[block], np.int16(_LOWEST)
        for lane in range(BLOCK):
            total = np.int16(0)
            for k in range(CODE_BYTES):
                byte = np.int16(values[k * BLOCK + lane])
                total = np.int16(total + query[k] * (byte & 15) + query[k + CODE_BYTES] * (byte >> 4))
            total = np.int16(STEP * total + bias)
            scratch[lane], highest = total, max(highest, total)
        if highest > scores[-1]:
            first, stop_lane = max(start - block * BLOCK, 0), min(stop - block * BLOCK, BLOCK)
            lanes = _lanes_above(scratch, scores[-1]) >> first << first & ~(-2 << stop_lane - 1)
            while lanes:
                lane, lanes, at = trailing_zeros(lanes), lanes & lanes - 1, len(scores) - 1
                if scratch[lane] > scores[at]:
                    while at and scratch[lane] > scores[at - 1]:
                        rows[at], scores[at] = rows[at - 1], scores[at - 1]
                        at -= 1
                    rows[at], scores[at] = block * BLOCK + lane, scratch[lane]


@inlined
def _lanes_above(scores: np.ndarray, bound: int) -> int:
    """A bit for each of a block's."""
    lanes = 0
    for first in range(0, BLOCK, LANES):
        lanes |= at_least(load(scores, first), bound + 1) << first
    return lanes
