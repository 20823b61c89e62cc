"""One picture of a target, the surface that it lies on, and its place."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from arfeatures import geometry
from arfeatures.catalogue.picture import Picture
from arfeatures.catalogue.quality import Quality, rate
from arfeatures.geometry.pose import IDENTITY, Pose
from arfeatures.geometry.surfaces import FLIP, SURFACE, points_on
from arfeatures.images import Size


@dataclass(frozen=True, eq=False)
class Face:
    """Lengths are in the units that poses will have."""

    name: str  #: such as "front" or a group's part; empty for a target's only picture
    size: Size  #: of the source image, upright, in pixels
    width: float  #: as printed
    height: float
    picture: Picture = field(repr=False)
    described: np.ndarray | Callable[[], np.ndarray] = field(repr=False)  # its features, or what reads them
    signature: np.ndarray = field(repr=False)
    thumbnail: np.ndarray = field(repr=False)
    pose: Pose = field(default=IDENTITY, repr=False)  #: from the picture's frame to the target's
    radius: float = 0.0  #: at the picture's centre, if it is wrapped
    taper: float = 0.0  #: by how much that radius grows along a unit of the picture's y
    depth: float = 0.0  #: of the box behind it

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"described": self.features}

    @property
    def features(self) -> np.ndarray:
        """Records of `views.FEATURE`."""
        return self.described() if callable(self.described) else self.described

    @property
    def unit(self) -> float:
        """Half of the long side."""
        return max(self.width, self.height) / 2

    @property
    def half(self) -> np.ndarray:
        """Half of the width and height, in units."""
        return np.array([self.width, self.height]) / (2 * self.unit)

    @functools.cached_property
    def to_units(self) -> np.ndarray:
        """From the source image's pixels."""
        return np.diag([*(2 * self.half / self.size), 1]) @ geometry.translation(
            (1 - self.size[0]) / 2, (1 - self.size[1]) / 2
        )

    @functools.cached_property
    def quality(self) -> Quality:
        return rate(self.picture, self.size, self.width / self.radius if self.radius else 0.0)

    def surface(self, unit: float) -> np.void:
        """Its SURFACE record, in a target whose unit is this long."""
        frame = np.column_stack([self.pose.rotation * FLIP * self.unit, self.pose.translation]) * FLIP[:, None] / unit
        return np.array([(self.half, frame, self.unit / self.radius if self.radius else 0, self.taper)], SURFACE)[0]

    def points(self, shares: np.ndarray) -> np.ndarray:
        """Where places (..., 2) lie in the target's frame. They run from 0 to 1, from the picture's top left."""
        places = (2 * np.reshape(shares, (-1, 2)) - 1) * self.half
        return (points_on(self.surface(1.0), places) * FLIP).reshape(*np.shape(shares)[:-1], 3)

    def scaled(self, factor: float) -> Face:
        lengths = {name: factor * getattr(self, name) for name in ("width", "height", "radius", "depth")}
        return dataclasses.replace(self, pose=Pose(self.pose.rotation, factor * self.pose.translation), **lengths)
