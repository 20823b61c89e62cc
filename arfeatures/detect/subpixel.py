"""Fits the peak of every 3x3 neighbourhood at once."""

import numpy as np

from arfeatures.quadratic import quadratic_peak

MAX_OFFSET = 0.75  # samples; the true peak is nearer to the extremum than to its neighbours, or nearly so
# A blob's difference of Gaussians is no parabola, and fitting one would pull positions towards the nearest sample.
# Its fourth root has no fourth-order term. The lift, in peak heights, keeps that root tame near zero.
BLOB_LIFT = 0.1


def refine(blocks: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """Offsets in x, y and layer (3, n), from 3x3x3 neighbourhoods (n, 27) given relative to their centres."""
    finer, own, coarser = np.ascontiguousarray(blocks.T).reshape(3, 9, -1) / responses
    bend = np.minimum(finer[4] + coarser[4], -1e-6)
    layer = (0.5 * (finer[4] - coarser[4]) / bend).clip(-0.5, 0.5)
    # Peaks drift with scale, so the position is fitted in a layer interpolated at the peak's own scale.
    drop = own + layer * (0.5 * (coarser - finer)) + (0.5 * layer**2) * (finer + coarser - 2 * own)
    flattened = np.sqrt(np.sqrt(np.maximum(drop - drop[4] + (1 + BLOB_LIFT), BLOB_LIFT / 5)))
    position = quadratic_peak(flattened).clip(-MAX_OFFSET, MAX_OFFSET)
    return np.array([*position, layer], np.float32)
