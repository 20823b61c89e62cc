"""Chooses the points that MindAR's tracker follows.

Its tracker slides a 13x13 patch up to 10 pixels each way and takes the best correlation over 0.8, with no test for
outliers. So a good point has nothing within that reach that resembles it, and still correlates when blurred.
"""

from __future__ import annotations

import cv2
import numpy as np

PATCH_RADIUS = 6  # pixels; MindAR's
SEARCH_RADIUS = 10  # pixels; MindAR's
PEAK_RADIUS = 2  # pixels within which a resemblance is the point itself
MAX_RESEMBLANCE = 0.96  # correlation
MAX_POINTS = 56  # each costs MindAR time on every frame
MIN_CONTRAST = 5.0  # grey levels of standard deviation in a patch
SOFTNESS = 1.0  # pixels of sigma at which corners are sought and compared
SMEAR = 2.0  # pixels of sigma: what a steep or moving view does to the picture
SURVIVAL_WEIGHT = 2.0  # of a patch's correlation with its smeared self, against its resemblance to others
CANDIDATES = 300
SPACING = 0.08  # of the short side

_NEAR = np.hypot(*np.mgrid[-SEARCH_RADIUS : SEARCH_RADIUS + 1, -SEARCH_RADIUS : SEARCH_RADIUS + 1]) <= PEAK_RADIUS


def tracking_points(grey: np.ndarray, usable: np.ndarray | None) -> list[tuple[int, int]]:
    """Pixels (x, y). `usable` is 255 where the picture is opaque."""
    margin, reach = PATCH_RADIUS + 2, PATCH_RADIUS + SEARCH_RADIUS
    allowed = np.zeros_like(grey)
    allowed[margin:-margin, margin:-margin] = 255
    if (
        usable is not None
        and (opaque := allowed & cv2.erode(usable, np.ones((2 * PATCH_RADIUS + 1,) * 2, np.uint8))).max() == 255
    ):
        allowed = cv2.compare(opaque, 255, cv2.CMP_EQ)  # type: ignore[call-overload]
    soft = cv2.GaussianBlur(grey, (0, 0), SOFTNESS)
    smeared = cv2.GaussianBlur(grey, (0, 0), SMEAR)
    corners = cv2.goodFeaturesToTrack(soft, CANDIDATES, 0.001, 4, mask=allowed, blockSize=7)
    padded = cv2.copyMakeBorder(soft, *(SEARCH_RADIUS,) * 4, cv2.BORDER_REPLICATE)
    rated = []
    for x, y in [] if corners is None else corners.reshape(-1, 2).astype(int).tolist():
        window = padded[
            y - PATCH_RADIUS : y + reach + SEARCH_RADIUS + 1, x - PATCH_RADIUS : x + reach + SEARCH_RADIUS + 1
        ]
        patch = window[SEARCH_RADIUS:-SEARCH_RADIUS, SEARCH_RADIUS:-SEARCH_RADIUS]
        if (contrast := cv2.meanStdDev(patch)[1].item()) >= MIN_CONTRAST:
            resemblance = cv2.matchTemplate(window, patch, cv2.TM_CCOEFF_NORMED)[~_NEAR].max()
            own = np.s_[y - PATCH_RADIUS : y + PATCH_RADIUS + 1, x - PATCH_RADIUS : x + PATCH_RADIUS + 1]
            survival = cv2.matchTemplate(smeared[own], grey[own], cv2.TM_CCOEFF_NORMED).item()
            if resemblance < MAX_RESEMBLANCE:
                rated.append((resemblance + 1 / contrast - SURVIVAL_WEIGHT * survival, x, y))
    chosen: list[tuple[int, int]] = []
    for _, x, y in sorted(rated):
        if all(max(abs(x - u), abs(y - v)) >= SPACING * min(grey.shape) for u, v in chosen):
            chosen.append((x, y))
    return chosen[:MAX_POINTS]
