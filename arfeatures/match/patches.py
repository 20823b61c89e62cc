"""Compares small patches of a frame with the target's own picture, drawn as the frame should show it."""

from __future__ import annotations

import math

import numpy as np

from arfeatures.match.plane import eigen, jacobian, project, variance
from arfeatures.match.robust import PRECISION, SEEN_U, SEEN_V, XX, XY, YY, U, V
from arfeatures.native import helper, jit

SIDE = 8  # pixels of the frame's level
REACH = 4  # pixels searched each way
SPACING = 4  # pixels between patches, at least
REACH_SIGMAS = 1.6  # a patch is tried only if this many standard errors lie within reach
SEARCH_ABOVE = 0.5  # pixels of standard error; below it the gradient step alone finds the patch
REDRAW_ABOVE = 0.4  # pixels: a longer gradient step is checked by drawing the patch again
SLOPE_LOSS = 2 / 3  # from the series of sin(w) / w, given how the second derivatives are scaled
MIN_CORRELATION = 0.55
TOLERANCE = 0.9  # pixels by which a right patch may be off
NOISE_CORRELATION = 3.0  # pixels that share one residual's information
EDGE_LEAK = 0.015  # of a straight edge's energy that sampling puts along it
ROUNDING = 0.1  # squared grey levels of noise in any pixel
LEAST_ERROR = 0.02  # pixels; no patch is trusted further
MAX_TAPS = 6
TEXEL_VARIANCE = 0.5  # squared pixels of blur in a template level, once interpolated

#: Columns after an observation's: its correlation; its sharpness, which is how much its residual would grow if it
#: slipped a pixel along its weakest direction; its pixel; and the normal equations (3x4) of the missing blur.
CORRELATION, SHARPNESS, X, Y, BLUR, COLUMNS = 9, 10, 11, 12, 13, 25

_DRAWN = SIDE + 2  # a border for derivatives
_WINDOW = SIDE + 2 * REACH
_OFFSETS = (2 * REACH + 1) * _WINDOW
_GRID_Y, _GRID_X = (np.mgrid[:_DRAWN, :_DRAWN].reshape(2, -1) - (_DRAWN - 1) / 2).astype(np.float32)
_AWAY = (((np.mgrid[: 2 * REACH + 1, :_WINDOW] - REACH) ** 2).sum(0) * 0.001).astype(np.float32)
_AWAY[:, 2 * REACH + 1 :] = 9  # these offsets wrap around the window
_AWAY = _AWAY.ravel()
_BRIGHTNESS = np.int64(0)  # the first term; a plain 0 would be compiled for separately
_f = np.float32


@helper
def _draw(
    pixels: np.ndarray,
    level: np.ndarray,
    origin: tuple[float, float],
    inverse: tuple[float, float, float, float],
    lean: tuple[float, float],
    smear: tuple[float, float, float],
    work: np.ndarray,
    corners: np.ndarray,
) -> None:
    """Fill work[0] with the picture around `origin`. `inverse` gives units per pixel, `lean` the perspective, and
    `smear` the spacing and number of the taps that blur it along one direction."""
    drawn, across, down = work[0], work[1], work[2]
    upper = pixels[int(level[0]) :]
    lower = upper[int(level[1]) :]
    a, b, c, d = (
        _f(inverse[0] * level[3]),
        _f(inverse[1] * level[3]),
        _f(inverse[2] * level[4]),
        _f(inverse[3] * level[4]),
    )
    right, bottom, width, share = _f(level[1] - 1.001), _f(level[2] - 1.001), np.int32(level[1]), _f(1 / smear[2])
    for k in range(len(corners)):
        drawn[k] = 0
    for tap in range(int(smear[2])):
        along = tap - (smear[2] - 1) / 2
        x0 = _f((origin[0] + along * smear[0]) * level[3] + level[5])
        y0 = _f((origin[1] + along * smear[1]) * level[4] + level[6])
        for k in range(len(corners)):
            near = _f(1) / (_f(1) - _f(lean[0]) * _GRID_X[k] - _f(lean[1]) * _GRID_Y[k])
            x = min(max(x0 + near * (a * _GRID_X[k] + b * _GRID_Y[k]), _f(0)), right)
            y = min(max(y0 + near * (c * _GRID_X[k] + d * _GRID_Y[k]), _f(0)), bottom)
            across[k], down[k], corners[k] = x - np.floor(x), y - np.floor(y), np.int32(y) * width + np.int32(x)
        for k in range(len(corners)):
            at, after = corners[k], corners[k] + np.uint32(1)
            top = _f(upper[at]) + across[k] * (_f(upper[after]) - _f(upper[at]))
            low = _f(lower[at]) + across[k] * (_f(lower[after]) - _f(lower[at]))
            drawn[k] += share * (top + down[k] * (low - top))


