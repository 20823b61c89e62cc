"""Tells apart two pictures that share a layout, by the pixels in which they differ."""

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np

from arfeatures import geometry, images
from arfeatures.catalogue.picture import Picture, band_pass
from arfeatures.catalogue.signatures import SIGNATURE_SIDE, THUMBNAIL_SIDE, hue, signature, thumbnail
from arfeatures.catalogue.views import to_units
from arfeatures.geometry.lens import make_lens
from arfeatures.register.estimate import Estimate
from arfeatures.register.frame import FramePyramid
from arfeatures.register.model import MOTIONS, Model
from arfeatures.register.projection import pixel_map
from arfeatures.register.schedule import Effort, hypothesis, register
from arfeatures.register.template import Template
from arfeatures.verify.repeats import MOVE_ERROR

SIDES = (32, 48, 72, 108, 160, 224)  # pixels along the long side at which pictures may be compared
HUE_SIDE = SIDES[1]
DETAIL = (0.8, 2.5)  # sigmas, in pixels, of the band that is compared
MIN_DIFFERENCE = 4.0  # grey levels; less is compression noise
HUE_ALONE = 0.1  # of a difference in hue: a smaller one in brightness is not relied on, as cameras weigh colours apart


class Sight:
    """One face as a frame shows it, rectified. Each form is made when it is first wanted."""

    def __init__(self, estimate: Estimate, face: int, frame: FramePyramid) -> None:
        self._estimate, self._face, self._frame = estimate, face, frame
        self._size, self._scale = (
            estimate.target.faces[face].picture.size,
            estimate.seen.scale * estimate.template.sizes[face],
        )
        resolved = 1.6 * self._scale / max(1, math.sqrt(estimate.blur[0] + estimate.blur[2]) / 1.5)
        self.side = max([SIDES[0], *(side for side in SIDES if side <= resolved)])

    @functools.cached_property
    def signature(self) -> np.ndarray:
        seen, visible = self._grey((3 * SIGNATURE_SIDE,) * 2)
        return signature(seen) * visible.reshape(seen.shape)[1::3, 1::3].ravel()

    @functools.cached_property
    def thumbnail(self) -> np.ndarray:
        return thumbnail(self._colour((3 * THUMBNAIL_SIDE,) * 2)[0])

    @functools.cached_property
    def detail(self) -> tuple[np.ndarray, np.ndarray]:
        """As a row, and which of it is visible."""
        seen, visible = self._grey(_reduced(self._size, self.side))
        return band_pass(seen, *DETAIL).ravel(), visible

    @functools.cached_property
    def hue(self) -> tuple[np.ndarray, np.ndarray]:
        """Likewise. In a grey frame none of it is."""
        size = _reduced(self._size, HUE_SIDE)
        seen, visible = self._colour(images.scaled_size(size, 2))
        hues, visible = hue(images.resize(seen, size)), visible.reshape(seen.shape[:2])[::2, ::2].repeat(2)
        colourless = not visible.any() or (hues[visible].std() < MIN_DIFFERENCE / 2 and _is_grey(self._frame.pixels))
        return hues, visible & (not colourless)

    def _grey(self, size: images.Size) -> tuple[np.ndarray, np.ndarray]:
        level = self._frame.around(self._estimate.seen, 8).level(int(math.log2(max(2.4 * self._scale / max(size), 1))))
        positions = pixel_map(self._estimate.model, size, self._face) - np.array((level.left, level.top), np.float32)
        return _rectified(level.grey, positions / level.step)

    def _colour(self, size: images.Size) -> tuple[np.ndarray, np.ndarray]:
        seen, visible = _rectified(self._frame.pixels, pixel_map(self._estimate.model, size, self._face))
        return images.to_bgr(seen) if seen.ndim == 2 else np.ascontiguousarray(seen[..., :3]), visible


class _Difference(NamedTuple):
    own: np.ndarray  # the first picture, as a row
    where: np.ndarray  # the other differs from it
    apart: np.ndarray  # and by how much

    @classmethod
    def of(cls, own: np.ndarray, other: np.ndarray) -> _Difference:
        where = np.flatnonzero(np.abs(own - other) > MIN_DIFFERENCE).astype(np.int32)
        return cls(own, where, (own - other)[where])

    @property
    def energy(self) -> float:
        return float(np.square(self.apart).sum() / len(self.own))

    def lead(self, seen: np.ndarray, visible: np.ndarray) -> float:
        apart = self.apart * visible[self.where]
        return float(
            ((seen[self.where] - self.own[self.where] + apart / 2) * apart).sum()
            / (np.square(apart).sum() / 2 + 10 * MIN_DIFFERENCE**2)
        )


