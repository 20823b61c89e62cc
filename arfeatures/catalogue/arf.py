"""The .arf file. docs/formats.md specifies it."""

from __future__ import annotations

import os
import struct
import zlib
from collections.abc import Collection
from typing import Any, BinaryIO

import msgpack
import numpy as np

from arfeatures.catalogue import picture
from arfeatures.catalogue.picture import SIGNATURE_SIDE, Picture
from arfeatures.catalogue.target import MAX_NAME_LENGTH, Target
from arfeatures.catalogue.views import FEATURE
from arfeatures.errors import ArFeaturesError
from arfeatures.io import records
from arfeatures.io.files import replacing
from arfeatures.io.records import check_count, field, require

MAGIC = b"\x89ARF\r\n\x1a\n"
VERSION = 1
MAX_FEATURES = 20_000  # in one target
_HEADER = struct.Struct("<8sIIQI")  # magic, version, targets, bytes of the body, its CRC-32


def write(targets: Collection[Target], path: str | os.PathLike) -> None:
    with replacing(path) as file:
        file.seek(_HEADER.size)
        checksum = 0
        for target in targets:
            record = msgpack.packb(_record(target))
            checksum = zlib.crc32(record, checksum)
            file.write(record)
        length = file.tell() - _HEADER.size
        records.check_file_size(file.tell())
        file.seek(0)
        file.write(_HEADER.pack(MAGIC, VERSION, len(targets), length, checksum))


def read(file: BinaryIO, file_size: int) -> list[Target]:
    if file_size < _HEADER.size:
        raise ArFeaturesError("the file is truncated")
    _, version, count, length, expected = _HEADER.unpack(file.read(_HEADER.size))
    if version > VERSION:
        raise ArFeaturesError(f"it is in format version {version}, newer than {VERSION}: upgrade arfeatures")
    require(version, "there is no format version 0")
    check_count(count)
    if length > file_size - _HEADER.size:
        raise ArFeaturesError(f"the file is truncated: it has {file_size} of {length + _HEADER.size} bytes")
    checksum = 0
    while chunk := file.read(1 << 20):
        checksum = zlib.crc32(chunk, checksum)
    if checksum != expected:
        raise ArFeaturesError("the file is corrupt: its checksum does not match")
    file.seek(_HEADER.size)
    body = records.unpacker(file)
    with records.parsing():
        targets = [_target(body.unpack()) for _ in range(count)]
    require(body.tell() == length == file_size - _HEADER.size, "its header does not match its contents")
    return targets


def _record(target: Target) -> dict[str, Any]:
    kept = target.picture
    return {
        "name": target.name,
        "source": {"width": target.size[0], "height": target.size[1]},
        "printed_width": target.width,
        "picture": {"width": kept.size[0], "height": kept.size[1], "colour": kept.colour, "opacity": kept.opacity},
        "features": target.features.tobytes(),
        "signature": target.signature.tobytes(),
        "mind_entry": target.mind_entry,
    }


def _target(record: Any) -> Target:
    name = field(record, "name", str)
    width = field(record, "printed_width", float)
    stored = field(record, "picture", dict)
    kept = Picture(
        records.size(stored, picture.MAX_SIDE), field(stored, "colour", bytes), field(stored, "opacity", bytes)
    )
    features = np.frombuffer(field(record, "features", bytes), FEATURE)
    signature = np.frombuffer(field(record, "signature", bytes), np.int8)
    require(0 < len(name) <= MAX_NAME_LENGTH and width > 0, "a target has a bad name or width")
    require(
        0 < len(features) <= MAX_FEATURES and len(signature) == SIGNATURE_SIDE**2,
        f"{name!r} has a part of the wrong length",
    )
    require(
        np.isfinite(features["axes"]).all() and features["ground"].max() < len(kept.grounds),
        f"{name!r} has impossible features",
    )
    source = records.size(field(record, "source", dict))
    return Target(name, source, width, kept, features, signature, field(record, "mind_entry", bytes))
