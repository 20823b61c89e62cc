"""Tells apart targets that share a layout, by the parts in which they differ."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from arfeatures import geometry, images
from arfeatures.catalogue.picture import band_pass
from arfeatures.catalogue.views import to_units
from arfeatures.match.align import align
from arfeatures.match.alignment import Alignment
from arfeatures.match.frame import FramePyramid
from arfeatures.match.plane import project_grid
from arfeatures.match.template import Template

SIDES = (32, 48, 72, 108, 160, 224)  # pixels along the long side at which pictures may be compared
SHARPNESS = 0.8  # compared pixels per frame pixel, at most
DETAIL = (0.8, 2.5)  # sigmas, in pixels, of the band that is compared
BORDER = 3  # pixels at the edge that the surroundings leak into
REGISTRATION_ERROR = 0.02  # target units by which two scans of one layout may be apart
MIN_DIFFERENCE = 4.0  # grey levels of detail; less is compression noise
DECISIVE = 0.3  # on a scale where 1 is exactly one picture, -1 exactly the other


class Family:
    """One target and its look-alikes, registered onto it."""

    def __init__(self, members: Sequence[Template]) -> None:
        own, to_pixels = FramePyramid(members[0].grey), np.linalg.inv(to_units(members[0].target.picture.size))
        self.members, self.placements = [members[0]], [np.eye(3)]  # from each member's units to the first one's
        for member in members[1:]:
            stretched = to_pixels @ np.diag([*(members[0].half / member.half), 1])
            if fitted := align(member, own, stretched, np.eye(8) * REGISTRATION_ERROR**2):
                self.members.append(member)
                self.placements.append(np.linalg.solve(to_pixels, fitted.homography))
        self._details: dict[int, tuple[np.ndarray, np.ndarray, list[np.ndarray]]] = {}
        # A copy under another name differs nowhere, and is no rival.
        self._rivals = [i for i, where in enumerate(self._detail(SIDES[-1])[2]) if len(where)]

    def judge(self, alignment: Alignment, frame: FramePyramid) -> int | None:
        """Which member an alignment of the first one shows; None if what differs is hidden or too small to see.

        An answer other than 0 only says that this member fits better than the first.
        """
        if not self._rivals:
            return 0
        pixels_per_unit = (
            SHARPNESS * alignment.seen.scale / max(1, (alignment.blur[0] + alignment.blur[2]) ** 0.5 / 1.5)
        )
        side = max([SIDES[0], *(side for side in SIDES if side <= 2 * pixels_per_unit)])
        to_unit, details, differing = self._detail(side)
        seen, visible = self._rectified(alignment, frame, to_unit, side)
        own = details[0] * visible
        gain = max(np.einsum("i,i", seen, own) / (np.einsum("i,i", own, own) + 1e-6), 1e-3)
        leads = []
        for rival in self._rivals:
            where = differing[rival][visible[differing[rival]]]
            first, other = details[0, where], details[rival, where]
            apart = first - other
            leads.append(
                (seen[where] / gain - (first + other) / 2) @ apart / (apart @ apart / 2 + 10 * MIN_DIFFERENCE**2)
            )
        closest = min(leads)
        return 0 if closest > DECISIVE else self._rivals[leads.index(closest)] if closest < -DECISIVE else None

    def _size(self, side: int) -> images.Size:
        return images.scaled_size(self.members[0].target.size, side / max(self.members[0].target.size))

    def _detail(self, side: int) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """The map from compared pixels to units, each member's detail, and the pixels where it is not the first's."""
        if side not in self._details:
            size, first = self._size(side), self.members[0].target.picture.size
            to_unit, details = to_units(first) @ geometry.rescaling(size, first), []
            for member, placement in zip(self.members, self.placements, strict=True):
                own_size = member.target.picture.size
                to_own = geometry.rescaling(own_size, size) @ np.linalg.solve(placement @ to_units(own_size), to_unit)
                flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
                placed = cv2.warpPerspective(
                    images.resize(member.grey, size), to_own, size, None, flags, cv2.BORDER_REPLICATE
                )
                details.append(band_pass(placed, *DETAIL).ravel())
            differing = [np.flatnonzero(np.abs(detail - details[0]) > MIN_DIFFERENCE) for detail in details]
            self._details[side] = to_unit, np.array(details), differing
        return self._details[side]

    def _rectified(
        self, alignment: Alignment, frame: FramePyramid, to_unit: np.ndarray, side: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The frame's detail in the compared pixels, and which of them are in view."""
        level = int(np.log2(max(2.4 * alignment.seen.scale / side, 1)))
        frame = frame.around(alignment.seen, 8)
        source, (left, top, step) = frame.level(level), frame.placement(level)
        positions = np.empty((*self._size(side)[::-1], 2), np.float32)
        project_grid(alignment.homography @ to_unit, frame.lens, left, top, step, positions)
        seen = cv2.remap(source, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        inside = cv2.inRange(positions, (0, 0), (source.shape[1] - 1, source.shape[0] - 1))
        inside = cv2.erode(inside, np.ones((2 * BORDER + 1,) * 2, np.uint8), borderValue=(0,))
        return band_pass(seen, *DETAIL).ravel(), inside.ravel() > 0
