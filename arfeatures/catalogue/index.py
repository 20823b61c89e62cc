"""One nearest-neighbour index over the descriptors of every target.

It is a k-means tree of two levels. A query scans a fixed number of descriptors, whatever the catalogue's size.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from arfeatures.catalogue.views import DESCRIPTOR_SCALE
from arfeatures.detect.describe import DESCRIPTOR_LENGTH
from arfeatures.native import helper, in_bands, jit

BLOCK = 64  # descriptors scored at once, stored a dimension to a row; also the leaves of a branch
LEAF = 128  # descriptors, on average
EXACT = 2560  # descriptors; a catalogue no larger is searched exactly
SCAN = 1100  # descriptors scanned for a query in a larger one
BRANCHES_PROBED = 8
LEAVES_PROBED = 10
NEIGHBOURS = 4
FLOOR = 0.5  # similarity; missing neighbours are reported as row 0 at this
SAMPLES_PER_CENTRE = 16
KMEANS_ROUNDS = 3
MAX_CENTRES = 384  # compared with each descriptor; more are found in two steps, so that building stays linear
MIN_BAND = 100  # queries; fewer are not worth a thread
_LOWEST = np.int64(-32768)


class Index:
    def __init__(self, descriptors: np.ndarray) -> None:
        """`descriptors` is int8 (n, DESCRIPTOR_LENGTH), each DESCRIPTOR_SCALE long."""
        centres, self._order, counts = _branches(descriptors)
        self._branch_count, self._branches = len(centres), _in_blocks(centres, np.arange(len(centres)))
        self._leaves = np.zeros((len(centres), DESCRIPTOR_LENGTH * BLOCK), np.int8)
        sizes = np.zeros((len(centres), BLOCK), np.int64)
        if len(descriptors) <= EXACT:
            sizes[0, 0] = len(descriptors)
        else:
            for branch, centres, leaf_sizes in _subdivide(descriptors, self._order, counts, [BLOCK] * len(counts)):
                self._leaves[branch], sizes[branch] = centres.T.ravel(), leaf_sizes
        self._order = self._order.astype(np.int32)
        self._leaf_starts = np.concatenate([[0], np.cumsum(sizes)])
        self._blocks = _in_blocks(descriptors, self._order)

    def search(self, descriptors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For unit descriptors: the rows (n, NEIGHBOURS) of the nearest found, best first, and their similarities."""
        queries = np.rint(descriptors * DESCRIPTOR_SCALE).astype(np.int8)
        rows, scores = (np.empty((len(queries), NEIGHBOURS), np.int32) for _ in range(2))
        tree = (self._branches, self._branch_count, self._leaves, self._leaf_starts, self._blocks)
        in_bands(_search, len(queries), MIN_BAND, queries, *tree, rows, scores)
        return self._order[rows], scores * np.float32(DESCRIPTOR_SCALE**-2)


