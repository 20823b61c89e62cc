"""Sets of targets."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from arfeatures import images
from arfeatures.catalogue import arf
from arfeatures.catalogue.matching import Catalogue
from arfeatures.catalogue.picture import MAX_SIDE
from arfeatures.catalogue.segment import Part, Segment, members_of, runs_to_merge
from arfeatures.catalogue.signatures import similar_pairs
from arfeatures.catalogue.target import Target
from arfeatures.displayable import Displayable
from arfeatures.errors import ArFeaturesError
from arfeatures.io import mindar
from arfeatures.io.records import check_count
from arfeatures.names import as_listed

MOVABLE = 256  # targets; no more than these are read out of a mapped file just to merge them
STALE_SHARE = 0.25  # of a segment in memory, that may be removed before it is made anew


class TargetSet(Mapping[str, Target], Displayable):
    """Targets by name, in order. It never changes: `|`, `without` and `updated` give new sets that share its index.

    Parameters
    ----------
    targets
        `Target`s with different names.
    """

    def __init__(self, targets: Iterable[Target] = ()) -> None:
        self.parts = _checked([Part(Segment.of(targets))])

    @classmethod
    def from_parts(cls, parts: Iterable[Part]) -> TargetSet:
        made = cls()
        made.parts = _checked(parts)
        return made

    def __getitem__(self, name: str) -> Target:
        if not (place := self._place(name)):
            raise KeyError(name)
        return self.parts[place[0]].segment.target(place[1])

    def __contains__(self, name: object) -> bool:
        return self._place(name) is not None

    def __iter__(self) -> Iterator[str]:
        return (part.segment.names[position] for part in self.parts for position in part.positions())

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        first = ", ".join(map(repr, itertools.islice(self, 8)))
        return f"TargetSet({first}{f', ... {len(self)} in all' * (len(self) > 8)})"

    def __or__(self, other: TargetSet) -> TargetSet:
        """Both sets' targets, in order. Those of .mind files, whose names are only indices, are numbered on."""
        if not isinstance(other, TargetSet):
            return NotImplemented
        if all(t.mind_entry and t.name.isdecimal() for t in other.values()) and any(name in self for name in other):
            first = max(len(self), *(int(name) + 1 for name in self if name.isdecimal()))
            other = TargetSet(dataclasses.replace(each, name=str(first + i)) for i, each in enumerate(other.values()))
        return TargetSet.from_parts(_tidied([*self.parts, *other.parts]))

    def without(self, *names: str) -> TargetSet:
        """All but the targets of these `names`."""
        dropped: list[set[int]] = [set() for _ in self.parts]
        for name in names:
            if not (place := self._place(name)):
                raise ArFeaturesError(f"there is no target named {name!r}")
            dropped[place[0]].add(place[1])
        parts = (part._replace(removed=part.removed | own) for part, own in zip(self.parts, dropped, strict=True))
        return TargetSet.from_parts(_tidied(parts))

    def updated(self, other: TargetSet) -> TargetSet:
        """With the `other` set's targets at the end, in place of any that have their names."""
        return self.without(*(name for name in other if name in self)) | other

    def lookalikes(self) -> list[tuple[str, str]]:
        """The pairs of targets that share much of a picture's layout. In a deck, each has only its closest few."""
        names, signatures = [], []
        for part in self.parts:
            owners = np.repeat(np.arange(len(part.segment)), np.diff(part.segment.summary.face_starts.span()))
            names += [part.segment.names[owner] for owner in owners[part.holds(owners)].tolist()]
            signatures.append(part.segment.summary.signatures.span()[part.holds(owners)])
        pairs = similar_pairs(np.concatenate(signatures)) if len(self) > 1 else []
        return [*dict.fromkeys((names[a], names[b]) for a, b in pairs if names[a] != names[b])]

    def save(self, path: str | os.PathLike) -> None:
        """Write an .arf file, or MindAR's format if the `path` ends in .mind. The old file stays until all is written.

        A large set that was opened from that same file only appends what has changed.
        """
        if Path(path).suffix.lower() == ".mind":
            self.export_mind(path)
        else:
            arf.write(self.parts, path)

    def export_mind(self, path: str | os.PathLike) -> None:
        """Write a file for MindAR 1.2 to `path`. A target's index there is its position in this set."""
        if solids := [f"{target.name!r} (a {target.shape})" for target in self.values() if not target.is_flat]:
            raise ArFeaturesError(f"a .mind file holds only flat pictures: leave out {', '.join(solids[:20])}")
        mindar.write((target.mind_entry or _artwork(target) for target in self.values()), len(self), path)

    @functools.cached_property
    def catalogue(self) -> Catalogue:
        """Its index, which all of its trackers share."""
        return Catalogue(self.parts)

    @functools.cached_property
    def _count(self) -> int:
        return sum(part.size for part in self.parts)

    def __reduce__(self) -> tuple:
        """What lies in a mapped file travels as its path. Of the rest, nothing travels that was removed."""
        parts = [part if part.segment.can_be_reopened() or not part.removed else _merged([part]) for part in self.parts]
        return TargetSet.from_parts, (parts,)

    def _place(self, name: object) -> tuple[int, int] | None:
        """Its part, and its position there."""
        for index, part in enumerate(self.parts):
            if (position := part.position_of(as_listed(name, part.segment.positions))) is not None:  # type: ignore[arg-type]
                return index, position
        return None


def _checked(parts: Iterable[Part]) -> tuple[Part, ...]:
    """Each part's names are sought in the larger ones, so a small addition costs little."""
    parts = tuple(part for part in parts if part.size)
    check_count(sum(part.size for part in parts))
    by_size = sorted(parts, key=lambda part: -part.size)
    for rank, part in enumerate(by_size):
        names, positions = part.segment.names, part.segment.positions
        twice = (
            [name for position, name in enumerate(names) if positions[name] != position]
            if len(positions) < len(names)
            else []
        )
        for larger in by_size[:rank]:
            shared = positions.keys() & larger.segment.positions.keys()
            twice += sorted(name for name in shared if None not in (part.position_of(name), larger.position_of(name)))
        if twice:
            raise ArFeaturesError(f"two targets are named {twice[0]!r}: drop one with .without(), or rename it")
    return parts


def _tidied(parts: Iterable[Part]) -> list[Part]:
    def is_movable(part: Part) -> bool:
        return not part.segment.is_mapped or part.size <= MOVABLE

    def is_stale(part: Part) -> bool:
        return not part.segment.is_mapped and len(part.removed) > STALE_SHARE * len(part.segment)

    return [_merged(run) if len(run) > 1 or is_stale(run[0]) else run[0] for run in runs_to_merge(parts, is_movable)]


def _merged(parts: Sequence[Part]) -> Part:
    return Part(Segment.of(segment.target(position) for segment, position in members_of(parts)))


def _artwork(target: Target) -> mindar.Artwork:
    picture, mask = target.picture, target.picture.mask()
    size = images.scaled_size(picture.size, min(1, MAX_SIDE / max(picture.size)))
    return mindar.Artwork(target.name, target.size, images.resize(picture.bgr(), size), mask)
