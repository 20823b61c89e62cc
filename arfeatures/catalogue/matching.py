"""Matches a frame's features with those of all targets."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from arfeatures.catalogue.index import Index
from arfeatures.catalogue.target import Target
from arfeatures.catalogue.views import FEATURE, POSITION_SCALE

MIN_SIMILARITY, SURE_SIMILARITY = 0.6, 0.9
SURE_MARGIN = 0.15  # of similarity over the best match elsewhere
MARGIN_SHARE = 0.6  # of a match's weight, which depends on that margin
MATCHES_PER_SHEET = 320
SAME_PLACE = 0.06  # a picture's units

#: A *sheet* is one face of one target, on one ground. Its point (u, v) is at the pixel (x, y), with a local affine map
#: as in a POINT. `sigma` is the feature's size in pixels, and `weight` says how likely the match is to be right.
CORRESPONDENCE = np.dtype(
    [(name, np.int32) for name in ("sheet", "target", "face", "ground")]
    + [(name, np.float32) for name in ("u", "v", "x", "y", "xu", "xv", "yu", "yv", "sigma", "weight")]
)


class Catalogue:
    """The features of all targets, behind one index. It never changes, so trackers and threads share it."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self.targets = targets
        self.positions = {target: position for position, target in enumerate(targets)}
        faces = [face for target in targets for face in target.faces]
        self._features = np.frombuffer(b"".join(face.features.data for face in faces), FEATURE)
        self._index = Index(self._features["descriptor"].copy())
        self._faces = np.array(
            [(position, face) for position, target in enumerate(targets) for face in range(len(target.faces))], np.int32
        )
        self._owners = np.repeat(np.arange(len(faces), dtype=np.int32), [len(face.features) for face in faces])

    def match(self, xy: np.ndarray, axes: np.ndarray, descriptors: np.ndarray) -> np.ndarray:
        """CORRESPONDENCE records, by sheet. `axes` (n, 2, 2) maps each feature's upright frame, in sigmas, to pixels.

        In place of Lowe's ratio test, a feature's best match and its best one elsewhere both count, by their margin.
        """
        rows, similarity = self._index.search(descriptors)
        near = self._features.take(rows)
        sheets = 2 * self._owners[rows] + near["ground"]
        places = near["place"] * np.float32(1 / POSITION_SCALE)
        # Other views of the same point are no rivals.
        apart = np.abs(places - places[:, :1])
        rival = (sheets != sheets[:, :1]) | (apart[..., 0] + apart[..., 1] > SAME_PLACE)
        rival[:, -1] = True
        second = rival.argmax(axis=1)
        every = np.arange(len(rows))
        feature, rank = np.tile(every, 2), np.concatenate([0 * every, second])
        margin = similarity[:, 0] - similarity[every, second]
        sureness = (similarity[feature, rank] - MIN_SIMILARITY) / (SURE_SIMILARITY - MIN_SIMILARITY)
        lead = (np.concatenate([margin, -margin]) / SURE_MARGIN).clip(-MARGIN_SHARE, 1)
        weight = sureness.clip(0, 1.2) ** 2 * (1 - MARGIN_SHARE + MARGIN_SHARE * lead)
        sheet = sheets[feature, rank]
        order = np.argsort(sheet * 2.0 - weight)
        place_in_sheet = np.arange(len(order)) - np.searchsorted(sheet[order], sheet[order])
        kept = order[(place_in_sheet < MATCHES_PER_SHEET) & (weight[order] > 0)]
        feature, rank = feature[kept], rank[kept]

        own = near["axes"][feature, rank].astype(float)
        adjugate = np.stack([own[:, 1, 1], -own[:, 0, 1], -own[:, 1, 0], own[:, 0, 0]], axis=1).reshape(-1, 2, 2)
        found = np.empty(len(kept), CORRESPONDENCE)
        found["sheet"], found["ground"], found["weight"] = sheet[kept], sheet[kept] % 2, weight[kept]
        found["target"], found["face"] = self._faces[sheet[kept] // 2].T
        (found["u"], found["v"]), (found["x"], found["y"]) = places[feature, rank].T, xy[feature].T
        found["xu"], found["xv"], found["yu"], found["yv"] = (axes[feature] @ adjugate).reshape(-1, 4).T / _areas(own)
        found["sigma"] = np.sqrt(_areas(axes[feature]))
        return found


def _areas(matrices: np.ndarray) -> np.ndarray:
    return np.maximum(np.abs(matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] * matrices[:, 1, 0]), 1e-12)
