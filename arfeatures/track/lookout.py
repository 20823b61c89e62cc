"""Decides how hard to search each frame while no target is in view."""

import cv2
import numpy as np

from arfeatures.register.frame import FramePyramid
from arfeatures.track.search import GLANCE, THOROUGH, Depth

PERIOD = 3  # frames from one search to the next
EAGER_FRAMES = 18  # after a loss, each of which is searched: the target is likely to be back
THOROUGH_PERIOD = 48  # frames; at first they come sooner
THUMBNAIL_SIDE = 64  # pixels
CHANGE = 0.3  # of a thumbnail's standard deviation, by which one of its pixels must differ
MIN_CHANGE = 4  # grey levels, for a blank scene


class Lookout:
    """A scene that looks as it did when it was last searched gets only the rare, thorough searches."""

    def __init__(self, after_loss: bool = False) -> None:
        self._frames, self._eager = -1, EAGER_FRAMES if after_loss else PERIOD
        self._searched: np.ndarray | None = None

    def depth_for(self, frame: FramePyramid) -> Depth | None:
        self._frames = count = self._frames + 1
        if count < self._eager:
            return THOROUGH if count.bit_count() == 1 else GLANCE
        if count % PERIOD:
            return None
        now, before = frame.thumbnail(THUMBNAIL_SIDE), self._searched
        if count % THOROUGH_PERIOD and before is not None and _alike(now, before):
            return None
        self._searched = now
        return GLANCE if count % THOROUGH_PERIOD else THOROUGH


def _alike(now: np.ndarray, before: np.ndarray) -> bool:
    return now.shape == before.shape and cv2.norm(now, before, cv2.NORM_INF) < max(CHANGE * now.std(), MIN_CHANGE)
