"""The .arf file: a header, segments, and a directory of them. docs/formats.md specifies it.

A large file is changed by appending to it, and then rewriting the header. No other byte ever changes, so whoever has
it open keeps what they opened, and a change that is cut short leaves it as it was.
"""

import os
import struct
import zlib
from collections.abc import Sequence
from typing import BinaryIO

import msgpack
import numpy as np
import portalocker

from arfeatures.catalogue import stored, target_record
from arfeatures.catalogue.pages import Contents
from arfeatures.catalogue.segment import Part, Segment, gathered, members_of, runs_to_merge
from arfeatures.catalogue.stored import Layout, StoredSegment
from arfeatures.errors import ArFeaturesError
from arfeatures.io import records
from arfeatures.io.files import named_errors, replacing
from arfeatures.io.records import check_count, field, require

MAGIC = b"\x89ARF\r\n\x1a\n"
VERSION = 2
APPENDED_BYTES = 16_000_000  # a smaller file is always written anew, so that nothing removed lingers in it
LIVE_SHARE = 0.7  # of a file's bytes; with less, it is written anew too
HEADER = struct.Struct("<8sIIQI")  # magic, version, targets, bytes of the body, a CRC-32
_LENGTH = struct.Struct("<I")  # of the directory, after it


def read(file: BinaryIO) -> list[Part]:
    file.seek(0)
    if len(header := file.read(HEADER.size)) < HEADER.size:
        raise ArFeaturesError("the file is truncated")
    (_, version, count, length, checksum), size = HEADER.unpack(header), os.fstat(file.fileno()).st_size
    if version > VERSION:
        raise ArFeaturesError(f"it is in format version {version}, newer than {VERSION}: upgrade arfeatures")
    require(version, "there is no format version 0")
    check_count(count)
    if (end := HEADER.size + length) > size:
        raise ArFeaturesError(f"the file is truncated: it has {size} of {end} bytes")
    parts = (
        _read_version_1(file, count, length, checksum) if version == 1 else _read_parts(Contents(file), end, checksum)
    )
    require(sum(part.size for part in parts) == count, "its header does not match its contents")
    return parts


def write(parts: Sequence[Part], path: str | os.PathLike) -> None:
    with named_errors(path):
        runs = runs_to_merge(parts)
        if is_worth_appending([run[0] for run in runs if len(run) == 1], path):
            with open(path, "r+b") as file:
                portalocker.lock(file, portalocker.LOCK_EX)
                layouts = [layout for run in runs for layout in _appended(run, file, path)]
                commit(file, layouts, sum(part.size for part in parts))
            return
    with replacing(path) as file:
        file.seek(HEADER.size)
        commit(file, [add_segment(part.segment, file) for part in _compacted(parts)], sum(part.size for part in parts))


def is_worth_appending(parts: Sequence[Part], path: str | os.PathLike) -> bool:
    """Whether these parts make up most of a large file there. One with another name must stay as it is."""
    live = sum(own.size_in_bytes * part.size / len(own) for part in parts if (own := _stored_at(part, path)))
    if live < APPENDED_BYTES:
        return False
    return live > LIVE_SHARE * os.path.getsize(path) and os.stat(path).st_nlink == 1 and os.access(path, os.W_OK)


def add_segment(segment: Segment, file: BinaryIO) -> Layout:
    return stored.write(segment, file) | {"removed": b""}


def commit(file: BinaryIO, layouts: list[Layout], count: int) -> None:
    """End the file with a directory, and once that is on the disk, have the header point to it."""
    directory = msgpack.packb(layouts)
    file.seek(max(file.seek(0, os.SEEK_END), HEADER.size))
    file.write(directory + _LENGTH.pack(len(directory)))
    records.check_file_size(end := file.tell())
    file.flush()
    os.fsync(file.fileno())
    file.seek(0)
    file.write(HEADER.pack(MAGIC, VERSION, count, end - HEADER.size, zlib.crc32(directory)))
    file.flush()


def _stored_at(part: Part, path: str | os.PathLike) -> StoredSegment | None:
    return part.segment if isinstance(part.segment, StoredSegment) and part.segment.contents.lies_at(path) else None


def _appended(run: list[Part], file: BinaryIO, path: str | os.PathLike) -> list[Layout]:
    if len(run) == 1 and (own := _stored_at(run[0], path)):
        return [own.layout | {"removed": np.array(sorted(run[0].removed), "<u4").tobytes()}]
    file.seek(0, os.SEEK_END)
    return [add_segment(part.segment, file) for part in _compacted(run)]


def _compacted(parts: Sequence[Part]) -> Sequence[Part]:
    return parts if len(parts) == 1 and not parts[0].removed else gathered(members_of(parts))


def _read_parts(contents: Contents, end: int, checksum: int) -> list[Part]:
    (length,), parts = _LENGTH.unpack(contents.data[end - _LENGTH.size : end]), []
    directory = contents.data[max(end - _LENGTH.size - min(length, records.MAX_RECORD_BYTES), 0) : end - _LENGTH.size]
    _check_sum(zlib.crc32(directory), checksum)
    with records.parsing():
        require(type(layouts := msgpack.unpackb(directory)) is list, "it has no directory")
        for layout in layouts:
            segment, removed = StoredSegment(contents, layout), np.frombuffer(field(layout, "removed", bytes), "<u4")
            require(removed.max(initial=0) < len(segment), "it removes a target that it never had")
            parts.append(Part(segment, frozenset(removed.tolist())))
            check_count(sum(part.size for part in parts))
    return parts


def _read_version_1(file: BinaryIO, count: int, length: int, checksum: int) -> list[Part]:
    """Its body is one record for each target, under one checksum."""
    found = 0
    while chunk := file.read(1 << 20):
        found = zlib.crc32(chunk, found)
    _check_sum(found, checksum)
    file.seek(HEADER.size)
    body = records.unpacker(file)
    with records.parsing():
        targets = [target_record.from_version_1(body.unpack()) for _ in range(count)]
    require(body.tell() == length, "its header does not match its contents")
    return [Part(Segment.of(targets))] if targets else []


def _check_sum(found: int, expected: int) -> None:
    if found != expected:
        raise ArFeaturesError("the file is corrupt: its checksum does not match")
