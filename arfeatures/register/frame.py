"""A frame as registration reads it."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from arfeatures import images
from arfeatures.register.visibility import Visibility

BOX_STEP = 16  # pixels; a still target's box, and so its pyramid, then stays the same


class Level(NamedTuple):
    """Its pixel p lies at the frame's pixel (left, top) + p * step."""

    grey: np.ndarray
    left: float
    top: float
    step: float


class FramePyramid:
    """Grey halvings of a frame, or of one box in it, made when first needed. Following costs only the box."""

    def __init__(self, pixels: np.ndarray, box: tuple[int, ...] | None = None) -> None:
        self.pixels, self.size = pixels, images.size_of(pixels)
        self._box = box or (0, 0, *self.size)
        self._levels: list[Level] = []
        self._part: FramePyramid | None = None

    def level(self, index: int) -> Level:
        if not self._levels:
            left, top, right, bottom = self._box
            self._levels.append(Level(images.to_grey(self.pixels[top:bottom, left:right]), 1.0 * left, 1.0 * top, 1.0))
        while len(self._levels) <= index:
            finer = self._levels[-1]
            self._levels.append(Level(cv2.pyrDown(finer.grey), finer.left, finer.top, 2 * finer.step))
        return self._levels[index]

    def around(self, seen: Visibility, margin: float) -> FramePyramid:
        """A pyramid that covers a target and a margin: one whose work is already done, if there is one."""
        for done in (self, self._part):
            if done and done._levels and done._holds(seen):
                return done
        left, top = (max(int(edge - margin) // BOX_STEP * BOX_STEP, 0) for edge in (seen.left, seen.top))
        self._part = FramePyramid(self.pixels, (left, top, int(seen.right + margin) + 1, int(seen.bottom + margin) + 1))
        return self._part

    def _holds(self, seen: Visibility) -> bool:
        left, top, right, bottom = self._box
        starts = left <= max(seen.left, 0) and top <= max(seen.top, 0)
        return starts and right >= min(seen.right, self.size[0]) and bottom >= min(seen.bottom, self.size[1])
