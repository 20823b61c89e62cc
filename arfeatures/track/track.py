"""What the tracker reports."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from arfeatures.displayable import Displayable
from arfeatures.targets.target import Target
from arfeatures.track.camera import Camera
from arfeatures.track.pose import Pose


@dataclass(frozen=True, eq=False)
class Track(Displayable):
    """One target in one frame."""

    name: str
    id: int  #: the same for as long as this copy is followed
    homography: np.ndarray = field(repr=False)  #: from the pixels of the target's source image to the frame's
    corners: np.ndarray  #: (4, 2): top left, top right, bottom right, bottom left
    pose: Pose = field(repr=False)
    confidence: float  #: from 0 to 1
    target: Target = field(repr=False)
    camera: Camera = field(repr=False)  #: what the pose assumes: the one given, scaled, or the current estimate