def _in_blocks(rows: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The rows in that order, a block to a row. The last block is filled up with rows that are never scored."""
    ordered = rows.take(np.concatenate([order, np.zeros(-len(order) % BLOCK, int)]), axis=0)
    return ordered.reshape(-1, BLOCK, DESCRIPTOR_LENGTH).swapaxes(1, 2).reshape(-1, BLOCK * DESCRIPTOR_LENGTH)


def _branches(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `_cluster`, into about as many clusters as fill a branch each."""
    if (count := -(-len(rows) // (LEAF * BLOCK))) == 1:
        return rows[:1], np.arange(len(rows)), np.array([len(rows)])
    if count <= MAX_CENTRES:
        return _cluster(rows, count)
    _, order, sizes = _cluster(rows, BLOCK)
    _, centres, parts = zip(*_subdivide(rows, order, sizes, (-(-sizes // (LEAF * BLOCK))).tolist()), strict=True)
    return np.concatenate(centres), order, np.concatenate(parts)


def _subdivide(
    rows: np.ndarray, order: np.ndarray, sizes: np.ndarray, counts: Sequence[int]
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Split each cluster into so many, sorting `order` in place. Gives its number, and their centres and sizes."""
    for number, members in enumerate(np.split(order, np.cumsum(sizes)[:-1])):
        if len(members):
            centres, inner, inner_sizes = _cluster(rows.take(members, axis=0), counts[number])
            members[:] = members[inner]
            yield number, centres, inner_sizes


def _cluster(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Spherical k-means: the centres, the rows' order by cluster, and each cluster's size."""

    def assign(points: np.ndarray) -> np.ndarray:
        labels = np.empty(len(points), np.uint16)
        in_bands(_assign, len(points), 40 * MIN_BAND, points, _in_blocks(centres, np.arange(count)), count, labels)
        return labels

    sample = rows[np.random.default_rng(0).integers(len(rows), size=count * SAMPLES_PER_CENTRE)]
    centres = sample[:count]
    for _ in range(KMEANS_ROUNDS):
        slots = assign(sample).astype(int)[:, None] * DESCRIPTOR_LENGTH + np.arange(DESCRIPTOR_LENGTH)
        sums = np.bincount(slots.ravel(), sample.ravel(), centres.size).reshape(centres.shape)
        centres = np.rint(sums * DESCRIPTOR_SCALE / (np.linalg.norm(sums, axis=1, keepdims=True) + 1)).astype(np.int8)
    labels = assign(rows)
    return centres, np.argsort(labels, kind="stable"), np.bincount(labels, minlength=count)


@helper
def _keep_best(
    query: np.ndarray,
    blocks: np.ndarray,
    start: int,
    stop: int,
    scratch: np.ndarray,
    rows: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Score rows `start` to `stop` of `blocks`, and merge them into the sorted `rows` and `scores`."""
    for block in range(start // BLOCK, (stop + BLOCK - 1) // BLOCK):
        values, highest = blocks[block], np.int16(-32768)
        for lane in range(len(scratch)):
            total = np.int16(0)
            for k in range(DESCRIPTOR_LENGTH):
                total = np.int16(total + query[k] * values[k * BLOCK + lane])
            scratch[lane], highest = total, max(highest, total)
        if highest > scores[-1]:
            worst = scores[-1]
            for row in range(max(start, block * BLOCK), min(stop, (block + 1) * BLOCK)):
                score, at = scratch[row & (BLOCK - 1)], len(scores) - 1
                if score > worst:
                    while at and score > scores[at - 1]:
                        rows[at], scores[at] = rows[at - 1], scores[at - 1]
                        at -= 1
                    rows[at], scores[at] = row, score
                    worst = scores[-1]


@helper
def _clear(rows: np.ndarray, scores: np.ndarray, floor: int) -> None:
    for at in range(len(rows)):
        rows[at], scores[at] = 0, floor


@jit
def _assign(start: int, stop: int, points: np.ndarray, centres: np.ndarray, count: int, labels: np.ndarray) -> None:
    scratch, row, score = np.empty(BLOCK, np.int16), np.empty(1, np.int32), np.empty(1, np.int32)
    for i in range(start, stop):
        _clear(row, score, _LOWEST)
        _keep_best(points[i], centres, np.int64(0), count, scratch, row, score)
        labels[i] = row[0]


@jit
def _search(
    start: int,
    stop: int,
    queries: np.ndarray,
    branches: np.ndarray,
    branch_count: int,
    leaves: np.ndarray,
    leaf_starts: np.ndarray,
    blocks: np.ndarray,
    rows: np.ndarray,
    scores: np.ndarray,
) -> None:
    scratch = np.empty(BLOCK, np.int16)
    near_branches = np.empty((2, min(BRANCHES_PROBED, branch_count)), np.int32)
    near_leaves = np.empty((2, LEAVES_PROBED), np.int32)
    for i in range(start, stop):
        _clear(near_branches[0], near_branches[1], _LOWEST)
        _clear(near_leaves[0], near_leaves[1], _LOWEST)
        _clear(rows[i], scores[i], int(FLOOR * DESCRIPTOR_SCALE**2))
        _keep_best(queries[i], branches, np.int64(0), branch_count, scratch, near_branches[0], near_branches[1])
        for branch in near_branches[0]:
            _keep_best(
                queries[i], leaves, branch * BLOCK, (branch + 1) * BLOCK, scratch, near_leaves[0], near_leaves[1]
            )
        left = SCAN
        for leaf in near_leaves[0]:
            if left > 0:
                _keep_best(queries[i], blocks, leaf_starts[leaf], leaf_starts[leaf + 1], scratch, rows[i], scores[i])
                left -= leaf_starts[leaf + 1] - leaf_starts[leaf]
