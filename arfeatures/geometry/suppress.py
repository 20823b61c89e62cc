"""Non-maximum suppression on outlines."""

import math

import numpy as np
from numpy.typing import ArrayLike

from arfeatures.errors import ArFeaturesError
from arfeatures.geometry import overlap


def suppress(
    outlines: ArrayLike,
    scores: ArrayLike,
    max_outputs: int | None = None,
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
    soft_sigma: float = 0.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Non-maximum suppression: the indices of the outlines kept, best first, and their scores.

    Parameters
    ----------
    outlines
        Boxes (n, 4), as two opposite corners, or convex quadrilaterals (n, 4, 2).
    scores
        (n,).
    max_outputs
        How many to keep at most.
    iou_threshold
        Each one kept removes those that overlap it by more.
    score_threshold
        Only higher scores are kept.
    soft_sigma
        Above 0, a smaller overlap multiplies the score by `exp(-0.5 * iou**2 / soft_sigma)`.
    """
    corners, live, is_box = _checked(outlines, scores)
    if not (0 <= iou_threshold <= 1 and soft_sigma >= 0 and not math.isnan(score_threshold)):
        raise ArFeaturesError("iou_threshold must be from 0 to 1, soft_sigma 0 or more, and score_threshold a number")
    if max_outputs is not None and max_outputs < 0:
        raise ArFeaturesError(f"max_outputs must be 0 or more, not {max_outputs}")
    low, high = corners.min(axis=1), corners.max(axis=1)
    areas = (high - low).prod(axis=1)
    kept: list[int] = []
    left = np.flatnonzero(live > score_threshold)
    while len(left) and (max_outputs is None or len(kept) < max_outputs):
        best = left[live[left].argmax()]
        kept.append(best)
        left = left[left != best]
        shared = (np.minimum(high[left], high[best]) - np.maximum(low[left], low[best])).clip(0).prod(axis=1)
        ious = shared / np.maximum(areas[left] + areas[best] - shared, np.finfo(float).tiny)
        if not is_box:
            ious[shared > 0] = [overlap(corners[best], corners[other]) for other in left[shared > 0]]
        if soft_sigma > 0:
            live[left] *= np.exp(-0.5 * ious**2 / soft_sigma)
        left = left[(ious <= iou_threshold) & (live[left] > score_threshold)]
    return np.array(kept, int), live[kept]


def _checked(outlines: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray, bool]:
    try:
        corners, live = np.array(outlines, float), np.array(scores, float)
    except (TypeError, ValueError) as error:
        raise ArFeaturesError(f"outlines and scores must be arrays of numbers: {error}") from error
    corners = corners.reshape(0, 4) if corners.size == 0 else corners
    if corners.shape[1:] not in ((4,), (4, 2)) or live.shape != corners.shape[:1]:
        raise ArFeaturesError(f"outlines are (n, 4) or (n, 4, 2) and scores (n,), not {corners.shape} and {live.shape}")
    if not (np.isfinite(corners).all() and np.isfinite(live).all()):
        raise ArFeaturesError("outlines and scores must be finite")
    if corners.ndim == 2:
        return corners.reshape(-1, 2, 2), live, True
    sides = np.roll(corners, -1, axis=1) - corners
    turns = sides[..., 0] * np.roll(sides[..., 1], -1, axis=1) - sides[..., 1] * np.roll(sides[..., 0], -1, axis=1)
    if (bent := (turns > 0).any(axis=1) & (turns < 0).any(axis=1)).any():
        raise ArFeaturesError(f"outline {bent.argmax()} is not convex: give its corners in order around it")
    return corners, live, False
