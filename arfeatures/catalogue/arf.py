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
from arfeatures.catalogue.face import Face
from arfeatures.catalogue.picture import SIGNATURE_SIDE, Picture
from arfeatures.catalogue.target import MAX_FACES, MAX_NAME_LENGTH, SHAPES, Target
from arfeatures.catalogue.views import FEATURE
from arfeatures.errors import ArFeaturesError
from arfeatures.geometry.pose import IDENTITY, Pose
from arfeatures.images import MAX_PIXELS
from arfeatures.io import records
from arfeatures.io.files import replacing
from arfeatures.io.records import check_count, field, require

MAGIC = b"\x89ARF\r\n\x1a\n"
VERSION = 2
MAX_FEATURES = 20_000  # in one face
_SOLID = ("radius", "taper", "depth")
_HEADER = struct.Struct("<8sIIQI")  # magic, version, targets, bytes of the body, its CRC-32


def write(targets: Collection[Target], path: str | os.PathLike) -> None:
    with replacing(path) as file:
        file.seek(_HEADER.size)
        checksum = 0
        for target in targets:
            record = msgpack.packb(_record(target))
            if len(record) > records.MAX_RECORD_BYTES:
                raise ArFeaturesError(
                    f"{target.name!r} is over the limit of {records.MAX_RECORD_BYTES // 10**6} MB for one target"
                )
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
        targets = [_target(_from_version_1(body.unpack()) if version == 1 else body.unpack()) for _ in range(count)]
    require(body.tell() == length == file_size - _HEADER.size, "its header does not match its contents")
    return targets


def _record(target: Target) -> dict[str, Any]:
    faces = [_face_record(face) for face in target.faces]
    return {
        "name": target.name,
        "shape": target.shape,
        "strict": target.strict,
        "faces": faces,
        "mind_entry": target.mind_entry,
    }


def _face_record(face: Face) -> dict[str, Any]:
    kept = face.picture
    return {
        "name": face.name,
        "source": {"width": face.size[0], "height": face.size[1]},
        "printed_width": face.width,
        "printed_height": face.height,
        "pose": np.column_stack([face.pose.rotation, face.pose.translation]).astype("<f8").tobytes(),
        **{name: float(getattr(face, name)) for name in _SOLID},
        "picture": {"width": kept.size[0], "height": kept.size[1], "colour": kept.colour, "opacity": kept.opacity},
        "features": face.features.tobytes(),
        "signature": face.signature.tobytes(),
    }


def _from_version_1(record: Any) -> dict[str, Any]:
    """Its record is that of a flat target's one face, with the target's name."""
    width, height = records.size(field(record, "source", dict))
    face = record | {"name": "", "printed_height": field(record, "printed_width", float) * height / width}
    face |= {"pose": np.eye(3, 4, dtype="<f8").tobytes()} | dict.fromkeys(_SOLID, 0.0)
    return record | {"shape": "flat", "strict": False, "faces": [face]}


def _target(record: Any) -> Target:
    name, shape, faces = field(record, "name", str), field(record, "shape", str), field(record, "faces", list)
    require(0 < len(name) <= MAX_NAME_LENGTH and shape in SHAPES, "a target has a bad name or shape")
    require(0 < len(faces) <= (MAX_FACES if shape in ("box", "group") else 1), f"{name!r} has {len(faces)} faces")
    target = Target(
        name,
        tuple(_face(face, name) for face in faces),
        shape,
        field(record, "strict", bool),
        field(record, "mind_entry", bytes),
    )
    first = target.faces[0]
    require(any(len(face.features) for face in target.faces), f"{name!r} has a part of the wrong length")
    require(
        not (target.is_flat and (first.radius or first.pose.translation.any() or np.trace(first.pose.rotation) != 3)),
        f"{name!r} is not flat",
    )
    return target


def _face(record: Any, name: str) -> Face:
    stored = field(record, "picture", dict)
    kept = Picture(
        records.size(stored, picture.MAX_SIDE), field(stored, "colour", bytes), field(stored, "opacity", bytes)
    )
    features = np.frombuffer(field(record, "features", bytes), FEATURE)
    signature = np.frombuffer(field(record, "signature", bytes), np.int8)
    require(
        len(features) <= MAX_FEATURES and len(signature) == SIGNATURE_SIDE**2,
        f"{name!r} has a part of the wrong length",
    )
    require(
        np.isfinite(features["axes"]).all() and features["ground"].max(initial=0) < len(kept.grounds),
        f"{name!r} has impossible features",
    )
    matrix = np.frombuffer(field(record, "pose", bytes), "<f8").reshape(3, 4)
    pose = IDENTITY if (matrix == np.eye(3, 4)).all() else Pose(matrix[:, :3], matrix[:, 3])
    width, height, radius, taper, depth = (
        field(record, key, float) for key in ("printed_width", "printed_height", *_SOLID)
    )
    sized = min(width, height) > max(width, height) / MAX_PIXELS > 0 and min(radius, depth) >= 0 and abs(taper) < 1
    require(sized and (pose is IDENTITY or pose.is_rigid), f"{name!r} has a bad width or shape")
    source = records.size(field(record, "source", dict))
    return Face(
        field(record, "name", str), source, width, height, kept, features, signature, pose, radius, taper, depth
    )
