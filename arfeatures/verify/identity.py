"""Tells apart targets of one set that share a layout, by the pixels in which they differ."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from arfeatures import geometry, images
from arfeatures.catalogue.picture import band_pass
from arfeatures.catalogue.views import to_units
from arfeatures.geometry.lens import make_lens
from arfeatures.register.estimate import Estimate
from arfeatures.register.frame import FramePyramid
from arfeatures.register.model import MOTIONS, Model
from arfeatures.register.projection import pixel_map
from arfeatures.register.schedule import hypothesis, register
from arfeatures.register.template import Template
from arfeatures.verify.repeats import MOVE_ERROR

SIDES = (32, 48, 72, 108, 160, 224)  # pixels along the long side at which pictures may be compared
DETAIL = (0.8, 2.5)  # sigmas, in pixels, of the band that is compared
MIN_DIFFERENCE = 4.0  # grey levels; less is compression noise
HUE_ALONE = 0.1  # of a difference in hue: a smaller one in brightness is not relied on, as cameras weigh colours apart


class _Looks(NamedTuple):
    """Each member's pixels as one row, and for each, those in which it differs from the first."""

    rows: np.ndarray
    differing: list[np.ndarray]

    @classmethod
    def of(cls, rows: list[np.ndarray]) -> _Looks:
        return cls(np.array(rows), [np.flatnonzero(np.abs(row - rows[0]) > MIN_DIFFERENCE) for row in rows])

    def energy(self, member: int) -> float:
        return float(((self.rows[member] - self.rows[0])[self.differing[member]] ** 2).sum() / self.rows.shape[1])

    def lead(self, seen: np.ndarray, visible: np.ndarray, member: int) -> float:
        """Of the first member over another."""
        where = self.differing[member][visible[self.differing[member]]]
        first, other = self.rows[0, where], self.rows[member, where]
        apart = first - other
        return float((seen[where] - (first + other) / 2) @ apart / (apart @ apart / 2 + 10 * MIN_DIFFERENCE**2))


