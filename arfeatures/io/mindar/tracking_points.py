"""Chooses the points that MindAR's tracker follows.

Its tracker slides a 13x13 patch up to 10 pixels each way and takes the best correlation over 0.8. Any four matches give
a pose, which it never checks. So a good point still correlates when blurred and has nothing like it within reach; and
all the points together must seldom find four matches in something else.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

PATCH_RADIUS = 6  # pixels; MindAR's
SEARCH_RADIUS = 10  # pixels; MindAR's
MATCH = 0.8  # correlation; MindAR's
PEAK_RADIUS = 2  # pixels within which a resemblance is the point itself
MAX_RESEMBLANCE = 0.96  # correlation
RESEMBLANCE_WEIGHT = 0.3  # against a patch's correlation with its smeared self, and its chance of a false match
MAX_FALSE_MATCHES = 0.7  # expected of all the points, in a picture that is not the target
FEWEST_POINTS, MAX_POINTS = 8, 36  # with more, a wrong pose keeps four matches for longer
MIN_CONTRAST = 5.0  # grey levels of standard deviation in a patch
SOFTNESS = 1.0  # pixels of sigma at which corners are sought and compared
SMEAR = 2.0  # pixels of sigma: what a steep or moving view does to the picture
CANDIDATES = 300
SPACING = 0.1  # of the short side
STRANGER_SIDE = 192  # pixels: the most of a picture in which false matches are counted

_NEAR = np.hypot(*np.mgrid[-SEARCH_RADIUS : SEARCH_RADIUS + 1, -SEARCH_RADIUS : SEARCH_RADIUS + 1]) <= PEAK_RADIUS


class _Point(NamedTuple):
    cost: float
    chance: float  # of a false match
    x: int
    y: int


def tracking_points(grey: np.ndarray, usable: np.ndarray | None) -> list[tuple[int, int]]:
    """Pixels (x, y). `usable` is 255 where the picture is opaque."""
    chosen: list[_Point] = []
    false_matches, spacing = 0.0, SPACING * min(grey.shape)
    for point in sorted(_candidates(grey, _allowed(grey, usable))):
        safe = len(chosen) < FEWEST_POINTS or false_matches + point.chance <= MAX_FALSE_MATCHES
        if safe and all(max(abs(point.x - x), abs(point.y - y)) >= spacing for _, _, x, y in chosen):
            chosen.append(point)
            false_matches += point.chance
    return [(point.x, point.y) for point in chosen[:MAX_POINTS]]


def _allowed(grey: np.ndarray, usable: np.ndarray | None) -> np.ndarray:
    margin, allowed = PATCH_RADIUS + 2, np.zeros(grey.shape, bool)
    allowed[margin:-margin, margin:-margin] = True
    if usable is not None:
        opaque = allowed & (cv2.erode(usable, np.ones((2 * PATCH_RADIUS + 1,) * 2, np.uint8)) == 255)
        allowed = opaque if opaque.any() else allowed
    return allowed.astype(np.uint8)


def _candidates(grey: np.ndarray, allowed: np.ndarray) -> list[_Point]:
    soft, smeared = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (SOFTNESS, SMEAR))
    if (corners := cv2.goodFeaturesToTrack(soft, CANDIDATES, 0.001, 4, mask=allowed, blockSize=7)) is None:
        return []
    x, y = corners.reshape(-1, 2).astype(int).T
    sharp, softened, smears = (_windows(each)[y - PATCH_RADIUS, x - PATCH_RADIUS] for each in (grey, soft, smeared))
    padded = cv2.copyMakeBorder(soft, *(SEARCH_RADIUS,) * 4, cv2.BORDER_REPLICATE)
    reaches = _windows(padded, PATCH_RADIUS + SEARCH_RADIUS)[y - PATCH_RADIUS, x - PATCH_RADIUS]
    resemblance = np.array(
        [cv2.matchTemplate(*pair, cv2.TM_CCOEFF_NORMED)[~_NEAR].max() for pair in zip(reaches, softened, strict=True)]
    )
    contrast, survival = softened.std(axis=(1, 2)), (_unit(sharp) * _unit(smears)).sum(axis=1)
    # The picture's mirror images and their negatives stand in for other pictures.
    stranger = np.hstack([each[:STRANGER_SIDE, :STRANGER_SIDE] for each in (soft[::-1], smeared[:, ::-1])])
    chance = _chance_of_a_match(sharp, stranger)
    cost = chance + 1 / contrast.clip(1) + RESEMBLANCE_WEIGHT * resemblance - survival
    good = (contrast >= MIN_CONTRAST) & (resemblance < MAX_RESEMBLANCE)
    return list(map(_Point, *(column[good].tolist() for column in (cost, chance, x, y)), strict=True))


def _chance_of_a_match(patches: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """For each patch, the share of searches in the picture or its negative that succeed. Every other place is tried."""
    places = _windows(picture)[::2, ::2]
    searches = sliding_window_view(places, (SEARCH_RADIUS,) * 2, (0, 1))[::SEARCH_RADIUS, ::SEARCH_RADIUS]
    correlations = np.abs(_unit(np.moveaxis(searches, (2, 3), (4, 5))) @ _unit(patches).T)
    return (correlations.reshape(-1, SEARCH_RADIUS**2, len(patches)).max(axis=1) > MATCH).mean(axis=0)


def _windows(picture: np.ndarray, radius: int = PATCH_RADIUS) -> np.ndarray:
    return sliding_window_view(picture, (2 * radius + 1,) * 2)


def _unit(patches: np.ndarray) -> np.ndarray:
    """As rows whose products are correlations."""
    rows = patches.astype(np.float32, order="C").reshape(-1, patches.shape[-1] ** 2)
    rows -= rows.mean(axis=1, keepdims=True)
    return rows / np.sqrt(np.einsum("ij,ij->i", rows, rows) + 1e-6)[:, None]