@helper
def _search(frame: np.ndarray, left: int, top: int, work: np.ndarray) -> tuple[int, int]:
    """The whole-pixel offset at which work[0] correlates best. Rows are laid end to end, so that loops are long."""
    drawn, window, products, sums, squares, column_sums, column_squares = (
        work[0],
        work[1],
        work[2],
        work[3],
        work[4],
        work[5],
        work[6],
    )
    height, width = frame.shape
    middle, mean, energy = _f(frame[top + SIDE // 2, left + SIDE // 2]), _f(0), _f(1e-3)
    for row in range(_WINDOW):
        line = frame[min(max(top - REACH + row, 0), height - 1)]
        for column in range(_WINDOW):
            window[row * _WINDOW + column] = _f(line[np.uint32(min(max(left - REACH + column, 0), width - 1))]) - middle
    for k in range(SIDE * SIDE):
        mean += drawn[(k // SIDE + 1) * _DRAWN + k % SIDE + 1] / _f(SIDE * SIDE)
    for k in range(_OFFSETS + _WINDOW):
        products[k] = column_sums[k] = column_squares[k] = 0
    for row in range(SIDE):
        shifted, taps = window[row * _WINDOW :], drawn[(row + 1) * _DRAWN + 1 :]
        for column in range(SIDE):
            energy += (taps[column] - mean) * (taps[column] - mean)
        for k in range(_OFFSETS):
            total = products[k]
            for column in range(SIDE):
                total += (taps[column] - mean) * shifted[k + column]
            products[k] = total
        for k in range(_OFFSETS):
            column_sums[k], column_squares[k] = column_sums[k] + shifted[k], column_squares[k] + shifted[k] * shifted[k]
    for k in range(_OFFSETS):
        total = square = _f(0)
        for column in range(SIDE):
            total, square = total + column_sums[k + column], square + column_squares[k + column]
        squares[k] = max(square - total * total / _f(SIDE * SIDE), _f(1))
    for k in range(_OFFSETS):
        sums[k] = products[k] / math.sqrt(energy * squares[k]) - _AWAY[k]
    best = 0
    for k in range(_OFFSETS):
        if sums[k] > sums[best]:
            best = k
    return best % _WINDOW - REACH, best // _WINDOW - REACH


@helper
def _moments(frame: np.ndarray, left: int, top: int, drawn: np.ndarray, terms: np.ndarray, gram: np.ndarray) -> None:
    """The covariances, in the upper triangle of `gram`, among the drawn patch, its derivatives in x, y, xx, xy and
    yy, and the frame's patch."""
    for row in range(SIDE):
        up, line, down, seen = (
            drawn[row * _DRAWN :],
            drawn[(row + 1) * _DRAWN :],
            drawn[(row + 2) * _DRAWN :],
            frame[top + row][left:],
        )
        for x in range(SIDE):
            k = row * SIDE + x
            terms[0, k], terms[6, k] = line[x + 1], seen[x]
            terms[1, k], terms[2, k] = _f(0.5) * (line[x + 2] - line[x]), _f(0.5) * (down[x + 1] - up[x + 1])
            terms[3, k] = _f(0.5) * (line[x + 2] + line[x]) - line[x + 1]
            terms[4, k] = _f(0.25) * (up[x] + down[x + 2] - up[x + 2] - down[x])
            terms[5, k] = _f(0.5) * (down[x + 1] + up[x + 1]) - line[x + 1]
    for i in range(7):
        total = _f(0)
        for k in range(terms.shape[1]):
            total += terms[i, k]
        for k in range(terms.shape[1]):
            terms[i, k] -= total / _f(SIDE * SIDE)
        for j in range(i + 1):
            total = _f(0)
            for k in range(terms.shape[1]):
                total += terms[i, k] * terms[j, k]
            gram[i, j] = gram[j, i] = total


@helper
def _eliminate(gram: np.ndarray, pivot: int) -> None:
    """Take from the later terms whatever this one explains."""
    for i in range(pivot + 1, 7):
        for j in range(pivot + 1, 7):
            gram[i, j] -= gram[i, pivot] * gram[pivot, j] / (gram[pivot, pivot] + 1e-6)


@helper
def _footprint(
    inverse: tuple[float, ...], blur: np.ndarray, levels: np.ndarray
) -> tuple[int, tuple[float, float, float]]:
    """The template level and the smear that together give the picture the frame's blur."""
    a, b, c, d = inverse
    xx = a * a * blur[0] + 2 * a * b * blur[1] + b * b * blur[2]
    xy = a * c * blur[0] + (a * d + b * c) * blur[1] + b * d * blur[2]
    yy = c * c * blur[0] + 2 * c * d * blur[1] + d * d * blur[2]
    long, short = eigen(xx, xy, yy)
    even = math.sqrt(long * short) if long < 2 * short else max(short, long / (0.6 * MAX_TAPS) ** 2)
    level = min(max(int(math.log2(even * levels[0, 3] * levels[0, 4] / TEXEL_VARIANCE) + 0.5), 0), len(levels) - 1)
    texel = TEXEL_VARIANCE / (levels[level, 3] * levels[level, 4])
    if long < 2 * min(short, texel) or long < 1.5 * texel:
        return level, (0.0, 0.0, 1.0)
    taps = min(math.floor(math.sqrt(2 * (long - texel) / texel) + 1), MAX_TAPS) * 1.0
    x, y = (long - yy, xy) if xx > yy else (xy, long - xx)
    spacing = math.sqrt(12 * (long - texel) / max(taps * taps - 1, 1.0) / (x * x + y * y + 1e-40))
    return level, (x * spacing, y * spacing, taps)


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
    work, corners = np.empty((7, _WINDOW * (_WINDOW + 1)), np.float32), np.empty(_DRAWN**2, np.uint32)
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

        level, smear = _footprint(inverse, blur, levels)
        depth = homography[2, 0] * u + homography[2, 1] * v + homography[2, 2]
        lean_u, lean_v = homography[2, 0] / depth, homography[2, 1] / depth
        lean = (lean_u * inverse[0] + lean_v * inverse[2], lean_u * inverse[1] + lean_v * inverse[3])
        left, top = int(x - middle + 0.5), int(y - middle + 0.5)
        seen_x, seen_y, correlation, gain, moved = x, y, 0.0, 1.0, 0.0
        for attempt in range(3):
            dx, dy = left + middle - seen_x, top + middle - seen_y
            origin = (u + inverse[0] * dx + inverse[1] * dy, v + inverse[2] * dx + inverse[3] * dy)
            _draw(pixels, levels[level], origin, inverse, lean, smear, work, corners)
            if attempt == 0 and error > SEARCH_ABOVE:
                right, down = _search(frame, left, top, work)
                left, top, seen_x, seen_y = left + right, top + down, seen_x + right, seen_y + down
                if not (0 <= left <= width - SIDE and 0 <= top <= height - SIDE):
                    break
            _moments(frame, left, top, work[0], terms, gram)
            gain, correlation = gram[0, 6] / (gram[0, 0] + 1e-6), gram[0, 6] / math.sqrt(gram[0, 0] * gram[6, 6] + 1e-6)
            if correlation < 0.7 * MIN_CORRELATION:
                break
            _eliminate(gram, _BRIGHTNESS)
            # Central differences understate the slope of fine detail, and the step would overshoot by as much.
            slope = gain * (1 + min(SLOPE_LOSS * (gram[3, 3] + gram[5, 5]) / (gram[1, 1] + gram[2, 2] + 1e-3), 0.6))
            damping = 0.01 * (gram[1, 1] + gram[2, 2]) + 1e-3  # along an edge the patch stays put
            xx, xy, yy = gram[1, 1] + damping, gram[1, 2], gram[2, 2] + damping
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
            _eliminate(gram, shift)
        residual = max(gram[6, 6], 0.0) + ROUNDING * SIDE * SIDE
        noise = NOISE_CORRELATION * residual / (SIDE * SIDE - 4)
        scale = 1 / (strongest * TOLERANCE**2)
        dx, dy = seen_x - x, seen_y - y
        near = 1 / (1 - lean[0] * dx - lean[1] * dy)
        row[U], row[V], row[CORRELATION], row[SHARPNESS] = (
            u,
            v,
            correlation,
            gain * gain * max(weakest - EDGE_LEAK * strongest, 0.0) / residual,
        )
        row[SEEN_U] = u + near * (inverse[0] * dx + inverse[1] * dy)
        row[SEEN_V] = v + near * (inverse[2] * dx + inverse[3] * dy)
        row[XX] = scale * (a * a * xx + 2 * a * c * xy + c * c * yy)
        row[XY] = scale * (a * b * xx + (a * d + b * c) * xy + c * d * yy)
        row[YY] = scale * (b * b * xx + 2 * b * d * xy + d * d * yy)
        row[PRECISION] = TOLERANCE**2 / (noise / (gain * gain * strongest) + LEAST_ERROR**2)
        for k in range(12):
            row[BLUR + k] = (
                gram[3 + k // 4, 3 + k % 4]
                * (gain if k % 4 < 3 else 1)
                * gain
                / (residual + 0.02 * gain * gain * gram[0, 0])
            )
    return tried, unreached
