"""A target as MessagePack, without what its segment's tables hold. docs/formats.md specifies it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgpack
import numpy as np

from arfeatures.catalogue import codes, picture
from arfeatures.catalogue.face import Face
from arfeatures.catalogue.picture import Picture
from arfeatures.catalogue.signatures import THUMBNAIL_SIDE, signature, thumbnail
from arfeatures.catalogue.target import MAX_FACES, MAX_NAME_LENGTH, SHAPES, Target
from arfeatures.catalogue.views import FEATURE
from arfeatures.errors import ArFeaturesError
from arfeatures.geometry.pose import IDENTITY, Pose
from arfeatures.images import MAX_PIXELS
from arfeatures.io import records
from arfeatures.io.records import field, require

_SOLID = ("radius", "taper", "depth")
_FEATURE_1 = np.dtype([("place", "<i2", 2), ("axes", "<f2", (2, 2)), ("ground", "u1"), ("descriptor", "i1", 32)])
_MAX_FEATURES_1 = 20_000


class Description(NamedTuple):
    """Of a face."""

    features: np.ndarray | Callable[[], np.ndarray]
    signature: np.ndarray
    thumbnail: np.ndarray


def pack(target: Target) -> bytes:
    faces = [_face_record(face) for face in target.faces]
    packed = msgpack.packb(
        {"shape": target.shape, "strict": target.strict, "faces": faces, "mind_entry": target.mind_entry}
    )
    if len(packed) > records.MAX_RECORD_BYTES:
        raise ArFeaturesError(
            f"{target.name!r} is over the limit of {records.MAX_RECORD_BYTES // 10**6} MB for one target"
        )
    return packed


def unpack(record: Any, name: str, digest: bytes, descriptions: Sequence[Description]) -> Target:
    shape, listed = field(record, "shape", str), field(record, "faces", list)
    require(0 < len(name) <= MAX_NAME_LENGTH and shape in SHAPES, "a target has a bad name or shape")
    most = MAX_FACES if shape in ("box", "group") else 1
    require(0 < len(listed) == len(descriptions) <= most, f"{name!r} has {len(listed)} faces")
    faces = tuple(_face(face, name, own) for face, own in zip(listed, descriptions, strict=True))
    require(shape != "flat" or (faces[0].pose is IDENTITY and not faces[0].radius), f"{name!r} is not flat")
    return Target(name, faces, shape, field(record, "strict", bool), field(record, "mind_entry", bytes), digest)


def from_version_1(record: Any) -> Target:
    """Its record is that of a flat target's one face, with the name and the features in it."""
    name, kept, (width, height) = (
        field(record, "name", str),
        _picture(record),
        records.size(field(record, "source", dict)),
    )
    old = np.frombuffer(field(record, "features", bytes), _FEATURE_1)
    require(0 < len(old) <= _MAX_FEATURES_1 and np.isfinite(old["axes"]).all(), f"{name!r} has impossible features")
    features = np.empty(len(old), FEATURE)
    features["place"], features["axes"], features["ground"] = old["place"], old["axes"], old["ground"] > 0
    features["code"] = codes.encode(old["descriptor"] / np.float32(codes.DESCRIPTOR_SCALE))
    face = record | {"name": "", "printed_height": field(record, "printed_width", float) * height / width}
    face |= {"pose": np.eye(3, 4, dtype="<f8").tobytes()} | dict.fromkeys(_SOLID, 0.0)
    description = Description(features, signature(kept.grey()), thumbnail(kept.bgr(side=THUMBNAIL_SIDE)))
    return unpack(record | {"shape": "flat", "strict": False, "faces": [face]}, name, b"", [description])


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
    }


def _picture(record: Any) -> Picture:
    stored = field(record, "picture", dict)
    return Picture(
        records.size(stored, picture.LARGE_SIDE), field(stored, "colour", bytes), field(stored, "opacity", bytes)
    )


def _face(record: Any, name: str, description: Description) -> Face:
    matrix = np.frombuffer(field(record, "pose", bytes), "<f8").reshape(3, 4)
    pose = IDENTITY if (matrix == np.eye(3, 4)).all() else Pose(matrix[:, :3], matrix[:, 3])
    width, height, radius, taper, depth = (
        field(record, key, float) for key in ("printed_width", "printed_height", *_SOLID)
    )
    sized = min(width, height) > max(width, height) / MAX_PIXELS > 0 and min(radius, depth) >= 0 and abs(taper) < 1
    require(sized and (pose is IDENTITY or pose.is_rigid), f"{name!r} has a bad width or shape")
    source = records.size(field(record, "source", dict))
    return Face(
        field(record, "name", str), source, width, height, _picture(record), *description, pose, radius, taper, depth
    )
