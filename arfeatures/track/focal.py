"""Learns the focal length of an unknown camera from tilted views of targets."""

from __future__ import annotations

import math

import numpy as np

from arfeatures.images import Size
from arfeatures.match.alignment import Alignment
from arfeatures.track.camera import Camera
from arfeatures.track.pose import fit_both

TYPICAL_FOV = 62.0  # degrees across the long side: between webcams and phones
SPREAD = 0.3  # of the logarithm of real cameras' focal lengths
MAX_VIEW_ERROR = 0.1  # relative; a view that says less is ignored, since its errors repeat from frame to frame
MIN_VIEW_ERROR = 0.01  # relative: an unknown principal point and distortion leave at least this
MAX_MISFIT = 30.0  # squared standard deviations; beyond it no focal length explains the view well
MEMORY = 300  # the best views' worth of weight that is kept, so that a zoom lens is followed in the end
LIMITS = (0.25, 8.0)  # long sides


class FocalEstimator:
    def __init__(self, size: Size) -> None:
        self.camera = Camera.from_focal(max(size) / 2 / math.tan(math.radians(TYPICAL_FOV) / 2), size)
        self._weight = SPREAD**-2

    def resize(self, size: Size) -> None:
        """Cameras keep their long side's field of view across modes, and when they turn."""
        self.camera = Camera.from_focal(self.camera.matrix[0, 0] * max(size) / max(self.camera.size), size)

    def observe(self, alignment: Alignment) -> None:
        fits = fit_both(self.camera.inverse @ alignment.homography, alignment.information, np.eye(3), 0.0, SPREAD**-2)
        best = min(fits, key=lambda fit: fit.cost)
        variance = best.zoom_variance * max(1, best.misfit / MAX_MISFIT)
        if not 0 < variance < MAX_VIEW_ERROR**2:
            return
        weight = 1 / (variance + MIN_VIEW_ERROR**2)
        self._weight = min(self._weight + weight, MEMORY / MIN_VIEW_ERROR**2)
        size = self.camera.size
        focal = self.camera.matrix[0, 0] * math.exp(best.zoom * weight / self._weight) / max(size)
        self.camera = Camera.from_focal(min(max(focal, LIMITS[0]), LIMITS[1]) * max(size), size)
