"""What the detector returns."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from arfeatures.displayable import Displayable


@dataclass(frozen=True, eq=False)
class Features(Displayable):
    """Blobs found in an image, finest octave first. To OpenCV it is a sequence of `cv2.KeyPoint`."""

    xy: np.ndarray  #: (n, 2) pixels
    size: np.ndarray  #: (n,) pixels: twice the blob's sigma, as in OpenCV's SIFT
    angle: np.ndarray  #: (n,) degrees, clockwise from the x axis
    response: np.ndarray  #: (n,) grey levels, positive
    descriptors: np.ndarray  #: (n, 32) float32, of unit length
    image: np.ndarray | None = field(default=None, repr=False)  #: the grey picture searched, unless it was a texture

    def __len__(self) -> int:
        return len(self.xy)

    def __getitem__(self, index: int) -> cv2.KeyPoint:
        return cv2.KeyPoint(*map(float, (*self.xy[index], self.size[index], self.angle[index], self.response[index])))

    def axes(self) -> np.ndarray:
        """For each feature the matrix (2, 2) from its own upright frame, in sigmas, to pixels."""
        cos, sin = (0.5 * self.size * wave(np.radians(self.angle)) for wave in (np.cos, np.sin))
        return np.stack([cos, -sin, sin, cos], axis=1, dtype=float).reshape(-1, 2, 2)

    def keypoints(self) -> tuple[cv2.KeyPoint, ...]:
        """All of them as OpenCV's objects."""
        columns = (*self.xy.T.tolist(), self.size.tolist(), self.angle.tolist(), self.response.tolist())
        return tuple(map(cv2.KeyPoint, *columns, strict=True))


@dataclass(frozen=True, eq=False)
class Inspection(Displayable):
    """Every stage of one detection. Row i of each table belongs to feature i."""

    gaussians: list[np.ndarray] = field(repr=False)  #: for each octave, (5, height, width)
    differences: list[np.ndarray] = field(repr=False)  #: for each octave, (4, height, width)
    extrema: np.ndarray  #: (n, 4) integers: x and y in the octave's samples, layer, octave
    neighbourhoods: np.ndarray  #: (n, 3, 3, 3) by layer, row and column
    offsets: np.ndarray  #: (n, 3) fitted offsets in x, y and layer
    patches: np.ndarray  #: (n, rings, spokes) uint8
    features: Features
    localization_source: str = field(repr=False)  #: the GLSL generated for this pyramid
