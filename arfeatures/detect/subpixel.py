"""Fits the peak of each extremum's neighbourhood."""

import math

import numpy as np

from arfeatures.detect.backend import RESPONSE
from arfeatures.native import jit
from arfeatures.quadratic import quadratic_peak

MAX_OFFSET = 0.75  # samples; the true peak is nearer to the extremum than to its neighbours, or nearly so
# A blob's difference of Gaussians is no parabola, and fitting one would pull positions towards the nearest sample.
# Its fourth root has no fourth-order term. The lift, in peak heights, keeps that root tame near zero.
BLOB_LIFT = 0.1


@jit
def refine(table: np.ndarray, offsets: np.ndarray) -> None:
    """For a table of `Extrema`, fill in the offsets (n, 3) in x, y and layer."""
    flattened = np.empty(9)
    for i in range(len(table)):
        finer, own, coarser, gain = table[i], table[i][9:], table[i][18:], 1 / table[i, RESPONSE]
        bend = min(gain * (finer[4] + coarser[4]), -1e-6)
        layer = min(max(0.5 * gain * (finer[4] - coarser[4]) / bend, -0.5), 0.5)
        # Peaks drift with scale, so the position is fitted in a layer interpolated at the peak's own scale.
        a, b, c = gain * layer * (layer - 1) / 2, gain * (1 - layer * layer), gain * layer * (layer + 1) / 2
        for k in range(9):
            drop = a * (finer[k] - finer[4]) + b * own[k] + c * (coarser[k] - coarser[4])
            flattened[k] = math.sqrt(math.sqrt(max(drop + (1 + BLOB_LIFT), BLOB_LIFT / 5)))
        x, y = quadratic_peak(flattened)
        offsets[i, 0], offsets[i, 1] = min(max(x, -MAX_OFFSET), MAX_OFFSET), min(max(y, -MAX_OFFSET), MAX_OFFSET)
        offsets[i, 2] = layer
