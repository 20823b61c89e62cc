"""A host's texture as a frame, of which only what is asked for is read back."""

import functools

import moderngl
import numpy as np

from arfeatures import images
from arfeatures.detect.detector import Detector


class TextureFrame:
    def __init__(self, texture: moderngl.Texture, detector: Detector, colour: bool) -> None:
        self.texture, self.size, self._detector, self._colour = texture, texture.size, detector, colour
        self._expected: list[images.PixelBox] = []
        self._greys: dict[images.PixelBox, np.ndarray] = {}

    @functools.cached_property
    def pixels(self) -> np.ndarray:
        return images.from_array(
            np.asarray(self._detector.ingest(self.texture, grey=not self._colour)), self._detector.color
        )

    def expect(self, box: images.PixelBox) -> None:
        self._expected.append(box)

    def grey(self, box: images.PixelBox) -> np.ndarray:
        """Those that are expected come along."""
        if box not in self._greys:
            boxes, self._expected = [*{box, *self._expected} - self._greys.keys()], []
            self._greys.update(zip(boxes, self._detector.grey_boxes(self.texture, boxes), strict=True))
        return self._greys[box]

    def thumbnail(self, size: images.Size) -> np.ndarray:
        return np.asarray(self._detector.ingest(self.texture, size=size))
