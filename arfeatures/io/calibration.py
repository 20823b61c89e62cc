"""Calibration files, as OpenCV, ROS, Kalibr and people's own scripts save them. Nothing in a file is run."""

import base64
import io
import os
import re
import reprlib
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from arfeatures.errors import ArFeaturesError
from arfeatures.io.files import replacing

MAX_BYTES = 10_000_000  # OpenCV's tools may save every corner they found
MAX_VALUES = 200  # in one entry that is read as numbers

# Keys are compared in lower case, without punctuation.
_MATRIX = re.compile(r"(cam(era)?)?(intrinsics?)?(matrix|mat|mtx)|(camera)?intrinsics?|k")
_DISTORTION = re.compile(r"(cam(era)?|lens)?dist(ortions?)?(co[a-z]*|param[a-z]*|matrix|mtx|vector|arr[a-z]*)?|d|kc")
_SIZE = re.compile(r"(camera|image)?resolution|(image|img|frame)size|dim")
_WIDTH, _HEIGHT = (re.compile(rf"(image|img|frame|camera)?{side}|{side[0]}") for side in ("width", "height"))
_MODEL = re.compile(r"(distortion|camera|lens)?(model(type|name)?|type)")
_FISHEYE_FLAG = re.compile(r"(is|use)?fisheye(model)?")
_HARMLESS = re.compile(r"p|r|t|.*(proj|rect|roi|rvec|tvec|rotation|translation|quaternion|error|extrinsic|rms).*")
_FISHEYE_MODELS = re.compile(r".*(fisheye|equi|kannala).*|kb[48]")
_PINHOLE_MODELS = re.compile(
    r"|none|pinhole|opencv|standard|plumbbob|rationalpolynomial|radtan|radialtangential|brown.*"
)
_COEFFICIENTS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")  # in OpenCV's order
_LENGTHS = (4, 5, 8, 12, 14)  # of OpenCV's vectors of coefficients
_OPENCV_HEADER = 24  # bytes that name the type, ahead of its base64 data


class Calibration(NamedTuple):
    matrix: np.ndarray
    distortion: np.ndarray | None
    size: tuple[float, float] | None
    fisheye: bool
    fps: float | None = None


def read(path: str | os.PathLike) -> Calibration:
    if Path(path).stat().st_size > MAX_BYTES:
        raise ArFeaturesError(f"over the limit of {MAX_BYTES // 10**6} MB for a calibration")
    import yaml

    try:
        cameras = list(_cameras(_parse(Path(path).read_bytes()), 3))
    except (
        yaml.YAMLError,
        ElementTree.ParseError,
        zipfile.BadZipFile,
        ValueError,
        LookupError,
        RecursionError,
    ) as error:
        reason = " ".join(str(error).split())[:200]
        raise ArFeaturesError(f"not a calibration in YAML, JSON, XML or .npz ({reason})") from error
    if len(cameras) != 1:
        raise ArFeaturesError(
            f"it describes {len(cameras)} cameras: keep one"
            if cameras
            else "a calibration needs a camera_matrix (or K, or mtx), and this has none"
        )
    (entries,) = cameras
    fisheye = _is_fisheye(entries)
    distortion = _distortion(entries, bool(fisheye))
    if fisheye is None and distortion is not None and len(distortion) == 4 and distortion.any():
        raise ArFeaturesError(
            "four distortion coefficients may be a fisheye's or a pinhole's: "
            "add distortion_model, as equidistant or plumb_bob"
        )
    fps = next(iter(_numbers_or_none(entries.get("fps", entries.get("framerate")))), 0)
    return Calibration(_matrix(entries), distortion, _size(entries), bool(fisheye), fps or None)


