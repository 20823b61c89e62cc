"""The trees of medoids through which MindAR searches a keyframe's descriptors."""

from typing import Any

import numpy as np

LEAF_POINTS = 16
BRANCHES = 8
TRIALS = 32  # random sets of centres, of which the tightest is kept


def cluster_tree(words: np.ndarray) -> dict[str, Any]:
    """For descriptors (n, WORDS)."""
    distances = np.bitwise_count(words[:, None] ^ words).sum(axis=2, dtype=np.int16)
    return {"rootNode": _node(np.arange(len(words)), None, distances, np.random.default_rng(0))}


def _node(members: np.ndarray, centre: int | None, distances: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    if len(members) > LEAF_POINTS:
        trials = members[rng.integers(len(members), size=(TRIALS, BRANCHES))]
        reach = distances[:, members][trials]
        best = reach.min(axis=1).sum(axis=1).argmin()
        nearest = trials[best, reach[best].argmin(axis=0)]
        if len(centres := np.unique(nearest).tolist()) > 1:
            children = [_node(members[nearest == each], each, distances, rng) for each in centres]
            return {"centerPointIndex": centre, "leaf": False, "children": children}
    return {"centerPointIndex": centre, "leaf": True, "pointIndexes": members.tolist()}
