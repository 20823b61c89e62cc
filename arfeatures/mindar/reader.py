"""Reads .mind files. Each target is compiled anew from the picture that its entry embeds."""

from __future__ import annotations

import dataclasses
from typing import Any, BinaryIO

import msgpack
import numpy as np

from arfeatures.detect.backend import BackendName
from arfeatures.errors import ArFeaturesError
from arfeatures.images import Size
from arfeatures.mindar.features import WORDS
from arfeatures.targets import records
from arfeatures.targets.compile import compile_targets
from arfeatures.targets.records import field, require
from arfeatures.targets.target import check_count
from arfeatures.targets.target_set import TargetSet

VERSION = 2
MAX_ASPECT = 40
_STARTS = (b"\x82\xa1v", b"\x82\xa8dataList", b"\x81\xa8dataList")


def recognises(start: bytes) -> bool:
    return any(start.startswith(known) or known.startswith(start) for known in _STARTS)


def read(file: BinaryIO, file_size: int, backend: BackendName) -> TargetSet:
    pictures, sizes = {}, {}
    with records.parsing():
        entries = _entries(file, file_size)
        for name, entry in entries.items():
            pictures[name], sizes[name] = _picture(msgpack.unpackb(entry))
    compiled = compile_targets(pictures, backend=backend) if pictures else TargetSet()
    return TargetSet(
        dataclasses.replace(compiled[name], size=sizes[name], mind_entry=entries[name]) for name in entries
    )


def _entries(file: BinaryIO, file_size: int) -> dict[str, bytes]:
    """Each target's bytes, untouched, by its name."""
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
    if version != VERSION:
        raise ArFeaturesError(f"only version {VERSION} of .mind is supported, not {version!r:.20}: compile it again")
    require(edges and body.tell() == file_size, "it has no dataList, or bytes after it")
    file.seek(edges[0])
    return {str(index): file.read(length) for index, length in enumerate(np.diff(edges).tolist())}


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