def write(camera: Calibration, path: str | os.PathLike) -> None:
    """ROS's keys, with the header and the matrix types that OpenCV needs."""

    def matrix(name: str, values: np.ndarray) -> str:
        data = ", ".join(np.format_float_positional(value, trim="0") for value in values.flat)
        return f"{name}:\n  rows: {len(values)}\n  cols: {values.shape[1]}\n  dt: d\n  data: [{data}]"

    if Path(path).suffix.lower() not in (".yml", ".yaml"):
        raise ArFeaturesError(f"{path}: a calibration's name ends in .yml or .yaml")
    assert camera.size
    coefficients = np.zeros(8) if camera.distortion is None else camera.distortion
    model = "equidistant" if camera.fisheye else "rational_polynomial" if coefficients[5:].any() else "plumb_bob"
    lines = [
        f"%YAML 1.1\n---\nimage_width: {camera.size[0]}\nimage_height: {camera.size[1]}\ncamera_name: camera",
        matrix("camera_matrix", camera.matrix),
        f"distortion_model: {model}",
        matrix("distortion_coefficients", coefficients[None, : 5 if model == "plumb_bob" else 8]),
        matrix("rectification_matrix", np.eye(3)),
        matrix("projection_matrix", camera.matrix @ np.eye(3, 4)),
    ]
    with replacing(path) as file:
        file.write("\n".join([*lines, ""]).encode())


def _parse(content: bytes) -> Any:
    """Nested dicts, lists and strings; arrays too, from .npz."""
    import yaml

    if content.startswith(b"PK"):
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_BYTES:
            raise ValueError("it unpacks to more than the limit")
        with np.load(io.BytesIO(content)) as arrays:
            return {name: _array_unless_pickled(arrays, name) for name in arrays.files}
    text = content.decode("utf-8-sig", "replace").lstrip()
    if text.startswith("<"):
        return _from_xml(ElementTree.fromstring(text))
    # OpenCV's own directive, its comments in JSON, and tabs are not YAML. The base loader ignores every tag.
    documents = yaml.load_all(re.sub(r"(?m)^(%YAML|\s*//).*$", "", text).expandtabs(), yaml.BaseLoader)
    return next(filter(None, documents), {})


def _array_unless_pickled(arrays: Any, name: str) -> Any:
    try:
        return arrays[name]
    except ValueError:
        return "a pickled object"


def _from_xml(element: ElementTree.Element) -> Any:
    children = {child.tag: _from_xml(child) for child in element}
    return children or (element.text or "").strip().strip('"')


def _cameras(node: Any, depth: int) -> Iterator[dict[str, Any]]:
    """The mappings that hold a camera matrix. Those nested in others also get the outer entries, such as the size."""
    if not isinstance(node, dict) or not depth:
        return
    entries = {_plain(key): value for key, value in node.items()}
    if any(_MATRIX.fullmatch(key) and _numbers_or_none(value) for key, value in entries.items()) or "fx" in entries:
        yield entries
        return
    for key, value in entries.items():
        outer = {other: entry for other, entry in entries.items() if other != key} if isinstance(value, dict) else {}
        yield from (outer | inner for inner in _cameras(value, depth - 1))


def _plain(name: object) -> str:
    return re.sub(r"[^a-z0-9]", "", re.sub(r"^camera1?\.", "", str(name).lower()))  # ORB-SLAM writes Camera.fx


def _numbers(node: Any, depth: int = 4) -> list[float]:
    if isinstance(node, np.ndarray) and node.size <= MAX_VALUES:
        return node.astype(float).ravel().tolist()
    if isinstance(node, str):
        words = re.findall(r"[^\s,;\[\]()]+", {"true": "1", "false": "0"}.get(node.lower(), node))
        return [float(word) for word in words]
    if isinstance(node, list) and depth and len(node) <= 16:
        return [value for item in node for value in _numbers(item, depth - 1)]
    if isinstance(node, dict) and depth:
        if "state" in node:  # an array as PyYAML dumps it
            _, shape, dtype, fortran, data = node["state"]
            values = np.frombuffer(base64.b64decode(data), dtype["state"][1] + dtype["args"][0])
            return _numbers(values.reshape([*map(int, shape)], order="F" if fortran == "true" else "C"))
        if isinstance(data := node["data"], str) and data.removeprefix("$base64$")[:4] in ("MWQg", "MWYg"):
            raw = base64.b64decode(data.removeprefix("$base64$"))
            return _numbers(np.frombuffer(raw[_OPENCV_HEADER:], f"<{chr(raw[1])}"))
        return _numbers(data, depth - 1)
    raise ValueError