class Pair:
    """A flat picture, and a look-alike that is registered with it."""

    nbytes = 12 * SIDES[-1] ** 2  # about

    def __init__(self, first: Template, other: Picture) -> None:
        grey = other.grey(other.grounds[first.ground % len(other.grounds)])
        found = registered(first, images.resize(grey, _reduced(other.size, min(2 * SIDES[-1], max(other.size)))))
        #: From the other's units to the first one's. None if they do not share a layout after all.
        self.move = found and np.linalg.inv(found.model.axes)
        self._size, self._details, self._hues = first.target.picture.size, dict[int, _Difference](), None
        if found:
            self._greys = self._placed(first.greys[0], grey, SIDES[-1])
            if (energy := self._detail(SIDES[-1]).energy) < HUE_ALONE * 64**2:  # otherwise no hue could outweigh it
                hues = _Difference.of(*map(hue, self._placed(first.target.picture.bgr(), other.bgr(), HUE_SIDE)))
                self._hues = hues if energy < HUE_ALONE * hues.energy > MIN_DIFFERENCE else None

    def lead(self, sight: Sight) -> float | None:
        """How much better the first fits: 1 if it is shown exactly, and -1 if the other is. None for a mere copy.

        Near 0, what differs is hidden or too small to see.
        """
        if self._hues:
            return self._hues.lead(*sight.hue)
        if not len(self._detail(SIDES[-1]).where):
            return None
        (seen, visible), difference = sight.detail, self._detail(sight.side)
        own = difference.own * visible
        gain = max(np.einsum("i,i", seen, own) / (np.einsum("i,i", own, own) + 1e-6), 1e-3)
        return difference.lead(seen / gain, visible)

    def _detail(self, side: int) -> _Difference:
        if side not in self._details:
            reduced = (images.resize(grey, _reduced(self._size, side)) for grey in self._greys)
            self._details[side] = _Difference.of(*(band_pass(each, *DETAIL).ravel() for each in reduced))
        return self._details[side]

    def _placed(self, first: np.ndarray, other: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Both reduced, and the other laid on the first."""
        size, own = _reduced(self._size, side), images.size_of(other)
        to_units_of_first = to_units(self._size) @ geometry.rescaling(size, self._size)
        to_own = geometry.rescaling(own, size) @ np.linalg.solve(self.move @ to_units(own), to_units_of_first)
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        return images.resize(first, size), cv2.warpPerspective(
            images.resize(other, size), to_own, size, None, flags, cv2.BORDER_REPLICATE
        )


def registered(template: Template, grey: np.ndarray) -> Estimate | None:
    """With a picture of much the same layout, which serves as the frame, and whose units serve as rays."""
    size = images.size_of(grey)
    lens = make_lens(np.linalg.inv(to_units(size)), size, np.zeros(8))
    stretch = np.diag([*(np.divide(size, max(size)) / template.surfaces["half"][0]), 1])
    model = Model(template.surfaces, stretch[:, [0, 1, 2, 2]].copy(), lens)
    return register(
        hypothesis(template, model, np.eye(MOTIONS) * (1.5 * MOVE_ERROR) ** 2), FramePyramid(grey), Effort(budget=50)
    )


def _reduced(size: images.Size, side: int) -> images.Size:
    return images.scaled_size(size, side / max(size))


def _rectified(source: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The source at those positions, and as a row, which are so far inside it that nothing else leaks in."""
    inside = cv2.inRange(positions, (0, 0), (source.shape[1] - 1, source.shape[0] - 1))
    inside = cv2.erode(inside, np.ones((7, 7), np.uint8), borderValue=(0,))
    return cv2.remap(source, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), inside.ravel() > 0


def _is_grey(pixels: np.ndarray) -> bool:
    return pixels.ndim == 2 or hue(np.ascontiguousarray(pixels[::16, ::16, :3])).std() < MIN_DIFFERENCE / 2
