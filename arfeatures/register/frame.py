"""A frame as registration reads it."""

from typing import NamedTuple, Protocol

import cv2
import numpy as np

from arfeatures import images
from arfeatures.luma import grey_of
from arfeatures.register.visibility import Visibility

BOX_STEP = 16  # pixels; a still target's box, and so its pyramid, then stays the same
THUMBNAIL_TAPS = 4  # along each side of a pixel


class Level(NamedTuple):
    """Its pixel p lies at the frame's pixel (left, top) + p * step."""

    pixels: np.ndarray  # (height, width, channels): grey, or else BGR
    left: float
    top: float
    step: float

    @property
    def grey(self) -> np.ndarray:
        return self.pixels.squeeze(2)


class Remote(Protocol):
    """A frame that lies elsewhere, and is dear to read whole."""

    size: images.Size

    @property
    def pixels(self) -> np.ndarray: ...

    def expect(self, box: images.PixelBox) -> None:
        """That it will soon be asked for."""

    def grey(self, box: images.PixelBox) -> np.ndarray: ...

    def thumbnail(self, size: images.Size) -> np.ndarray: ...


class FramePyramid:
    """Grey halvings of a frame, or of one box in it, made when first needed. Following costs only the box."""

    def __init__(self, source: np.ndarray | Remote, box: images.PixelBox | None = None) -> None:
        self.source, self.size = source, images.size_of(source) if isinstance(source, np.ndarray) else source.size
        self._box = box or (0, 0, *self.size)
        self._levels: list[Level] = []
        self._part: FramePyramid | None = None

    @property
    def pixels(self) -> np.ndarray:
        return self.source if isinstance(self.source, np.ndarray) else self.source.pixels

    def level(self, index: int) -> Level:
        if not self._levels:
            (left, top, _, _), source = self._box, self.source
            grey = grey_of(source, self._box) if isinstance(source, np.ndarray) else source.grey(self._box)
            self._levels.append(Level(grey[..., None], 1.0 * left, 1.0 * top, 1.0))
        while len(self._levels) <= index:
            finer = self._levels[-1]
            self._levels.append(Level(cv2.pyrDown(finer.pixels)[..., None], finer.left, finer.top, 2 * finer.step))
        return self._levels[index]

    def level_for_patches(self, index: int) -> Level:
        """It may be the frame itself, in colour: patches read too little of it to be worth converting it all."""
        source = self.source
        readable = isinstance(source, np.ndarray) and source.flags.carray and source.shape[2:] != (4,)
        if index or self._levels or not readable:
            return self.level(index)
        return Level(pixels if (pixels := self.pixels).ndim == 3 else pixels[..., None], 0.0, 0.0, 1.0)

    def thumbnail(self, side: int) -> np.ndarray:
        """Grey, with about so many pixels on its long side. Most of the frame is never read."""
        size = images.scaled_size(self.size, side / max(self.size))
        if not isinstance(self.source, np.ndarray):
            return self.source.thumbnail(size)
        samples = cv2.resize(self.source, images.scaled_size(size, THUMBNAIL_TAPS), interpolation=cv2.INTER_NEAREST)
        return cv2.resize(images.to_grey(samples), size, interpolation=cv2.INTER_AREA)

    def detached(self, colour: bool) -> FramePyramid:
        """A copy for another thread: the caller may reuse its buffer or texture."""
        pixels = self.pixels if colour else self.level(0).grey
        shared = isinstance(self.source, np.ndarray) and np.may_share_memory(pixels, self.source)
        return FramePyramid(pixels.copy() if shared else pixels)

    def around(self, seen: Visibility, margin: float) -> FramePyramid:
        """A pyramid that covers a target and a margin: one whose work is already done, if there is one."""
        for done in (self, self._part):
            if done and done._levels and done._holds(seen):
                return done
        left, right = _span(seen.left - margin, seen.right + margin, self.size[0])
        top, bottom = _span(seen.top - margin, seen.bottom + margin, self.size[1])
        self._part = FramePyramid(self.source, (left, top, right, bottom))
        if not isinstance(self.source, np.ndarray):
            self.source.expect(self._part._box)
        return self._part

    def _holds(self, seen: Visibility) -> bool:
        left, top, right, bottom = self._box
        starts = left <= max(seen.left, 0) and top <= max(seen.top, 0)
        return starts and right >= min(seen.right, self.size[0]) and bottom >= min(seen.bottom, self.size[1])


def _span(start: float, end: float, side: int) -> tuple[int, int]:
    """In whole pixels, within the frame, and never empty."""
    first = min(max(int(start), 0), side - 1)
    return first - first % BOX_STEP, min(max(int(end), first) + 1, side)
