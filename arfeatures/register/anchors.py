"""The points of a picture that are worth comparing: Shi-Tomasi corners, of which any first few are well spread."""

import math

import cv2
import numpy as np

from arfeatures import images
from arfeatures.native import jit
from arfeatures.register.drawing import SPACING

MAX_ANCHORS = 3000  # per octave, and per megapixel of a larger one
MIN_SLOPE = 0.7  # grey levels per pixel
EDGE_SHARE = 0.06  # of a straight edge's energy that counts as a corner's
SPREAD = 3.0  # factor on an anchor's priority for being the best of twice as wide an area
MIN_OPAQUE_ANCHORS = 40  # with fewer, a transparent picture is also followed by its outline


def find_anchors(image: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """Pixels (n, 2), best first."""
    slopes = np.zeros([max(side // SPACING - 1, 1) for side in image.shape], np.float32)
    _corner_slopes(image, slopes)
    slopes[slopes < MIN_SLOPE] = 0
    if mask is not None:
        opaque = cv2.erode(images.resize(mask, images.size_of(slopes)), np.ones((5, 5), np.uint8)) > 250
        if np.count_nonzero(slopes * opaque) >= max(MIN_OPAQUE_ANCHORS, 0.25 * np.count_nonzero(slopes)):
            slopes *= opaque
    # Among equals, as in a pattern, the order must not favour one side.
    slopes *= 1 + 1e-3 * np.random.default_rng(0).random(slopes.shape, np.float32)
    priority, side = slopes.copy(), 1
    while side < max(slopes.shape):
        side *= 2
        priority[slopes == cv2.dilate(slopes, np.ones((side + 1, side + 1), np.uint8))] *= SPREAD
    best = np.argsort(-priority, axis=None)[: min(MAX_ANCHORS * max(image.size // 10**6, 1), np.count_nonzero(slopes))]
    return (np.column_stack(np.divmod(best, slopes.shape[1])[::-1]) + 1) * SPACING - 0.5


@jit
def _corner_slopes(image: np.ndarray, slopes: np.ndarray) -> None:
    """For patches one step apart, the root mean square slope along their weakest direction."""
    height, width = image.shape
    xx, xy, yy = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(len(slopes)):
        for x in range(width):
            xx[x] = xy[x] = yy[x] = 0
        for y in range(max(row * SPACING, 1), min((row + 2) * SPACING, height - 1)):
            up, middle, down = image[y - 1], image[y], image[y + 1]
            for x in range(width - 2):
                dx = np.float32(middle[x + 2]) - np.float32(middle[x])
                dy = np.float32(down[x + 1]) - np.float32(up[x + 1])
                xx[x + 1], xy[x + 1], yy[x + 1] = xx[x + 1] + dx * dx, xy[x + 1] + dx * dy, yy[x + 1] + dy * dy
        for column in range(slopes.shape[1]):
            a = b = c = 0.0
            for x in range(column * SPACING, min((column + 2) * SPACING, width)):
                a, b, c = a + xx[x], b + xy[x], c + yy[x]
            weakest = 0.5 * (a + c) - math.sqrt(0.25 * (a - c) * (a - c) + b * b)
            slopes[row, column] = math.sqrt(max(weakest, 0.0) + EDGE_SHARE * (a + c)) / (4 * SPACING)
