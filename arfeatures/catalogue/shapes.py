"""What users describe a can, a cup, a box or a group with. Lengths are in the units that poses will have."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

import numpy as np

from arfeatures.catalogue.target import MAX_FACES
from arfeatures.errors import ArFeaturesError
from arfeatures.geometry.pose import IDENTITY, Pose
from arfeatures.io.pictures import ImageLike

MAX_WRAP = 1.01  # turns; measuring a label and a diameter is no more exact than that

#: Each face's right and up directions, seen from outside.
BOX_FACES = {
    "front": ((1, 0, 0), (0, 1, 0)),
    "back": ((-1, 0, 0), (0, 1, 0)),
    "left": ((0, 0, 1), (0, 1, 0)),
    "right": ((0, 0, -1), (0, 1, 0)),
    "top": ((1, 0, 0), (0, 0, -1)),
    "bottom": ((1, 0, 0), (0, 0, 1)),
}


class Panel(NamedTuple):
    """A face that is yet to be compiled."""

    name: str
    image: ImageLike
    width: float
    height: float | None = None  # by default, as the image's shape has it
    pose: Pose = IDENTITY
    diameters: tuple[float, float] | None = None  # at the top and the bottom, if it is wrapped
    depth: float = 0.0
    mask: ImageLike | None = None


@dataclass(frozen=True, eq=False)
class Cylinder:
    """A label around a can or a bottle.

    The origin is the label's centre, with x right, y up and z out. So the axis is at z = -diameter / 2.

    Parameters
    ----------
    image
        The label as it lies flat. It may go all the way round.
    width, diameter
        The flat label's and the can's, in the unit that poses will have.
    """

    image: ImageLike = field(repr=False)
    width: float
    diameter: float

    def __post_init__(self) -> None:
        circumference = math.pi * check_length("a cylinder's diameter", self.diameter)
        if check_length("a cylinder's width", self.width) > MAX_WRAP * circumference:
            raise ArFeaturesError(
                f"a label {self.width:g} wide is longer than the circumference, {circumference:.4g}: "
                "check both sizes, and crop any overlap off the picture"
            )

    def panels(self) -> list[Panel]:
        return [Panel("", self.image, float(self.width), diameters=(self.diameter, self.diameter))]


@dataclass(frozen=True, eq=False)
class Cone:
    """A label around a cup. The frame is a `Cylinder`'s, with y along the slope.

    Parameters
    ----------
    image
        The label as it lies flat: a plain sticker, or a die-cut arc on a transparent ground.
    width
        The flat image's, in the unit that poses will have.
    top_diameter, bottom_diameter
        At the two ends of the opaque part of the image's vertical centre line.
    """

    image: ImageLike = field(repr=False)
    width: float
    top_diameter: float
    bottom_diameter: float

    def __post_init__(self) -> None:
        for name in ("width", "top_diameter", "bottom_diameter"):
            check_length(f"a cone's {name}", getattr(self, name))

    def panels(self) -> list[Panel]:
        return [Panel("", self.image, float(self.width), diameters=(self.top_diameter, self.bottom_diameter))]


@dataclass(frozen=True, eq=False)
class Box:
    """A box with a picture on any of its faces.

    The origin is the box's centre, and z points out of the front.

    Parameters
    ----------
    size
        Its lengths along x, y and z, in the unit that poses will have.
    front, back, left, right, top, bottom
        Images that fill those faces. Sides are upright as seen from outside. The top's lower edge and the bottom's
        upper edge meet the front.
    """

    size: Sequence[float]
    _: KW_ONLY
    front: ImageLike | None = field(default=None, repr=False)
    back: ImageLike | None = field(default=None, repr=False)
    left: ImageLike | None = field(default=None, repr=False)
    right: ImageLike | None = field(default=None, repr=False)
    top: ImageLike | None = field(default=None, repr=False)
    bottom: ImageLike | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.size, Sequence | np.ndarray) or len(self.size) != 3:
            raise ArFeaturesError(f"a box's size is three lengths, along x, y and z, not {self.size!r}")
        for length in self.size:
            check_length("each side in a box's size", length)
        if not self.panels():
            raise ArFeaturesError(f"a box needs a picture for at least one of {', '.join(BOX_FACES)}")

    def panels(self) -> list[Panel]:
        panels = []
        for name, (right, up) in BOX_FACES.items():
            if (image := getattr(self, name)) is not None:
                rotation = np.column_stack([right, up, np.cross(right, up)]).astype(float)
                width, height, depth = (np.array(self.size, float) @ np.abs(rotation)).tolist()
                panels.append(
                    Panel(name, image, width, height, Pose(rotation, rotation[:, 2] * depth / 2), depth=depth)
                )
        return panels


@dataclass(frozen=True, eq=False)
class Group:
    """Pictures and shapes that never move against each other, tracked as one.

    Parameters
    ----------
    parts
        By name, an image or a shape.
    poses
        By name, from each part's frame to the group's. One part may have none: the group's frame is then its own.
        `learn_group` finds them from a video.
    widths
        By name, the printed width of each part that is an image.
    """

    parts: Mapping[str, Source] = field(repr=False)
    poses: Mapping[str, Pose]
    widths: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not all(isinstance(each, Mapping) for each in (self.parts, self.poses, self.widths)) or not self.parts:
            raise ArFeaturesError("a group's parts, poses and widths are mappings by name, and it needs a part")
        if unknown := [name for name in (*self.poses, *self.widths) if name not in self.parts]:
            raise ArFeaturesError(f"a group has a pose or a width for {unknown[0]!r}, which is not among its parts")
        if len(unplaced := [name for name in self.parts if name not in self.poses]) > 1:
            raise ArFeaturesError(
                f"all but one of a group's parts need a pose, and {unplaced[0]!r} and {unplaced[1]!r} have none"
            )
        if len(self.panels()) > MAX_FACES:
            raise ArFeaturesError(f"a group has at most {MAX_FACES} pictures")

    def panels(self) -> list[Panel]:
        panels = []
        for name, part in self.parts.items():
            pose = _check_pose(name, self.poses.get(name, IDENTITY))
            own = (
                part.panels()
                if isinstance(part, Shape)
                else [Panel("", part, check_length(f"the width of {name!r}", self.widths.get(name)))]
            )
            panels += [panel._replace(name=f"{name}/{panel.name}".rstrip("/"), pose=pose @ panel.pose) for panel in own]
        return panels


Shape = Cylinder | Cone | Box | Group  # a plain union, for `isinstance`
type Source = ImageLike | Shape


def check_length(what: str, length: object) -> float:
    if isinstance(length, bool) or not isinstance(length, numbers.Real) or not 0 < float(length) < math.inf:
        raise ArFeaturesError(f"{what} must be a positive number, not {length!r}")
    return float(length)


def wrapping(
    diameters: tuple[float, float], width: float, height: float, opacity: np.ndarray | None
) -> tuple[float, float]:
    """The radius at a picture's centre and its taper. Only the opaque part must fit around the cone."""
    opaque = np.ones((256, 256), bool) if opacity is None else opacity >= 128
    x, y = ((np.arange(count) + 0.5) / count - 0.5 for count in opaque.shape[::-1])
    x, y = width * x, -height * y
    if diameters[0] == diameters[1]:
        return diameters[0] / 2, 0.0
    if not len(line := y[opaque[:, len(x) // 2]]):
        raise ArFeaturesError(
            "a cone's diameters are measured on its picture's vertical centre line, which is transparent"
        )
    top, bottom = line[0] + height / len(y) / 2, line[-1] - height / len(y) / 2
    taper = (diameters[0] - diameters[1]) / 2 / (top - bottom)
    radius = diameters[1] / 2 - taper * bottom
    if abs(taper) >= 1 or radius <= 0:
        raise ArFeaturesError(f"its diameters differ by more than a picture {top - bottom:.4g} high can span")
    turns = np.ptp(np.arctan2(x * taper / radius, 1 + y[:, None] * taper / radius)[opaque] / taper) / (2 * math.pi)
    if turns > MAX_WRAP:
        raise ArFeaturesError(
            f"its picture would go {turns:.2f} times around the cone: check the width and the diameters"
        )
    return float(radius), float(taper)


def _check_pose(name: str, pose: object) -> Pose:
    if not isinstance(pose, Pose) or not pose.is_rigid:
        raise ArFeaturesError(f"the pose of {name!r} must be a Pose with a 3x3 rotation and three finite lengths")
    return Pose(np.array(pose.rotation, float), np.array(pose.translation, float))
