"""A compiled target."""

import dataclasses
import functools
from dataclasses import dataclass, field

import numpy as np

from arfeatures.catalogue.face import Face
from arfeatures.catalogue.picture import Picture
from arfeatures.catalogue.quality import Quality, combined
from arfeatures.displayable import Displayable
from arfeatures.geometry.pose import IDENTITY
from arfeatures.images import Size

MAX_NAME_LENGTH = 1000  # characters
MAX_FACES = 64
DIGEST_BYTES = 16
SHAPES = ("flat", "cylinder", "cone", "box", "group")


@dataclass(frozen=True, eq=False)
class Target(Displayable):
    """A picture, a solid or a group, ready to be found. Its `size` and `picture` are those of its first face."""

    name: str  #: its key in a `TargetSet`
    faces: tuple[Face, ...] = field(repr=False)  #: its pictures, each with a `name` and a `quality`
    shape: str = "flat"  #: "flat", "cylinder", "cone", "box" or "group"
    strict: bool = field(default=False, repr=False)  #: whether a print with a small changed patch is refused
    mind_entry: bytes = field(default=b"", repr=False)  #: the MessagePack entry, if it came from a .mind file
    digest: bytes = field(default=b"", repr=False)  # of all that it was compiled from, if that was into a file

    @property
    def is_flat(self) -> bool:
        """Whether it is a single sheet."""
        return self.shape == "flat"

    @property
    def size(self) -> Size:
        """Of the source image, upright, in pixels."""
        return self.faces[0].size

    @property
    def picture(self) -> Picture:
        return self.faces[0].picture

    @property
    def width(self) -> float:
        """As printed, in the units that poses will have. For a box or a group, its extent along x."""
        return self._extent[0]

    @property
    def height(self) -> float:
        """Likewise, along y."""
        return self._extent[1]

    @functools.cached_property
    def unit(self) -> float:
        """Half of the largest picture's long side."""
        return max(face.unit for face in self.faces)

    @functools.cached_property
    def surfaces(self) -> np.ndarray:
        return np.array([face.surface(self.unit) for face in self.faces])

    @functools.cached_property
    def from_pixels(self) -> list[np.ndarray]:
        # For each face, were it not wrapped: from its source image's pixels to the target's space, as 4x3.
        frames = (np.vstack([frame, (0, 0, 0, 1)])[:, [0, 1, 3]] for frame in self.surfaces["frame"])
        return [frame @ face.to_units for frame, face in zip(frames, self.faces, strict=True)]

    @functools.cached_property
    def sheets(self) -> tuple[Target, ...]:
        """Each face as a flat target of its own."""
        if self.is_flat:
            return (self,)
        return tuple(Target(self.name, (dataclasses.replace(face, pose=IDENTITY, radius=0.0),)) for face in self.faces)

    @functools.cached_property
    def quality(self) -> Quality:
        """How well it will track; for several faces, their mean."""
        return combined({face.name: face.quality for face in self.faces})

    def with_width(self, width: float) -> Target:
        """The same target, scaled to another printed `width`."""
        return dataclasses.replace(
            self, faces=tuple(face.scaled(width / self.width) for face in self.faces), digest=b""
        )

    @functools.cached_property
    def _extent(self) -> tuple[float, float]:
        if self.shape not in ("box", "group"):
            return self.faces[0].width, self.faces[0].height
        shares = np.indices((9, 9)).T.reshape(-1, 2) / 8
        points = [
            face.points(shares) - depth * face.pose.rotation[:, 2] for face in self.faces for depth in (0, face.depth)
        ]
        width, height, _ = np.ptp(np.concatenate(points), axis=0).tolist()
        return width, height
