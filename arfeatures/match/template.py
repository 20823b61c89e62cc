"""A target's picture, laid out for alignment."""

from __future__ import annotations

import math

import cv2
import numpy as np

from arfeatures import images
from arfeatures.catalogue.repeats import find_repeats
from arfeatures.catalogue.target import Target
from arfeatures.catalogue.views import to_units
from arfeatures.native import jit

MIN_LEVEL_SIDE = 8  # pixels
ANCHOR_STEP = 4  # pixels; an anchor's patch is two steps wide
MAX_ANCHORS = 3000  # per octave
MIN_ANCHOR_SLOPE = 0.7  # grey levels per pixel
EDGE_SHARE = 0.06  # of a straight edge's energy that counts as a corner's
SPREAD_EXPONENT = 1.6  # how much being the best of a wide area outweighs plain contrast
MIN_OPAQUE_ANCHORS = 40  # with fewer, a transparent picture is also followed by its outline


class Template:
    """The picture at every half octave, in one block, and for each octave its anchors: the points worth comparing."""

    def __init__(self, target: Target, ground: int = 0) -> None:
        self.target, self.ground = target, ground
        self.grey = grey = target.picture.grey(target.picture.grounds[ground])
        self.half = np.array(target.size) / max(target.size)
        self.corners = np.append(self.half, 1) * [[-1, -1, 1], [1, -1, 1], [1, 1, 1], [-1, 1, 1]]  # homogeneous
        self.from_source = to_units(target.size)
        reduced = images.scaled_size(images.size_of(grey), 0.5**0.5)
        self._images = [grey, cv2.resize(cv2.GaussianBlur(grey, (3, 3), 0.55), reduced)]
        # For each level: pixels per unit and the centre's pixel, in x and y.
        frames = [np.array([s / (2 * self.half), (s - 1) / 2]) for s in map(np.array, (target.picture.size, reduced))]
        while min(self._images[-2].shape) >= 2 * MIN_LEVEL_SIDE:
            self._images.append(cv2.pyrDown(self._images[-2]))
            frames.append(frames[-2] / 2)
        starts = np.cumsum([0] + [image.size for image in self._images])
        self.pixels = np.concatenate([image.ravel() for image in self._images])
        #: A row for each level: start in `pixels`, width, height, scale x and y, centre x and y.
        self.levels = np.column_stack([starts[:-1], [*map(images.size_of, self._images)], np.reshape(frames, (-1, 4))])
        self.scale = float(self.levels[0, 3:5].max())
        self._repeats: list[np.ndarray] | None = None
        self._anchors: dict[int, np.ndarray] = {}

    def anchors(self, scale: float) -> np.ndarray:
        """Points (n, 2) with detail at about `scale` pixels per unit. Any first few of them are well spread."""
        level = 2 * min(max(round(math.log2(self.scale / scale)), 0), (len(self._images) - 1) // 2)
        if level not in self._anchors:
            self._anchors[level] = self._find_anchors(level)
        return self._anchors[level]

    def repeats(self) -> list[np.ndarray]:
        """Moves, in target units, after which a patterned picture looks much the same."""
        if self._repeats is None:
            self._repeats = [repeat.move for repeat in find_repeats(self.grey)]
        return self._repeats

    def prepare(self) -> None:
        """Do now what would otherwise wait for the first sighting."""
        self.repeats()
        for level in self.levels[::2]:
            self.anchors(level[3])

    def _find_anchors(self, level: int) -> np.ndarray:
        image = self._images[level]
        slopes = np.zeros([max(side // ANCHOR_STEP - 1, 1) for side in image.shape], np.float32)
        _corner_slopes(image, slopes)
        slopes[slopes < MIN_ANCHOR_SLOPE] = 0
        if (mask := self.target.picture.mask()) is not None:
            opaque = cv2.erode(images.resize(mask, images.size_of(slopes)), np.ones((5, 5), np.uint8)) > 250
            if np.count_nonzero(slopes * opaque) >= max(MIN_OPAQUE_ANCHORS, 0.25 * np.count_nonzero(slopes)):
                slopes *= opaque
        # Among equals, as in a pattern, the order must not favour one side.
        slopes *= 1 + 1e-3 * np.random.default_rng(0).random(slopes.shape, np.float32)
        priority, side = slopes.copy(), 1
        while side < max(slopes.shape):
            side *= 2
            priority[slopes == cv2.dilate(slopes, np.ones((side + 1, side + 1), np.uint8))] *= 2**SPREAD_EXPONENT
        best = np.argsort(-priority, axis=None)[: min(MAX_ANCHORS, np.count_nonzero(slopes))]
        pixels = (np.column_stack(np.divmod(best, slopes.shape[1])[::-1]) + 1) * ANCHOR_STEP - 0.5
        return np.ascontiguousarray((pixels - self.levels[level, 5:]) / self.levels[level, 3:5])


@jit
def _corner_slopes(image: np.ndarray, slopes: np.ndarray) -> None:
    """For patches one step apart, the root mean square slope along their weakest direction."""
    height, width = image.shape
    xx, xy, yy = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(len(slopes)):
        for x in range(width):
            xx[x] = xy[x] = yy[x] = 0
        for y in range(max(row * ANCHOR_STEP, 1), min((row + 2) * ANCHOR_STEP, height - 1)):
            up, middle, down = image[y - 1], image[y], image[y + 1]
            for x in range(width - 2):
                dx = np.float32(middle[x + 2]) - np.float32(middle[x])
                dy = np.float32(down[x + 1]) - np.float32(up[x + 1])
                xx[x + 1], xy[x + 1], yy[x + 1] = xx[x + 1] + dx * dx, xy[x + 1] + dx * dy, yy[x + 1] + dy * dy
        for column in range(slopes.shape[1]):
            a = b = c = 0.0
            for x in range(column * ANCHOR_STEP, min((column + 2) * ANCHOR_STEP, width)):
                a, b, c = a + xx[x], b + xy[x], c + yy[x]
            weakest = 0.5 * (a + c) - math.sqrt(0.25 * (a - c) * (a - c) + b * b)
            slopes[row, column] = math.sqrt(max(weakest, 0.0) + EDGE_SHARE * (a + c)) / (4 * ANCHOR_STEP)
