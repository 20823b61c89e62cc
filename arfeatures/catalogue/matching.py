"""Matches a frame's features with those of all targets, and a face with its look-alikes."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from arfeatures.catalogue.codes import DESCRIPTOR_SCALE
from arfeatures.catalogue.index import FLOOR, NEIGHBOURS
from arfeatures.catalogue.segment import Part
from arfeatures.catalogue.signatures import LOOKALIKE_CORRELATION, correlations
from arfeatures.catalogue.target import Target
from arfeatures.catalogue.views import POSITION_SCALE
from arfeatures.io.records import require

MIN_SIMILARITY, SURE_SIMILARITY = 0.6, 0.9
SURE_MARGIN = 0.15  # of similarity over the best match elsewhere
MARGIN_SHARE = 0.6  # of a match's weight, which depends on that margin
MATCHES_PER_SHEET = 320
SAME_PLACE = 0.06  # a picture's units
MAX_DECK = 2048  # look-alikes of one face that are considered, the closest first

#: A *sheet* is one face of one target, on one ground. Its point (u, v) is at the pixel (x, y), with a local affine map
#: as in a POINT. `sigma` is the feature's size in pixels, and `weight` says how likely the match is to be right.
CORRESPONDENCE = np.dtype(
    [(name, np.int32) for name in ("sheet", "target", "face", "ground")]
    + [(name, np.float32) for name in ("u", "v", "x", "y", "xu", "xv", "yu", "yv", "sigma", "weight")]
)


class Deck(NamedTuple):
    """The faces of other targets that look like one face."""

    faces: np.ndarray  # their numbers in the catalogue
    targets: np.ndarray  # their owners' numbers
    sides: np.ndarray  # which of its owner's faces each is
    signatures: np.ndarray
    correlations: np.ndarray  # with that face's

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)


class Catalogue:
    """A set's segments as one. Targets and faces are numbered through all of them, with the removed ones.

    It never changes, so trackers and threads share it.
    """

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts, self._lookups = parts, [part.segment.lookup for part in parts]
        self._face_starts = [part.segment.summary.face_starts.span().copy() for part in parts]
        self._first_targets = np.cumsum([0, *(len(part.segment) for part in parts)]).tolist()
        self._first_faces = np.cumsum([0, *(starts[-1] for starts in self._face_starts)]).tolist()

    def target(self, number: int) -> Target:
        part = bisect.bisect(self._first_targets, number) - 1
        return self._parts[part].segment.target(number - self._first_targets[part])

    def number_of(self, target: Target) -> int:
        positions = zip(self._first_targets, (part.position_of(target.name) for part in self._parts), strict=False)
        return next((first + position for first, position in positions if position is not None), -1)

    def owners(self, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For faces: their targets, and which of its faces each is."""
        targets, within = np.empty_like(faces), np.empty_like(faces)
        for part, starts in enumerate(self._face_starts):
            own, local = self._faces_in(part, faces)
            positions = starts.searchsorted(local, "right") - 1
            targets[own], within[own] = self._first_targets[part] + positions, local - starts[positions]
        return targets, within

    def deck(self, target: Target, face: int) -> Deck:
        """Flat targets are compared with flat ones, and solids with solids."""
        found, number = [], self.number_of(target)
        for index, part in enumerate(self._parts):
            summary = part.segment.summary
            alike = correlations(summary.signatures.span(), target.faces[face].signature)
            faces = np.flatnonzero(alike > LOOKALIKE_CORRELATION)
            positions = self._face_starts[index].searchsorted(faces, "right") - 1
            others = part.holds(positions) & (positions + self._first_targets[index] != number)
            faces = faces[others & (summary.flat.take(positions) == target.is_flat)]
            found.append((faces + self._first_faces[index], alike[faces]))
        faces, alike = map(np.concatenate, zip(*found, strict=True))
        closest = np.argsort(-alike, kind="stable")[:MAX_DECK]
        return Deck(
            faces[closest], *self.owners(faces[closest]), self.rows_of("signatures", faces[closest]), alike[closest]
        )

    def rows_of(self, table: str, faces: np.ndarray) -> np.ndarray:
        """The faces' signatures or thumbnails."""
        tables = [getattr(part.segment.summary, table) for part in self._parts]
        if len(tables) == 1:
            return tables[0].take(faces)
        rows = np.empty((len(faces), tables[0].rows.shape[1]), np.int8)
        for part, each in enumerate(tables):
            own, local = self._faces_in(part, faces)
            rows[own] = each.take(local)
        return rows

    def match(self, xy: np.ndarray, axes: np.ndarray, descriptors: np.ndarray) -> np.ndarray:
        """CORRESPONDENCE records, by sheet. `axes` (n, 2, 2) maps each feature's upright frame, in sigmas, to pixels.

        In place of Lowe's ratio test, a feature's best match and its best one elsewhere both count, by their margin.
        """
        near, similarity = self._neighbours(np.rint(descriptors * DESCRIPTOR_SCALE).astype(np.int8))
        sheets, places = near["sheet"].astype(np.int32), near["place"] * np.float32(1 / POSITION_SCALE)
        # Other views of the same point are no rivals.
        apart = np.abs(places - places[:, :1])
        rival = (sheets != sheets[:, :1]) | (apart[..., 0] + apart[..., 1] > SAME_PLACE)
        rival[:, -1] = True
        second = rival.argmax(axis=1)
        every = np.arange(len(near))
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

        chosen, sheet = feature * NEIGHBOURS + rank, sheet[kept]
        own = near.ravel().take(chosen)["axes"].reshape(-1, 4).T.astype(float, order="C")
        require(np.isfinite(own).all(), "it has impossible features")
        (a, b, c, d), (e, f, g, h) = axes.reshape(-1, 4).take(feature, axis=0).T, own / _areas(*own)
        found = np.empty(len(kept), CORRESPONDENCE)
        found["sheet"], found["ground"], found["weight"] = sheet, sheet & 1, weight[kept]
        found["target"], found["face"] = self.owners(sheet >> 1)
        found["u"], found["v"] = places.reshape(-1, 2).take(chosen, axis=0).T
        found["x"], found["y"] = xy.take(feature, axis=0).T
        found["xu"], found["xv"], found["yu"], found["yv"] = a * h - b * g, b * e - a * f, c * h - d * g, d * e - c * f
        found["sigma"] = np.sqrt(_areas(a, b, c, d))
        return found

    def _neighbours(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """ENTRY records (n, NEIGHBOURS), whose sheets are numbered through the catalogue, and their similarities."""
        found = []
        for part, lookup, starts, first in zip(
            self._parts, self._lookups, self._face_starts, self._first_faces, strict=False
        ):
            rows, similarity = lookup.tree.search(queries)
            entries = lookup.entries.take(rows)
            require(entries["sheet"].max() < 2 * starts[-1], "it has impossible features")
            if part.removed:
                similarity[~part.holds(starts.searchsorted(entries["sheet"] // 2, "right") - 1)] = FLOOR
            entries["sheet"] += 2 * first
            found.append((entries, similarity))
        if len(found) == 1 and not self._parts[0].removed:
            return found[0]
        entries, similarity = (np.concatenate(each, axis=1) for each in zip(*found, strict=True))
        best = np.argsort(-similarity, axis=1, kind="stable")[:, :NEIGHBOURS]
        return np.take_along_axis(entries, best, axis=1), np.take_along_axis(similarity, best, axis=1)

    def _faces_in(self, part: int, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of them lie in that part, and their numbers there."""
        own = (faces >= self._first_faces[part]) & (faces < self._first_faces[part + 1])
        return own, faces[own] - self._first_faces[part]


def _areas(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    return np.maximum(np.abs(a * d - b * c), 1e-12)
