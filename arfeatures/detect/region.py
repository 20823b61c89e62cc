"""What the ingest pass is asked to sample."""

import math
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from arfeatures import geometry
from arfeatures.detect.layout import MAX_SIDE
from arfeatures.errors import ArFeaturesError
from arfeatures.images import Size

type Border = Literal["replicate", "zero"]
MAX_TAPS = 8  # per axis of an output pixel


@dataclass(frozen=True)
class Region:
    """A rectangle of a frame.

    Parameters
    ----------
    center, size
        (x, y) and (width, height), in pixels.
    angle
        Degrees by which it is turned clockwise about its centre.
    """

    center: tuple[float, float]
    size: tuple[float, float]
    angle: float = 0.0

    @property
    def corners(self) -> np.ndarray:
        """(4, 2) pixels, clockwise from its top left."""
        cos, sin = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        centred = geometry.outer_corners(self.size) - (np.array(self.size) - 1) / 2
        return centred @ np.array([[cos, sin], [-sin, cos]]) + self.center


class Outlined(Protocol):
    """A `Region` or a `Track`."""

    @property
    def corners(self) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Sampling:
    """One run of the ingest pass."""

    size: Size
    to_frame: np.ndarray  # homography from output pixels to frame pixels
    grey: bool = True
    value_range: tuple[float, float] | None = None  # None gives bytes
    border: Border = "replicate"

    def __post_init__(self) -> None:
        if self.border not in ("replicate", "zero"):
            raise ArFeaturesError(f"border must be 'replicate' or 'zero', not {self.border!r}")

    @property
    def aligned(self) -> bool:
        """Whether output pixels fall exactly on frame pixels, so that nothing is interpolated."""
        (a, b, x), (c, d, y), last = self.to_frame.tolist()
        return abs(a) == abs(d) == 1 and b == c == x % 1 == y % 1 == 0 and last == [0, 0, 1]

    @property
    def taps(self) -> int:
        """Samples along each axis of an output pixel, so that none of the frame's pixels is skipped."""
        outline = geometry.transform(self.to_frame, geometry.outer_corners(self.size))
        steps = np.linalg.norm(outline - np.roll(outline, -1, 0), axis=1) / (self.size * 2)
        return int(np.clip(np.ceil(np.nan_to_num(steps.max()) - 0.01), 1, MAX_TAPS))


def mirroring(size: Size, x: bool, y: bool) -> np.ndarray:
    """Flips an image's pixels left to right (`x`), top to bottom (`y`) or both."""
    return np.array([[1.0 - 2 * x, 0, x * (size[0] - 1)], [0, 1 - 2 * y, y * (size[1] - 1)], [0, 0, 1]])


def placement(region: Outlined | None, size: Size | None, frame_size: Size) -> tuple[Size, np.ndarray]:
    """The output's size, by default the region's own, and the homography from its pixels to the frame's."""
    if region is None:
        outline = geometry.outer_corners(frame_size)
    elif hasattr(region, "corners"):
        outline = region.corners
    else:
        raise ArFeaturesError(f"a region is a Region or a Track, not {type(region).__name__}")
    sides = np.linalg.norm(outline - np.roll(outline, -1, 0), axis=1)
    if not (np.isfinite(sides).all() and sides.min() > 0):
        raise ArFeaturesError("the region has no area, or is not finite")
    width, height = np.maximum(1, np.rint((sides[:2] + sides[2:]) / 2)).astype(int) if size is None else size
    if not all(isinstance(side, int | np.integer) and 1 <= side <= MAX_SIDE for side in (width, height)):
        raise ArFeaturesError(f"size is two whole numbers from 1 to {MAX_SIDE}, not {width} and {height}")
    size = int(width), int(height)
    return size, geometry.homography_between(geometry.outer_corners(size), outline).round(12)
