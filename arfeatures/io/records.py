"""Limits and checks shared by the readers of target files."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgpack

from arfeatures.errors import ArFeaturesError
from arfeatures.images import MAX_PIXELS, Size

MAX_TARGETS = 1_000_000
MAX_FILE_BYTES = 500_000_000_000
MAX_RECORD_BYTES = 32_000_000  # one target
MAX_LIST_LENGTH = 100_000


def unpacker(file: BinaryIO) -> msgpack.Unpacker:
    """Reads one record at a time, and never allocates for a length that is merely claimed."""
    limits = {"max_buffer_size": MAX_RECORD_BYTES, "max_array_len": MAX_LIST_LENGTH, "max_map_len": 64}
    return msgpack.Unpacker(file, read_size=1 << 20, **limits)


@contextlib.contextmanager
def parsing() -> Iterator[None]:
    try:
        yield
    except msgpack.OutOfData:
        raise ArFeaturesError("the file is truncated") from None
    except (msgpack.UnpackException, ValueError) as error:
        raise ArFeaturesError(f"the file is malformed: {error or type(error).__name__}") from error


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ArFeaturesError(f"the file is malformed: {problem}")


def field(record: Any, key: str, kind: type) -> Any:
    value: Any = record.get(key) if isinstance(record, dict) else None
    if kind is float and type(value) is int:
        value = float(value)
    require(
        (kind is not float or (isinstance(value, float) and math.isfinite(value))) and type(value) is kind,
        f"{key!r} is missing or no {kind.__name__}",
    )
    return value


def size(record: Any, max_side: int = MAX_PIXELS) -> Size:
    width, height = field(record, "width", int), field(record, "height", int)
    require(min(width, height) >= 1, f"a picture is {width}x{height}")
    if max(width, height) > max_side or width * height > MAX_PIXELS:
        raise ArFeaturesError(f"a picture of {width}x{height} pixels is over the limit")
    return width, height


def check_count(count: int) -> None:
    if count > MAX_TARGETS:
        raise ArFeaturesError(f"{count} targets are over the limit of {MAX_TARGETS}")


def check_file_size(length: int) -> None:
    if length > MAX_FILE_BYTES:
        raise ArFeaturesError(f"{length} bytes are over the limit of {MAX_FILE_BYTES // 10**9} GB for a target file")
