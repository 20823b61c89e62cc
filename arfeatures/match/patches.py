"""Measures where patches of a target's picture lie in a frame."""

from __future__ import annotations

import math

import numpy as np

from arfeatures.match.patch_comparing import REACH, WINDOW, eliminate, moments, search
from arfeatures.match.patch_drawing import DRAWN, SIDE, draw, footprint
from arfeatures.match.plane import eigen, jacobian, project, variance
from arfeatures.match.robust import PRECISION, SEEN_U, SEEN_V, XX, XY, YY, U, V
from arfeatures.native import jit

SPACING = 4  # pixels between patches, at least
REACH_SIGMAS = 1.6  # a patch is tried only if this many standard errors lie within reach
SEARCH_ABOVE = 0.5  # pixels of standard error; below it the gradient step alone finds the patch
REDRAW_ABOVE = 0.4  # pixels: a longer gradient step is checked by drawing the patch again
SLOPE_LOSS = 2 / 3  # from the series of sin(w) / w, given how the second derivatives are scaled
MAX_SLOPE_LOSS = 0.6
DAMPING = 0.01  # of a patch's gradient energy: along an edge it stays put
MAX_DRAWS = 3
HOPELESS_CORRELATION = 0.385  # before the gradient step
MIN_CORRELATION = 0.55  # after it
MODEL_ERROR = 0.02  # of a patch's energy, which no estimate of blur explains
TOLERANCE = 0.9  # pixels by which a right patch may be off
NOISE_CORRELATION = 3.0  # pixels that share one residual's information
EDGE_LEAK = 0.015  # of a straight edge's energy that sampling puts along it
ROUNDING = 0.1  # squared grey levels of noise in any pixel
LEAST_ERROR = 0.02  # pixels; no patch is trusted further

#: Columns after an observation's: its correlation, or 0 if it failed; its sharpness, which is how much its residual
#: would grow if it slipped a pixel along its weakest direction; its pixel; the frame's variance there, and what the
#: picture leaves of it; and the normal equations (3x4) of the missing blur.
CORRELATION, SHARPNESS, X, Y, VARIANCE, UNEXPLAINED, BLUR, COLUMNS = 9, 10, 11, 12, 13, 14, 15, 27

_BRIGHTNESS = np.int64(0)  # the first term; a plain 0 would be compiled for separately


