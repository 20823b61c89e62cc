"""A host's texture as a frame, of which only what is asked for is read back."""

import functools

import moderngl
import numpy as np

from arfeatures import images
from arfeatures.detect.detector import Detector
from arfeatures.detect.region import Region

SIZE_STEP = 64  # pixels; boxes of few sizes need few buffers


class TextureFrame:
    def __init__(self, texture: moderngl.Texture, detector: Detector, colour: bool) -> None:
        self.texture, self.size, self._detector, self._colour = texture, texture.size, detector, colour

    @functools.cached_property
    def pixels(self) -> np.ndarray:
        return images.from_array(
            np.asarray(self._detector.ingest(self.texture, grey=not self._colour)), self._detector.color
        )

    def grey(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        width, height = max(min(right, self.size[0]) - left, 1), max(min(bottom, self.size[1]) - top, 1)
        size = min(width + -width % SIZE_STEP, self.size[0]), min(height + -height % SIZE_STEP, self.size[1])
        region = Region((left + (size[0] - 1) / 2, top + (size[1] - 1) / 2), size)
        return np.ascontiguousarray(np.asarray(self._detector.ingest(self.texture, region, size))[:height, :width])

    def thumbnail(self, size: images.Size) -> np.ndarray:
        return np.asarray(self._detector.ingest(self.texture, size=size))
