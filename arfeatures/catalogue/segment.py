"""Targets that are indexed together, and never change.

A set is a few such segments, less the targets that are removed, as in a log-structured merge tree. So a change costs
what the changed targets cost, and old and new sets share the rest.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from arfeatures.catalogue import index
from arfeatures.catalogue.index import Index
from arfeatures.catalogue.pages import Table
from arfeatures.catalogue.signatures import SIGNATURE_SIZE, THUMBNAIL_SIZE
from arfeatures.catalogue.target import DIGEST_BYTES, Target

MAX_SEGMENT = 100_000  # targets; indexing takes about 60 KB of memory for each
RATIO = 8  # a segment merges with the one before, unless that is so many times as large

#: A feature without its code. Its *sheet* is twice the number of its face in the segment, plus its ground.
ENTRY = np.dtype([("sheet", "<u4"), ("place", "<i2", 2), ("axes", "<f2", (2, 2))])


class Summary(NamedTuple):
    """Faces are numbered through the segment."""

    digests: Table  # of each target
    flat: Table  # whether each target is
    face_starts: Table  # each target's first face, and then their number
    signatures: Table  # of each face
    thumbnails: Table


class Lookup(NamedTuple):
    tree: Index
    entries: Table  # for each of the tree's rows
    rows: Table  # of all features, face by face
    feature_starts: Table  # each face's first, and then their number


class Segment:
    is_mapped = False

    def __init__(self, names: list[str], target: Callable[[int], Target]) -> None:
        """`target` gives the one at a position, perhaps by reading it."""
        self.names, self.target = names, target

    @classmethod
    def of(cls, targets: Iterable[Target]) -> Segment:
        targets = list(targets)
        return Segment([target.name for target in targets], targets.__getitem__)

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Target]:
        return map(self.target, range(len(self)))

    def __reduce__(self) -> tuple:
        return Segment.of, (list(self),)

    def can_be_reopened(self) -> bool:
        """Whether another process can be sent its path in place of its targets."""
        return False

    @functools.cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @functools.cached_property
    def summary(self) -> Summary:
        digests, flat, counts, signatures, thumbnails = bytearray(), [], [0], bytearray(), bytearray()
        for target in self:
            digests += target.digest or bytes(DIGEST_BYTES)
            flat.append(target.is_flat)
            counts.append(len(target.faces))
            for face in target.faces:
                signatures += face.signature.data
                thumbnails += face.thumbnail.data
        return Summary(
            Table(np.frombuffer(digests, np.uint8).reshape(-1, DIGEST_BYTES)),
            Table(np.array(flat, np.uint8)),
            Table(np.cumsum(counts, dtype="<i8")),
            Table(np.frombuffer(signatures, np.int8).reshape(-1, SIGNATURE_SIZE)),
            Table(np.frombuffer(thumbnails, np.int8).reshape(-1, THUMBNAIL_SIZE)),
        )

    @functools.cached_property
    def lookup(self) -> Lookup:
        codes, entries, counts = bytearray(), bytearray(), [0]
        for number, features in enumerate(face.features for target in self for face in target.faces):
            own = np.empty(len(features), ENTRY)
            own["sheet"], own["place"], own["axes"] = 2 * number, features["place"], features["axes"]
            own["sheet"] += features["ground"]
            codes += features["code"].tobytes()
            entries += own.tobytes()
            counts.append(len(features))
        tree, order = index.build(np.frombuffer(codes, np.uint8).reshape(sum(counts), -1))
        del codes
        rows = np.empty(len(order), "<i4")
        rows[order] = np.arange(len(order), dtype="<i4")
        return Lookup(
            tree, Table(np.frombuffer(entries, ENTRY).take(order)), Table(rows), Table(np.cumsum(counts, dtype="<i8"))
        )


class Part(NamedTuple):
    """What a set holds of a segment."""

    segment: Segment
    removed: frozenset[int] = frozenset()  # positions

    @property
    def size(self) -> int:
        return len(self.segment) - len(self.removed)

    def positions(self) -> Iterator[int]:
        return (position for position in range(len(self.segment)) if position not in self.removed)

    def position_of(self, name: object) -> int | None:
        position = self.segment.positions.get(name)  # type: ignore[call-overload]
        return None if position in self.removed else position

    def holds(self, positions: np.ndarray) -> np.ndarray:
        return np.isin(positions, list(self.removed), invert=True) if self.removed else np.ones(positions.shape, bool)


type Member = tuple[Segment, int]  # a target, by its position


def members_of(parts: Iterable[Part]) -> list[Member]:
    return [(part.segment, position) for part in parts for position in part.positions()]


def gathered(members: Sequence[Member]) -> list[Part]:
    """As few segments as hold them. They read each target only while it is needed, so they suit being written."""

    def part_of(chunk: Sequence[Member]) -> Part:
        return Part(Segment([segment.names[at] for segment, at in chunk], lambda i: chunk[i][0].target(chunk[i][1])))

    return [part_of(members[start : start + MAX_SEGMENT]) for start in range(0, len(members), MAX_SEGMENT)]


def runs_to_merge(parts: Iterable[Part], movable: Callable[[Part], bool] = lambda _: True) -> list[list[Part]]:
    """Sizes then fall by RATIO from run to run. So there are few, and a target is indexed anew only a few times."""

    def size(run: list[Part]) -> int:
        return sum(part.size for part in run)

    runs: list[list[Part]] = []
    for part in (part for part in parts if part.size):
        run = [part]
        while (
            runs
            and movable(part)
            and movable(runs[-1][-1])
            and size(runs[-1]) < min(RATIO * size(run), MAX_SEGMENT / 2)
        ):
            run = runs.pop() + run
        runs.append(run)
    return runs
