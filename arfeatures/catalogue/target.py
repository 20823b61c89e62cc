"""A compiled target."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

import numpy as np

from arfeatures.catalogue.picture import Picture
from arfeatures.catalogue.quality import Quality, rate
from arfeatures.displayable import Displayable
from arfeatures.images import Size

MAX_NAME_LENGTH = 1000  # characters


@dataclass(frozen=True, eq=False)
class Target(Displayable):
    """One picture, ready to be found."""

    name: str
    size: Size  #: of the source image, upright, in pixels
    width: float  #: as printed, in the units that poses will have
    picture: Picture = field(repr=False)
    features: np.ndarray = field(repr=False)  #: records of `views.FEATURE`
    signature: np.ndarray = field(repr=False)
    mind_entry: bytes = field(default=b"", repr=False)  #: the MessagePack entry, if it came from a .mind file

    @property
    def height(self) -> float:
        return self.width * self.size[1] / self.size[0]

    @property
    def unit(self) -> float:
        """Half of the long side, as printed."""
        return max(self.width, self.height) / 2

    @functools.cached_property
    def quality(self) -> Quality:
        return rate(self.picture, self.size)
