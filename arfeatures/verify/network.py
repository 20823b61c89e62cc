"""A small network that labels cells and weighs the verdict. `python -m training.verifier` fits it on rendered cases.

A cell alone is often ambiguous, so each layer also gives it its neighbours' mean, the whole picture's, and how far it
is enclosed: whether a feature turns up on all four sides of it. What is enclosed by matching print is no cover.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

WEIGHTS = Path(__file__).with_name("weights.npz")
LAYERS = 2  # that mix cells
ENCLOSING = 6  # of a cell's features, the first so many are looked for in the four directions


class Beliefs(NamedTuple):
    cells: np.ndarray  # (rows, columns, 3): the probabilities of matching, covered and contradicting
    verdict: np.ndarray  # (3,): the logits of the target, another print, and nothing like it


@functools.cache
def _weights() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS) as stored:
        return dict(stored)


def infer(
    cues: np.ndarray, seen: np.ndarray, summary: np.ndarray, weights: dict[str, np.ndarray] | None = None
) -> Beliefs:
    """`cues` is (rows, columns, n), `seen` says which cells count, and `summary` describes the registration."""
    w, mask, count = weights or _weights(), seen[..., None].astype(np.float32), max(np.count_nonzero(seen), 1)
    features = np.maximum(cues @ w["cues"] + w["cues_bias"], 0) * mask
    for layer in range(LAYERS):
        near = cv2.boxFilter(features, -1, (3, 3), borderType=cv2.BORDER_CONSTANT)
        mixed = features @ w[f"own{layer}"] + near @ w[f"near{layer}"] + _enclosure(features) @ w[f"enclosure{layer}"]
        mixed += features.sum(axis=(0, 1)) / count @ w[f"whole{layer}"] + w[f"bias{layer}"]
        features = np.maximum(mixed, 0) * mask
    odds = np.exp((features @ w["labels"] + w["labels_bias"]).clip(-30, 30))
    total = features.sum(axis=(0, 1))
    pooled = np.concatenate([total / count, np.log1p(total) / 4, summary])
    verdict = np.maximum(pooled @ w["pooled"] + w["pooled_bias"], 0) @ w["verdict"] + w["verdict_bias"]
    return Beliefs(odds / odds.sum(axis=2, keepdims=True), verdict)


def _enclosure(features: np.ndarray) -> np.ndarray:
    own, reach = features[..., :ENCLOSING], np.maximum.accumulate
    up, down, left, right = reach(own), reach(own[::-1])[::-1], reach(own, 1), reach(own[:, ::-1], 1)[:, ::-1]
    upright, level = np.minimum(up, down), np.minimum(left, right)
    return np.concatenate([np.minimum(upright, level), np.maximum(upright, level)], axis=2)
