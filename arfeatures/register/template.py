"""A target's pictures, laid out for registration."""

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np

from arfeatures import images
from arfeatures.cache import Cache
from arfeatures.catalogue.repeats import find_repeats
from arfeatures.catalogue.target import Target
from arfeatures.register.anchors import find_anchors
from arfeatures.register.drawing import MIPMAP, SIDE, Atlas

CACHE_BYTES = 100_000_000


class _Mipmap(NamedTuple):
    grey: np.ndarray
    scale: np.ndarray  # pixels per unit, in x and y
    centre: np.ndarray  # the pixel of (0, 0)


class Template:
    """Each face at every half octave, and for each octave the anchors of all faces."""

    def __init__(self, target: Target, ground: int = 0) -> None:
        self.target, self.ground, self.surfaces = target, ground, target.surfaces
        self.greys = [
            face.picture.grey(face.picture.grounds[ground % len(face.picture.grounds)]) for face in target.faces
        ]
        self._mipmaps = [_mipmaps(grey, half) for grey, half in zip(self.greys, self.surfaces["half"], strict=True)]
        self.atlas = _atlas(self._mipmaps)
        self.sizes = np.linalg.norm(self.surfaces["frame"][:, :, 0], axis=1)  #: each face's unit, in the target's
        self._scales = self.atlas.mipmaps["scale"][:, 0].max(axis=1) / self.sizes
        self.scale = float(self._scales.max())  #: pixels per unit of the target
        self._octaves = self.atlas.mipmaps.shape[1] // 2
        self._anchors: dict[int, np.ndarray] = {}

    @property
    def nbytes(self) -> int:
        return 2 * self.atlas.pixels.nbytes

    def anchors(self, scale: float) -> np.ndarray:
        """Rows of face, u and v with detail at about `scale` pixels per unit. Any first few are well spread."""
        octave = min(max(round(math.log2(self.scale / scale)), 0), self._octaves - 1)
        if octave not in self._anchors:
            self._anchors[octave] = self._find_anchors(octave)
        return self._anchors[octave]

    @functools.cached_property
    def masks(self) -> list[np.ndarray | None]:
        return [face.picture.mask() for face in self.target.faces]

    @functools.cached_property
    def repeats(self) -> list[np.ndarray]:
        """Homographies, in its own units, after which a flat, patterned picture looks much the same."""
        return [repeat.move for repeat in find_repeats(self.greys[0])] if self.target.is_flat else []

    def prepare(self) -> None:
        """Do now what would otherwise wait for the first sighting."""
        _ = self.repeats
        for octave in range(self._octaves):
            self.anchors(self.scale / 2**octave)

    def _find_anchors(self, octave: int) -> np.ndarray:
        rows, turns = [], []
        for face, mipmaps in enumerate(self._mipmaps):
            own_octave = max(octave - round(math.log2(self.scale / self._scales[face])), 0)
            mipmap = mipmaps[2 * min(own_octave, len(mipmaps) // 2 - 1)]
            places = (find_anchors(mipmap.grey, self.masks[face]) - mipmap.centre) / mipmap.scale
            rows.append(np.column_stack([np.full(len(places), face), places]))
            # Faces take turns, each as often as it is large.
            turns.append((np.arange(len(places)) + 0.5) / (self.surfaces["half"][face].prod() * self.sizes[face] ** 2))
        return np.concatenate(rows)[np.argsort(np.concatenate(turns), kind="stable")]


class Templates(Cache[tuple[Target, int], Template]):
    """Those used last."""

    def __init__(self) -> None:
        super().__init__(CACHE_BYTES)

    def of(self, target: Target, ground: int = 0) -> Template:
        ground *= any(face.picture.opacity for face in target.faces)
        return self.get((target, ground), lambda: Template(target, ground))


def _mipmaps(grey: np.ndarray, half: np.ndarray) -> list[_Mipmap]:
    reduced = cv2.resize(cv2.GaussianBlur(grey, (3, 3), 0.55), images.scaled_size(images.size_of(grey), 0.5**0.5))
    sizes = np.array([images.size_of(grey), images.size_of(reduced)])
    mipmaps = [
        _Mipmap(image, size / (2 * half), (size - 1) / 2) for image, size in zip((grey, reduced), sizes, strict=True)
    ]
    while min(mipmaps[-2].grey.shape) >= 2 * SIDE:
        mipmaps += [_Mipmap(cv2.pyrDown(each.grey), each.scale / 2, each.centre / 2) for each in mipmaps[-2:]]
    return mipmaps


def _atlas(faces: list[list[_Mipmap]]) -> Atlas:
    table, start = np.empty((len(faces), max(map(len, faces))), MIPMAP), 0
    for row, mipmaps in zip(table, faces, strict=True):
        for level, (grey, scale, centre) in enumerate(mipmaps):
            row[level:] = start, *images.size_of(grey), scale, centre  # a small face repeats its last one
            start += grey.size
    spare = np.zeros(table["width"].max() + 4, np.uint8)  # as `interpolated` asks
    return Atlas(np.concatenate([*(mipmap.grey.ravel() for mipmaps in faces for mipmap in mipmaps), spare]), table)