class Family:
    """One flat picture and its look-alikes, registered onto it."""

    def __init__(self, members: Sequence[Template]) -> None:
        self.members, self.moves = [members[0]], [np.eye(3)]  # from each member's units to the first one's
        for member in members[1:]:
            if found := registered(member, members[0]):
                self.members.append(member)
                self.moves.append(found.model.axes)
        self._details: dict[int, _Looks] = {}
        self._hues = _Looks.of(
            [_hue(each) for each in self._placed([m.target.picture.bgr() for m in self.members], SIDES[1])]
        )
        detail, every = self._detail(SIDES[-1]), range(len(self.members))
        self._by_hue = [i for i in every if detail.energy(i) < HUE_ALONE * self._hues.energy(i) > MIN_DIFFERENCE]
        # A copy under another name differs nowhere, and is no rival.
        self._by_detail = [i for i in every if len(detail.differing[i]) and i not in self._by_hue]

    def leads(self, estimate: Estimate, face: int, frame: FramePyramid) -> dict[int, float]:
        """For each member that differs from the first, which lies on that face: how much better the first fits.

        It is 1 for exactly the first and -1 for exactly the other. Near 0, what differs is hidden or too small to see.
        """
        return self._leads_in_detail(estimate, face, frame) | self._leads_in_hue(estimate, face, frame)

    def _leads_in_detail(self, estimate: Estimate, face: int, frame: FramePyramid) -> dict[int, float]:
        if not self._by_detail:
            return {}
        scale = estimate.seen.scale * estimate.template.sizes[face]
        resolved = 1.6 * scale / max(1, math.sqrt(estimate.blur[0] + estimate.blur[2]) / 1.5)
        side = max([SIDES[0], *(side for side in SIDES if side <= resolved)])
        level = frame.around(estimate.seen, 8).level(int(math.log2(max(2.4 * scale / side, 1))))
        positions = pixel_map(estimate.model, self._size(side), face) - np.array((level.left, level.top), np.float32)
        seen, visible = _rectified(level.grey, positions / level.step)
        seen, looks = band_pass(seen, *DETAIL).ravel(), self._detail(side)
        own = looks.rows[0] * visible
        gain = max(np.einsum("i,i", seen, own) / (np.einsum("i,i", own, own) + 1e-6), 1e-3)
        seen /= gain
        return {member: looks.lead(seen, visible, member) for member in self._by_detail}

    def _leads_in_hue(self, estimate: Estimate, face: int, frame: FramePyramid) -> dict[int, float]:
        if not self._by_hue:
            return {}
        size = self._size(SIDES[1])
        seen, visible = _rectified(frame.pixels, pixel_map(estimate.model, images.scaled_size(size, 2), face))
        hue = _hue(images.resize(images.to_bgr(seen) if seen.ndim == 2 else seen[..., :3], size))
        visible = visible.reshape(seen.shape[:2])[::2, ::2].repeat(2)
        if not visible.any() or (hue[visible].std() < MIN_DIFFERENCE / 2 and _is_grey(frame.pixels)):
            return dict.fromkeys(self._by_hue, 0.0)
        return {member: self._hues.lead(hue, visible, member) for member in self._by_hue}

    def _size(self, side: int) -> images.Size:
        size = self.members[0].target.picture.size
        return images.scaled_size(size, side / max(size))

    def _detail(self, side: int) -> _Looks:
        if side not in self._details:
            placed = self._placed([member.greys[0] for member in self.members], side)
            self._details[side] = _Looks.of([band_pass(each, *DETAIL).ravel() for each in placed])
        return self._details[side]

    def _placed(self, pictures: list[np.ndarray], side: int) -> list[np.ndarray]:
        """Each member's picture, reduced and laid on the first one's."""
        size, first, placed = self._size(side), images.size_of(pictures[0]), []
        to_unit, flags = to_units(first) @ geometry.rescaling(size, first), cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        for picture, move in zip(pictures, self.moves, strict=True):
            own = images.size_of(picture)
            to_own = geometry.rescaling(own, size) @ np.linalg.solve(move @ to_units(own), to_unit)
            placed.append(
                cv2.warpPerspective(images.resize(picture, size), to_own, size, None, flags, cv2.BORDER_REPLICATE)
            )
        return placed


def registered(member: Template, onto: Template) -> Estimate | None:
    """The other's picture serves as the frame, and its units as rays."""
    size = images.size_of(onto.greys[0])
    lens = make_lens(np.linalg.inv(to_units(size)), size, np.zeros(8))
    stretch = np.diag([*(onto.surfaces["half"][0] / member.surfaces["half"][0]), 1])
    model = Model(member.surfaces, stretch[:, [0, 1, 2, 2]].copy(), lens)
    return register(hypothesis(member, model, np.eye(MOTIONS) * (1.5 * MOVE_ERROR) ** 2), FramePyramid(onto.greys[0]))


def _rectified(source: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The source at those positions, and as a row, which are so far inside it that nothing else leaks in."""
    inside = cv2.inRange(positions, (0, 0), (source.shape[1] - 1, source.shape[0] - 1))
    inside = cv2.erode(inside, np.ones((7, 7), np.uint8), borderValue=(0,))
    return cv2.remap(source, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), inside.ravel() > 0


def _hue(bgr: np.ndarray) -> np.ndarray:
    """The logarithms of blue and of red over green, less their means, which takes out the light's tint and shading."""
    levels = np.log(cv2.GaussianBlur(bgr, (0, 0), DETAIL[0]) + np.float32(20))
    ratios = levels[..., ::2] - levels[..., 1:2]
    return 64 * (ratios - ratios.mean(axis=(0, 1))).ravel()


def _is_grey(pixels: np.ndarray) -> bool:
    return pixels.ndim == 2 or _hue(np.ascontiguousarray(pixels[::16, ::16, :3])).std() < MIN_DIFFERENCE / 2
