"""A frame as alignment reads it."""

from __future__ import annotations

import cv2
import numpy as np

from arfeatures import images
from arfeatures.match.plane import PINHOLE, Survey

BOX_STEP = 16  # pixels; a still target's box, and so its pyramid, then stays the same


class FramePyramid:
    """Grey halvings of a frame, or of one box in it, made when first needed. Following costs only the box."""

    def __init__(self, pixels: np.ndarray, lens: np.ndarray = PINHOLE, box: tuple[int, ...] | None = None) -> None:
        self.pixels, self.lens, self.size = pixels, lens, images.size_of(pixels)
        self._box = box or (0, 0, *self.size)
        self._levels: list[np.ndarray] = []

    def level(self, index: int) -> np.ndarray:
        if not self._levels:
            left, top, right, bottom = self._box
            self._levels.append(images.to_grey(self.pixels[top:bottom, left:right]))
        while len(self._levels) <= index:
            self._levels.append(cv2.pyrDown(self._levels[-1]))
        return self._levels[index]

    def placement(self, index: int) -> tuple[float, float, float]:
        """The frame pixel of a level's first pixel, and the frame pixels between two of its own."""
        return float(self._box[0]), float(self._box[1]), 2.0**index

    def around(self, seen: Survey, margin: float) -> FramePyramid:
        """A pyramid that covers a target and a margin: this one, if its work is already done."""
        if self._levels:
            return self
        left, top = (max(int(edge - margin) // BOX_STEP * BOX_STEP, 0) for edge in (seen.left, seen.top))
        return FramePyramid(
            self.pixels, self.lens, (left, top, int(seen.right + margin) + 1, int(seen.bottom + margin) + 1)
        )
