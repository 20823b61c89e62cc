"""How a tracked picture looks in a frame, beside the picture itself: its light, its grain, and what covers it."""

import functools
import zlib
from typing import NamedTuple

import cv2
import numpy as np

from arfeatures import images
from arfeatures.catalogue.face import Face
from arfeatures.detect.backend import Frame
from arfeatures.detect.detector import Detector, size_of
from arfeatures.detect.region import Region
from arfeatures.register.projection import pixel_map
from arfeatures.track.track import Track

SIDE = 128  # pixels along the long side at which the two are compared
BLUR = 1.2  # pixels of sigma that hide differences in focus
FIT_STEP = 3  # pixels between the samples that the tones are fitted to
FIT_ROUNDS, LIGHT_TURNS = 4, 3
TILE = 9  # pixels over which texture is compared
TONE_PULL = 0.003  # towards plain exposure, which decides for colours that the picture lacks
SHADE_BLURS = (10.0, 2.5)  # pixels of sigma: across what is covered or black, and then of a shadow's edge
SHADE_PULL = 0.001  # squared share of white, with which each holds to the one before
SHARP_EDGE = 0.05  # share of white over three pixels
GRAIN_SIDE, GRAIN_BLOCK = 192, 8  # pixels of the frame in which grain is measured, and of each block
PLAINEST = 0.15  # share of those blocks that is taken to show nothing but grain


class Light(NamedTuple):
    """A colour c, in BGR from 0 to 1, is seen as `shade * (tones @ (*c, mean(c) ** 2, 1))`."""

    tones: np.ndarray  # (3, 5)
    shade: np.ndarray  # (height, width), over the picture


