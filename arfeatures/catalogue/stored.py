"""A segment in an .arf file: its targets' records, and then its tables."""

import functools
import threading
import weakref
from pathlib import Path
from typing import Any, BinaryIO

import msgpack
import numpy as np

from arfeatures.catalogue import target_record
from arfeatures.catalogue.codes import CODE_BYTES
from arfeatures.catalogue.index import BLOCK, Index
from arfeatures.catalogue.pages import PAGE, Contents, Pages, PageWriter, Table
from arfeatures.catalogue.segment import ENTRY, Lookup, Segment, Summary
from arfeatures.catalogue.signatures import SIGNATURE_SIZE, THUMBNAIL_SIZE
from arfeatures.catalogue.target import DIGEST_BYTES, MAX_FACES, Target
from arfeatures.catalogue.target_record import Description
from arfeatures.catalogue.views import FEATURE
from arfeatures.io import records
from arfeatures.io.files import named_errors
from arfeatures.io.records import field, require

MAX_DEPTH = 8
REOPENED = 32  # segments that a worker keeps open between tasks

#: The type of each table's rows.
TABLES: dict[str, Any] = {
    **dict.fromkeys(("records", "names", "flat"), "u1"),
    **dict.fromkeys(("record_starts", "face_starts", "feature_starts"), "<i8"),
    **dict.fromkeys(("centres", "codes"), ("u1", CODE_BYTES * BLOCK)),
    "digests": ("u1", DIGEST_BYTES),
    "signatures": ("i1", SIGNATURE_SIZE),
    "thumbnails": ("i1", THUMBNAIL_SIZE),
    "children": ("<i4", 2),
    "entries": ENTRY,
    "rows": "<i4",
}

type Layout = dict[str, Any]  # a segment's entry in the file's directory


def write(segment: Segment, file: BinaryIO) -> Layout:
    pages, starts = PageWriter(file), [0]
    for target in segment:
        pages.write(target_record.pack(target))
        starts.append(pages.length)
    named = segment.summary._asdict() | segment.lookup._asdict() | segment.lookup.tree._asdict()
    named |= {
        "names": Table(np.frombuffer(msgpack.packb(segment.names), "u1")),
        "record_starts": Table(np.array(starts, "<i8")),
    }
    tables = {"records": [0, pages.length]}
    for name in (name for name in TABLES if name not in tables):
        tables[name] = [pages.align(), len(named[name])]
        pages.write(named[name].span())
    count, seal = pages.finish()
    return {"start": pages.start, "pages": count, "seal": seal, "depth": named["depth"], "tables": tables}


class StoredSegment(Segment):
    """Opening one reads only its names. A target is read when it is wanted, and kept for as long as it is held."""

    def __init__(self, contents: Contents, layout: Layout) -> None:
        self.contents, self.layout, self.is_mapped = contents, layout, contents.is_mapped
        self._reader = reader = _Reader(contents, layout)
        super().__init__(reader.names, reader.target)
        self.summary, self.lookup = reader.summary, reader.lookup
        require(len(self.positions) == len(self), "two targets are named alike")
        if not self.is_mapped:
            reader.pages.check(np.array([[0, len(reader.pages) * PAGE]]))
            self._targets = list(self)

    def __reduce__(self) -> tuple:
        return (
            (_reopen, (self.contents.path, msgpack.packb(self.layout)))
            if self.can_be_reopened()
            else super().__reduce__()
        )

    def can_be_reopened(self) -> bool:
        return self.contents.lies_at(self.contents.path)

    @property
    def size_in_bytes(self) -> int:
        return len(self._reader.pages) * PAGE


@functools.lru_cache(REOPENED)
def _reopen(path: Path, layout: bytes) -> StoredSegment:
    with named_errors(path), open(path, "rb") as file:
        contents = Contents(file)
    return StoredSegment(contents, msgpack.unpackb(layout))


class _Reader:
    """Apart from its segment, so that no cycle keeps a file open."""

    def __init__(self, contents: Contents, layout: Layout) -> None:
        self.pages = Pages(
            contents, field(layout, "start", int), field(layout, "pages", int), field(layout, "seal", bytes)
        )
        self._tables = tables = {name: self._table(layout, name) for name in TABLES}
        self.summary = Summary(*(tables[name] for name in Summary._fields))
        tree = Index(field(layout, "depth", int), *(tables[name] for name in Index._fields[1:]))
        self.lookup = Lookup(tree, *(tables[name] for name in Lookup._fields[1:]))
        with records.parsing():
            self.names = msgpack.unpackb(tables["names"].span().data, max_array_len=records.MAX_TARGETS)
        require(type(self.names) is list and {*map(type, self.names)} == {str}, "its names are not text")
        self._check_lengths()
        self._held: weakref.WeakValueDictionary[int, Target] = weakref.WeakValueDictionary()
        self._lock = threading.Lock()

    def target(self, position: int) -> Target:
        with self._lock:
            if (target := self._held.get(position)) is None:
                target = self._held[position] = self._read(position)
        return target

    def _table(self, layout: Layout, name: str) -> Table:
        place = field(field(layout, "tables", dict), name, list)
        require([*map(type, place)] == [int, int], "a table has no place")
        return self.pages.table(place[0], place[1], TABLES[name])

    def _check_lengths(self) -> None:
        count, tables, starts = len(self.names), self._tables, self.summary.face_starts.span()
        faces, counts = len(tables["signatures"]), np.diff(starts)
        lengths = {"digests": count, "flat": count, "record_starts": count + 1, "face_starts": count + 1}
        lengths |= {"thumbnails": faces, "feature_starts": faces + 1, "rows": len(tables["entries"])}
        require(all(len(tables[name]) == length for name, length in lengths.items()), "a table has the wrong length")
        require(starts[0] == 0 and starts[-1] == faces and 0 < counts.min() <= counts.max() <= MAX_FACES, "bad faces")
        require(0 <= self.lookup.tree.depth <= MAX_DEPTH and len(tables["children"]), "its index has no shape")

    def _read(self, position: int) -> Target:
        summary, (start, stop) = self.summary, self._tables["record_starts"].span(position, position + 2).tolist()
        descriptions = [
            Description(
                functools.partial(_features, self.lookup, face),
                *(table.span(face, face + 1)[0].copy() for table in (summary.signatures, summary.thumbnails)),
            )
            for face in range(*summary.face_starts.span(position, position + 2).tolist())
        ]
        digest, packed = (
            summary.digests.span(position, position + 1).tobytes(),
            self._tables["records"].span(start, stop),
        )
        with records.parsing():
            return target_record.unpack(
                msgpack.unpackb(packed.data), self.names[position], digest * any(digest), descriptions
            )


def _features(lookup: Lookup, face: int) -> np.ndarray:
    rows = lookup.rows.span(*lookup.feature_starts.span(face, face + 2).tolist())
    entries, features = lookup.entries.take(rows), np.empty(len(rows), FEATURE)
    features["place"], features["axes"], features["ground"] = entries["place"], entries["axes"], entries["sheet"] % 2
    features["code"] = lookup.tree.codes_at(rows)
    return features
