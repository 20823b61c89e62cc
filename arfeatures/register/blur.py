"""Estimates a frame's blur, from how the patches' second derivatives explain their residuals."""

import numpy as np

from arfeatures.geometry.linalg import eigenvalues, gauss_jordan
from arfeatures.native import allocating, helper
from arfeatures.register.drawing import TEXEL_VARIANCE
from arfeatures.register.patches import Blur

SHARP: Blur = (TEXEL_VARIANCE, 0.0, TEXEL_VARIANCE)  # of a sharp frame, and of every halving
MIN_BLUR, MAX_BLUR = 0.3, 16.0  # squared pixels of the level that measures it
SHARP_PULL = 0.5  # the weight, about that of as many patches, of the belief that a frame is sharp


@helper
def on_level(blur: Blur, step: float) -> Blur:
    shrink = 1 / (step * step)
    return (
        TEXEL_VARIANCE + (blur[0] - TEXEL_VARIANCE) * shrink,
        blur[1] * shrink,
        TEXEL_VARIANCE + (blur[2] - TEXEL_VARIANCE) * shrink,
    )


@allocating
def measured_blur(observations: np.ndarray, matches: np.ndarray, assumed: Blur, step: float) -> Blur:
    """In the frame's pixels. `assumed` is what the patches were drawn with, in their level's."""
    system = np.empty((3, 4))
    for row in range(3):
        for column in range(4):
            system[row, column] = SHARP_PULL * ((row == column) + (column == 3) * (SHARP[row] - assumed[row]))
            for i in range(len(matches)):
                system[row, column] += observations[i]["support"] * matches[i]["blur"][row, column]
    gauss_jordan(system)
    xx, xy, yy = assumed[0] + system[0, 3], assumed[1] + system[1, 3], assumed[2] + system[2, 3]
    long, short = eigenvalues(xx, xy, yy)
    new_long, new_short = _in_frame_pixels(long, step), _in_frame_pixels(short, step)
    stretch = (new_long - new_short) / (long - short + 1e-9)
    return new_short + stretch * (xx - short), stretch * xy, new_short + stretch * (yy - short)


@helper
def _in_frame_pixels(blur: float, step: float) -> float:
    """The least blur that a coarser level can show may be the model's own error, and is not passed on."""
    blur = min(max(blur, MIN_BLUR), MAX_BLUR)
    return blur if step == 1 else TEXEL_VARIANCE + max(blur - TEXEL_VARIANCE - MIN_BLUR, 0.0) * step * step
