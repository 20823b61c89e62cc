"""The ways in which a picture resembles a moved copy of itself."""

from typing import NamedTuple

import cv2
import numpy as np

from arfeatures import geometry, images
from arfeatures.catalogue.picture import band_pass
from arfeatures.catalogue.views import to_units

SIDE = 96  # pixels along the long side
REPETITIVE = 0.45  # correlation
MIN_SHIFT = 0.05  # of the long side
SHIFTS, TURNED_SHIFTS = 8, 4  # repeats kept: unturned, and for each quarter turn
HALF_CORNER = 5e-4  # the corner strength, on OpenCV's scale, that counts half


class Repeat(NamedTuple):
    correlation: float
    move: np.ndarray  # a homography in target units


def find_repeats(grey: np.ndarray) -> list[Repeat]:
    """The best shifts, and if there are any, the best turns too. Straight lines alone do not count."""
    small = images.resize(grey, images.scaled_size(images.size_of(grey), SIDE / max(grey.shape)))
    detail, corners = band_pass(small, 0.6, 2), cv2.cornerMinEigenVal(small, 5).clip(0)
    levelled = detail / np.sqrt(cv2.blur(detail**2, (7, 7)) + 16) * corners / (corners + HALF_CORNER)
    levelled /= np.linalg.norm(levelled) + 1e-3
    to_unit, shape, repeats = to_units(images.size_of(small)), (2 * SIDE, 2 * SIDE), []
    spectrum, turned, turn = np.fft.rfft2(levelled, shape), levelled, np.eye(3)
    for quarter in range(4):
        scores = np.fft.irfft2(spectrum * np.fft.rfft2(turned, shape).conj(), shape).astype(np.float32)
        scores = np.fft.fftshift(scores)
        y, x = np.nonzero((scores > REPETITIVE) & (scores == cv2.dilate(scores, np.ones((3, 3), np.uint8))))
        peaks = zip(scores[y, x].tolist(), (x - SIDE).tolist(), (y - SIDE).tolist(), strict=True)
        best = sorted((peak for peak in peaks if quarter or np.hypot(*peak[1:]) > MIN_SHIFT * SIDE), reverse=True)
        for score, *shift in best[: TURNED_SHIFTS if quarter else SHIFTS]:
            repeats.append(Repeat(score, to_unit @ geometry.translation(*shift) @ turn @ np.linalg.inv(to_unit)))
        if not repeats:
            break
        turn, turned = np.array([[0, 1, 0], [-1, 0, turned.shape[1] - 1], [0, 0, 1]]) @ turn, np.rot90(turned)
    return repeats