@jit
def measure(
    frame: np.ndarray,
    placement: tuple[float, float, float],
    pixels: np.ndarray,
    levels: np.ndarray,
    half: np.ndarray,
    anchors: np.ndarray,
    homography: np.ndarray,
    covariance: np.ndarray,
    lens: np.ndarray,
    blur: np.ndarray,
    found: np.ndarray,
) -> tuple[int, int]:
    """Observe the first anchors in view, as many as `found` has rows.

    `frame` is a pyramid level, whose pixel p lies at frame pixel placement[:2] + p * placement[2]. `blur` is its
    covariance (xx, xy, yy) in its own pixels. Gives the numbers of patches tried, a row each, and too uncertain to try.
    """
    height, width = frame.shape
    taken = np.empty((height // SPACING + 1, width // SPACING + 1), np.uint8)
    taken[:] = 0
    work, corners = np.empty((7, WINDOW * (WINDOW + 1)), np.float32), np.empty(DRAWN**2, np.uint32)
    work[:] = 0
    terms, gram = np.empty((7, SIDE * SIDE), np.float32), np.empty((7, 7))
    tried = unreached = 0
    step, middle = placement[2], (SIDE - 1) / 2
    for anchor in range(len(anchors)):
        if tried == len(found):
            break
        u, v = anchors[anchor, 0], anchors[anchor, 1]
        x, y = project(homography, lens, u, v)
        if not (0 <= x - placement[0] < width * step and 0 <= y - placement[1] < height * step):
            continue
        local = jacobian(homography, lens, u, v)
        a, b, c, d = local[0] / step, local[1] / step, local[2] / step, local[3] / step
        if not 1e-6 < a * d - b * c < 1e12:
            continue
        inverse = (d / (a * d - b * c), -b / (a * d - b * c), -c / (a * d - b * c), a / (a * d - b * c))
        # A patch that would hang over the picture's edge moves inwards.
        room_u = half[0] - middle * (abs(inverse[0]) + abs(inverse[1]))
        room_v = half[1] - middle * (abs(inverse[2]) + abs(inverse[3]))
        if min(room_u, room_v) < 0:
            continue
        u, v = min(max(u, -room_u), room_u), min(max(v, -room_v), room_v)
        x, y = project(homography, lens, u, v)
        x, y = (x - placement[0]) / step, (y - placement[1]) / step
        if not (middle <= x < width - middle - 1 and middle <= y < height - middle - 1):
            continue
        if taken[int(y) // SPACING, int(x) // SPACING]:
            continue
        taken[int(y) // SPACING, int(x) // SPACING] = 1
        error = math.sqrt(max(variance(covariance, u, v, (a, b, c, d)), 0.0) / 2)
        if REACH_SIGMAS * error > REACH:
            unreached += tried + unreached < len(found)
            continue
        row = found[tried]
        tried += 1
        for k in range(COLUMNS):
            row[k] = 0
        row[X], row[Y] = x, y

        level, smear = footprint(inverse, blur, levels)
        depth = homography[2, 0] * u + homography[2, 1] * v + homography[2, 2]
        lean_u, lean_v = homography[2, 0] / depth, homography[2, 1] / depth
        lean = (lean_u * inverse[0] + lean_v * inverse[2], lean_u * inverse[1] + lean_v * inverse[3])
        left, top = int(x - middle + 0.5), int(y - middle + 0.5)
        seen_x, seen_y, correlation, gain, moved = x, y, 0.0, 1.0, 0.0
        for attempt in range(MAX_DRAWS):
            dx, dy = left + middle - seen_x, top + middle - seen_y
            origin = (u + inverse[0] * dx + inverse[1] * dy, v + inverse[2] * dx + inverse[3] * dy)
            draw(pixels, levels[level], origin, inverse, lean, smear, work, corners)
            if attempt == 0 and error > SEARCH_ABOVE:
                right, down = search(frame, left, top, work)
                left, top, seen_x, seen_y = left + right, top + down, seen_x + right, seen_y + down
                if not (0 <= left <= width - SIDE and 0 <= top <= height - SIDE):
                    break
            moments(frame, left, top, work[0], terms, gram)
            gain, correlation = gram[0, 6] / (gram[0, 0] + 1e-6), gram[0, 6] / math.sqrt(gram[0, 0] * gram[6, 6] + 1e-6)
            row[VARIANCE] = gram[6, 6] / (SIDE * SIDE)
            row[UNEXPLAINED] = row[VARIANCE] * (1 - correlation * max(correlation, 0.0))
            if correlation < HOPELESS_CORRELATION:
                break
            eliminate(gram, _BRIGHTNESS)
            # Central differences understate the slope of fine detail, and the step would overshoot by as much.
            energy = gram[1, 1] + gram[2, 2] + ROUNDING
            slope = gain * (1 + min(SLOPE_LOSS * (gram[3, 3] + gram[5, 5]) / energy, MAX_SLOPE_LOSS))
            xx, xy, yy = gram[1, 1] + DAMPING * energy, gram[1, 2], gram[2, 2] + DAMPING * energy
            dx = (xy * gram[2, 6] - yy * gram[1, 6]) / ((xx * yy - xy * xy) * slope)
            dy = (xy * gram[1, 6] - xx * gram[2, 6]) / ((xx * yy - xy * xy) * slope)
            moved = math.sqrt(dx * dx + dy * dy)
            seen_x, seen_y = seen_x + dx / max(moved, 1.0), seen_y + dy / max(moved, 1.0)
            if moved < REDRAW_ABOVE:
                break
        if correlation < MIN_CORRELATION or moved > 1:
            continue

        xx, xy, yy = gram[1, 1], gram[1, 2], gram[2, 2]
        strongest, weakest = eigen(xx + 1e-6, xy, yy)
        for shift in range(1, 3):
            eliminate(gram, shift)
        residual = max(gram[6, 6], 0.0) + ROUNDING * SIDE * SIDE
        noise = NOISE_CORRELATION * residual / (SIDE * SIDE - 4)
        scale = 1 / (strongest * TOLERANCE**2)
        dx, dy = seen_x - x, seen_y - y
        near = 1 / (1 - lean[0] * dx - lean[1] * dy)
        row[U], row[V], row[CORRELATION] = u, v, correlation
        row[SHARPNESS] = gain * gain * max(weakest - EDGE_LEAK * strongest, 0.0) / residual
        row[SEEN_U] = u + near * (inverse[0] * dx + inverse[1] * dy)
        row[SEEN_V] = v + near * (inverse[2] * dx + inverse[3] * dy)
        row[XX] = scale * (a * a * xx + 2 * a * c * xy + c * c * yy)
        row[XY] = scale * (a * b * xx + (a * d + b * c) * xy + c * d * yy)
        row[YY] = scale * (b * b * xx + 2 * b * d * xy + d * d * yy)
        row[PRECISION] = TOLERANCE**2 / (noise / (gain * gain * strongest) + LEAST_ERROR**2)
        weight = gain / (residual + MODEL_ERROR * gain * gain * gram[0, 0])
        for k in range(12):
            row[BLUR + k] = weight * gram[3 + k // 4, 3 + k % 4] * (gain if k % 4 < 3 else 1)
    return tried, unreached