class Appearance:
    """Of one face of a track. Images are float32 BGR from 0 to 1, in the picture's shape."""

    def __init__(self, frame: Frame, track: Track, number: int, detector: Detector) -> None:
        face, (width, height) = track.target.faces[number], size_of(frame)
        self._frame, self._detector, self.number = frame, detector, number
        self._terms = _terms_of(face)
        size = self._terms.shape[1], self._terms.shape[0]
        self.positions = pixel_map(track.model, size, number)  #: in the frame, of each pixel
        self.in_view = cv2.inRange(self.positions, (0, 0), (width - 1, height - 1)) > 0
        if (opacity := face.picture.mask()) is not None:
            self.in_view &= images.resize(opacity, size) == 255

    @functools.cached_property
    def seen(self) -> np.ndarray:
        """Through a thumbnail of the box that holds it, so that a texture is not read back whole."""
        x, y = (self.positions[..., axis][self.in_view] for axis in (0, 1))
        low, high = np.array([x.min(), y.min()]) - 1, np.array([x.max(), y.max()]) + 1
        extent, scale = (high - low).tolist(), min(1, 1.5 * SIDE / max(high - low))
        size = max(round(scale * extent[0]), 1), max(round(scale * extent[1]), 1)
        region = Region(tuple(((low + high) / 2).tolist()), tuple(extent))
        box = np.asarray(self._detector.ingest(self._frame, region, size, grey=False))
        places = (self.positions - low) * np.float32(np.divide(size, extent)) - 0.5
        seen = cv2.remap(box, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return cv2.GaussianBlur(seen * np.float32(1 / 255), (0, 0), BLUR)

    def evenly_lit(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The picture under light that may slope across it; the tones of that light; and their typical error."""
        grey = _grey(self._terms)
        y, x = np.indices(grey.shape, np.float32) / np.array(grey.shape, np.float32)[:, None, None] - 0.5
        terms = np.dstack([self._terms, grey * x, grey * y])
        tones, typical = self._fit(terms, (_same_texture(grey, _grey(self.seen)) ** 4 + 1e-3) * self.in_view)
        return terms @ tones.T, tones[:, :5], typical

    def light(self, covered: np.ndarray) -> Light:
        """Tones and shade are fitted in turns, wherever nothing is in front."""
        usable = cv2.erode((self.in_view & ~covered).astype(np.uint8), np.ones((5, 5), np.uint8), borderValue=(0,))
        seen, grey = _grey(self.seen), _grey(self._terms)
        # At the picture's edges, a slight blur or slip would pass for shade, and its ghost would show.
        edges = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        weights = usable / (1 + (edges / np.float32(SHARP_EDGE)) ** 2) + np.float32(1e-6)
        tones = np.eye(3, 5, dtype=np.float32) * float(np.vdot(weights, seen) / (np.vdot(weights, grey) + 1e-6))
        for turn in range(LIGHT_TURNS):
            expected, shade = np.maximum(self._terms @ tones.mean(axis=0), 0), np.ones_like(grey)
            sums = np.dstack([weights * expected * seen, weights * expected * expected])
            for sigma in SHADE_BLURS[: turn + 1]:  # at first the tones must explain all that is fine
                found, wanted = cv2.split(cv2.GaussianBlur(sums, (0, 0), sigma))
                shade = (found + SHADE_PULL * shade) / (wanted + SHADE_PULL)
            if turn < LIGHT_TURNS - 1:
                tones = self._fit(self._terms * shade[..., None], weights)[0]
        return Light(tones, shade)

    def _fit(self, terms: np.ndarray, trust: np.ndarray) -> tuple[np.ndarray, float]:
        """The mix (3, terms) that gives what is seen, by reweighted least squares; and its typical error."""
        sample, count = (slice(None, None, FIT_STEP),) * 2, terms.shape[2]
        known, wanted = terms[sample].reshape(-1, count), self.seen[sample].reshape(-1, 3)
        weights = prior = trust[sample].ravel() + 1e-9
        pull = TONE_PULL * np.diag([1, 1, 1, 0.1, 0.01, 0.01, 0.01][:count])
        for _ in range(FIT_ROUNDS):
            weighted = known.T * (weights / weights.sum())
            exposure = np.eye(count, 3) * (weights @ wanted / (weights @ known[:, :3] + 1e-9))
            tones = np.linalg.solve(weighted @ known + pull, weighted @ wanted + pull @ exposure)
            errors = np.maximum.reduce(np.abs(tones.T @ known.T - wanted.T))
            typical = float(weights @ errors / weights.sum()) + 0.002
            weights = prior / (1 + (errors / (2 * typical)) ** 4)
        return tones.T.astype(np.float32), typical

    @functools.cached_property
    def grain(self) -> tuple[float, int]:
        """The noise around the picture's middle, as a share of white; and a seed that changes with it."""
        size = size_of(self._frame)
        side = min(GRAIN_SIDE, *size)
        corner = (
            (self.positions[self.in_view][::GRAIN_BLOCK].mean(axis=0) - side / 2)
            .clip(0, np.subtract(size, side))
            .round()
        )
        region = Region(tuple((corner + (side - 1) / 2).tolist()), (side, side))
        grey = np.asarray(self._detector.ingest(self._frame, region))
        rough = np.abs(cv2.Sobel(grey, cv2.CV_32F, 2, 2))  # it makes white noise six times as large
        blocks = images.resize(rough, (max(side // GRAIN_BLOCK, 1),) * 2)
        return float(np.quantile(blocks, PLAINEST)) / (6 * 0.7 * 255), zlib.crc32(grey.data) >> 8


def appearances(frame: Frame, track: Track, detector: Detector) -> list[Appearance]:
    """Of the faces in view."""
    every = (Appearance(frame, track, number, detector) for number in np.flatnonzero(track.windows["pixels"]).tolist())
    return [each for each in every if each.in_view.any()]


@functools.lru_cache(64)
def _terms_of(face: Face) -> np.ndarray:
    small = images.resize(face.picture.bgr(), images.scaled_size(face.picture.size, SIDE / max(face.picture.size)))
    colour = small * np.float32(1 / 255)
    grey = colour.mean(axis=2)
    return np.dstack([cv2.GaussianBlur(np.dstack([colour, grey * grey]), (0, 0), BLUR), np.ones_like(grey)])


def _grey(colour: np.ndarray) -> np.ndarray:
    return (colour[..., 0] + colour[..., 1] + colour[..., 2]) / 3


def _same_texture(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Local correlation, from 0 to 1."""
    mean = functools.partial(cv2.blur, ksize=(TILE, TILE))
    first, second = 255 * (first - mean(first)), 255 * (second - mean(second))
    return (mean(first * second) / np.sqrt((mean(first**2) + 4) * (mean(second**2) + 1))).clip(0, 1)