def _numbers_or_none(node: Any) -> list[float]:
    try:
        return _numbers(node)
    except ValueError, LookupError, TypeError:
        return []


def _entry(entries: dict[str, Any], pattern: re.Pattern | str, order: tuple[str, ...] = ()) -> list[float] | None:
    """The numbers under the keys that match, which must agree. `order` serves an entry that names each number."""
    found: dict[str, list[float]] = {}
    for key, value in entries.items():
        if re.fullmatch(pattern, key):
            try:
                named = isinstance(value, dict) and value and {*map(_plain, value)} <= {*order}
                found[key] = _by_name({_plain(k): v for k, v in value.items()}, order) if named else _numbers(value)
            except ValueError, LookupError, TypeError:
                raise ArFeaturesError(f"{key} does not hold numbers: {reprlib.repr(value)}") from None
    if len({*map(tuple, found.values())}) > 1:
        raise ArFeaturesError(f"{' and '.join(found)} disagree: keep one")
    return next(iter(found.values()), None)


def _by_name(entries: dict[str, Any], order: tuple[str, ...]) -> list[float]:
    values = [_entry(entries, name) or [0.0] for name in order]
    if any(len(value) != 1 for value in values):
        raise ArFeaturesError(f"each of {', '.join(order)} must be one number")
    return [value[0] for value in values]


def _matrix(entries: dict[str, Any]) -> np.ndarray:
    values = _entry(entries, _MATRIX) or _by_name(entries, ("fx", "fy", "cx", "cy"))
    if len(values) == 4:
        fx, fy, cx, cy = values
        values = [fx, 0, cx, 0, fy, cy, 0, 0, 1]
    if len(values) != 9:
        raise ArFeaturesError(f"its camera matrix has {len(values)} numbers, not 9")
    return np.reshape(values, (3, 3))


def _is_fisheye(entries: dict[str, Any]) -> bool | None:
    """None if the file does not say."""
    models = [
        _plain(value) for key, value in entries.items() if _MODEL.fullmatch(key) and not isinstance(value, dict | list)
    ]
    flags = _entry(entries, _FISHEYE_FLAG) or []
    if any(flags) or any(map(_FISHEYE_MODELS.fullmatch, models)):
        return True
    for key in ("distortionmodel", "modeltype", "lensmodel"):
        if key in entries and not _PINHOLE_MODELS.fullmatch(model := _plain(entries[key])):
            raise ArFeaturesError(f"the lens model {model!r:.60} is not supported")
    if "xi" in entries:
        raise ArFeaturesError("the omnidirectional lens model is not supported")
    return False if flags or any(model and _PINHOLE_MODELS.fullmatch(model) for model in models) else None


def _distortion(entries: dict[str, Any], fisheye: bool) -> np.ndarray | None:
    order = ("k1", "k2", "k3", "k4") if fisheye else _COEFFICIENTS
    values = _entry(entries, _DISTORTION, order)
    if values is None and "k1" in entries:
        values = _by_name(entries, order)
    if values is None:
        for key, value in entries.items():
            known = _HARMLESS.fullmatch(key) or _MATRIX.fullmatch(key) or _MODEL.fullmatch(key)
            if not known and (re.search("dist(?!ance)|radial|coef", key) or len(_numbers_or_none(value)) in _LENGTHS):
                raise ArFeaturesError(
                    f"{key} may hold distortion in an unknown order: give OpenCV's, as distortion_coefficients"
                )
        return None
    if any(values) and len(values) not in (_LENGTHS[:1] if fisheye else (1, 2, *_LENGTHS)):
        raise ArFeaturesError(f"{len(values)} distortion coefficients fit none of OpenCV's orders for this lens")
    return np.array(values)


def _size(entries: dict[str, Any]) -> tuple[float, float] | None:
    values = (_entry(entries, _WIDTH) or []) + (_entry(entries, _HEIGHT) or [])
    values = values if len(values) == 2 else _entry(entries, _SIZE, ("width", "height")) or []
    return (values[0], values[1]) if len(values) == 2 else None
