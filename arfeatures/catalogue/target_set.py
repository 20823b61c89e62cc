"""Sets of targets."""

from __future__ import annotations

import dataclasses
import functools
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from arfeatures.catalogue import arf
from arfeatures.catalogue.face import Face
from arfeatures.catalogue.matching import Catalogue
from arfeatures.catalogue.picture import SIGNATURE_SIDE
from arfeatures.catalogue.target import Target
from arfeatures.displayable import Displayable
from arfeatures.errors import ArFeaturesError
from arfeatures.io import mindar
from arfeatures.io.records import check_count
from arfeatures.names import as_listed

LOOKALIKE_CORRELATION = 0.5  # of signatures
_SIGNATURES_AT_ONCE = 1000


class TargetSet(Mapping[str, Target], Displayable):
    """Targets by name, in order. It never changes: `|` and `without` give new sets."""

    def __init__(self, targets: Iterable[Target] = ()) -> None:
        self._targets: dict[str, Target] = {}
        for target in targets:
            if target.name in self._targets:
                raise ArFeaturesError(f"two targets are named {target.name!r}: drop one with .without(), or rename it")
            self._targets[target.name] = target
        check_count(len(self))

    def __getitem__(self, name: str) -> Target:
        return self._targets[as_listed(name, self._targets)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._targets)

    def __len__(self) -> int:
        return len(self._targets)

    def __repr__(self) -> str:
        return f"TargetSet({', '.join(map(repr, list(self)[:8]))}{f', ... {len(self)} in all' * (len(self) > 8)})"

    def __or__(self, other: TargetSet) -> TargetSet:
        """Both sets' targets, in order. Those of .mind files, whose names are only indices, are numbered on."""
        if not isinstance(other, TargetSet):
            return NotImplemented
        added = list(other.values())
        if any(name in self for name in other) and all(t.mind_entry and t.name.isdecimal() for t in added):
            first = max(len(self), *(int(name) + 1 for name in self if name.isdecimal()))
            added = [dataclasses.replace(target, name=str(first + i)) for i, target in enumerate(added)]
        return TargetSet([*self.values(), *added])

    def without(self, *names: str) -> TargetSet:
        for name in names:
            if name not in self:
                raise ArFeaturesError(f"there is no target named {name!r}")
        dropped = {self[name] for name in names}
        return TargetSet(target for target in self.values() if target not in dropped)

    def lookalikes(self) -> list[tuple[str, str]]:
        """The pairs of targets that share much of a picture's layout."""
        faces, pairs = self._faces, {}
        for start in range(0, len(faces), _SIGNATURES_AT_ONCE):
            alike = self._signatures[start : start + _SIGNATURES_AT_ONCE] @ self._signatures[start:].T
            for row, column in np.argwhere(np.triu(alike > LOOKALIKE_CORRELATION, 1)).tolist():
                pairs[faces[start + row][0].name, faces[start + column][0].name] = True
        return [(first, second) for first, second in pairs if first != second]

    def faces_like(self, target: Target, face: int) -> list[tuple[Target, int]]:
        """Those of other targets. Flat ones are compared with flat ones, and solids with solids."""
        correlations = np.einsum("ij,j->i", self._signatures, _unit_signatures([target.faces[face]])[0])
        alike = (self._faces[index] for index in np.flatnonzero(correlations > LOOKALIKE_CORRELATION))
        return [(other, number) for other, number in alike if other is not target and other.is_flat == target.is_flat]

    def save(self, path: str | os.PathLike) -> None:
        """Write an .arf file, or MindAR's format if the name ends in .mind. The old file stays until all is written."""
        if Path(path).suffix.lower() == ".mind":
            self.export_mind(path)
        else:
            arf.write(self.values(), path)

    def export_mind(self, path: str | os.PathLike) -> None:
        """Write a file for MindAR 1.2. A target's index there is its position in this set."""
        if solids := [f"{target.name!r} (a {target.shape})" for target in self.values() if not target.is_flat]:
            raise ArFeaturesError(f"a .mind file holds only flat pictures: leave out {', '.join(solids[:20])}")
        entries = (
            t.mind_entry or mindar.Artwork(t.name, t.size, t.picture.bgr(), t.picture.mask()) for t in self.values()
        )
        mindar.write(entries, len(self), path)

    @functools.cached_property
    def catalogue(self) -> Catalogue:
        """Its index, which all of its trackers share."""
        return Catalogue(list(self.values()))

    def __reduce__(self) -> tuple[type, tuple[list[Target]]]:
        return TargetSet, (list(self.values()),)  # without what is derived from them

    @functools.cached_property
    def _faces(self) -> list[tuple[Target, int]]:
        return [(target, face) for target in self.values() for face in range(len(target.faces))]

    @functools.cached_property
    def _signatures(self) -> np.ndarray:
        return _unit_signatures(target.faces[face] for target, face in self._faces)


def _unit_signatures(faces: Iterable[Face]) -> np.ndarray:
    rows = np.array([face.signature for face in faces], np.float32).reshape(-1, SIGNATURE_SIDE**2)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
