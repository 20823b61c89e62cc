"""Reads the entries of .mind files, and the picture that each embeds."""

from typing import Any, BinaryIO, NamedTuple

import msgpack
import numpy as np

from arfeatures.errors import ArFeaturesError
from arfeatures.images import Size
from arfeatures.io import records
from arfeatures.io.mindar.features import WORDS
from arfeatures.io.records import check_count, field, require

VERSION = 2
MAX_ASPECT = 40
START_BYTES = 16  # that `recognises` needs
_STARTS = (b"\x82\xa1v", b"\x82\xa8dataList", b"\x81\xa8dataList")
_UNVERSIONED = b"\xabtargetImage"  # the first key of the first entry, when a file was a bare list
_OUTDATED = "this .mind file is outdated, and MindAR 1.2 refuses it too: compile its pictures again"


class Entry(NamedTuple):
    packed: bytes
    picture: np.ndarray  # grey: the largest that it embeds
    size: Size  # of its source


def recognises(start: bytes) -> bool:
    return _UNVERSIONED in start or any(start.startswith(known) or known.startswith(start) for known in _STARTS)


def read(file: BinaryIO, file_size: int) -> list[Entry]:
    if _UNVERSIONED in file.read(START_BYTES):
        raise ArFeaturesError(_OUTDATED)
    file.seek(0)
    with records.parsing():
        return [Entry(packed, *_picture(msgpack.unpackb(packed))) for packed in _entries(file, file_size)]


def _entries(file: BinaryIO, file_size: int) -> list[bytes]:
    """Each target's bytes, untouched."""
    body, version, edges = records.unpacker(file), None, []
    for _ in range(body.read_map_header()):
        key = body.unpack()
        if key == "v":
            version = body.unpack()
            if version != VERSION:
                break
        else:
            require(key == "dataList", "it has an unknown key")
            check_count(count := body.read_array_header())
            edges = [body.tell()]
            for _ in range(count):
                body.skip()
                edges.append(body.tell())
                require(edges[-1] - edges[-2] <= records.MAX_RECORD_BYTES, "a target is over the size limit")
    if version in (None, 1):
        raise ArFeaturesError(_OUTDATED)
    if version != VERSION:
        raise ArFeaturesError(f"only version {VERSION} of .mind is supported, not {version!r:.20}: compile it again")
    require(edges and body.tell() == file_size, "it has no dataList, or bytes after it")
    file.seek(edges[0])
    return [file.read(length) for length in np.diff(edges).tolist()]


def _picture(entry: Any) -> tuple[np.ndarray, Size]:
    """The largest embedded picture, and the size of its source. All of the entry is checked, since it is passed on."""
    source, pictures = records.size(field(entry, "targetImage", dict)), []
    for frame in field(entry, "trackingData", list):
        (width, height), data = records.size(frame), field(frame, "data", bytes)
        require(len(data) == width * height, "a tracking image has the wrong length")
        scale = field(frame, "scale", float)
        require(
            max(abs(source[0] * scale - width), abs(source[1] * scale - height)) <= 1,
            "a tracking image has the wrong shape",
        )
        for point in field(frame, "points", list):
            field(point, "x", float), field(point, "y", float)
        pictures.append(np.frombuffer(data, np.uint8).reshape(height, width))
    require(pictures, "a target has no tracking image")
    for keyframe in field(entry, "matchingData", list):
        for kind in ("maxima", "minima"):
            field(field(keyframe, f"{kind}PointsCluster", dict), "rootNode", dict)
            for point in field(keyframe, f"{kind}Points", list):
                require(len(field(point, "descriptors", list)) == WORDS, "a descriptor has the wrong length")
    return max(pictures, key=np.size), source
