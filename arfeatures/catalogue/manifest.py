"""A TOML file that lists targets, with their pictures, sizes and shapes. docs/solids.md specifies it."""

import dataclasses
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from arfeatures.catalogue.shapes import BOX_FACES, Box, Cone, Cylinder, Group, Source, check_length
from arfeatures.errors import ArFeaturesError
from arfeatures.geometry.pose import Pose
from arfeatures.io.files import named_errors

MAX_BYTES = 20_000_000
_SHAPES = {"cylinder": Cylinder, "cone": Cone, "box": Box}


class Manifest(NamedTuple):
    """Arguments of `compile_targets`."""

    sources: dict[str, Source]
    widths: dict[str, float]
    strict: list[str]


def read(path: Path) -> Manifest:
    """Pictures are sought beside the file."""
    with named_errors(path):
        if path.stat().st_size > MAX_BYTES:
            raise ArFeaturesError(f"over the limit of {MAX_BYTES // 10**6} MB for a manifest")
        try:
            tables = _tables(tomllib.loads(path.read_text("utf-8-sig")))
        except (ValueError, RecursionError) as error:
            raise ArFeaturesError(f"not TOML in UTF-8: {error}") from error
        if not all(isinstance(table.get("strict", False), bool) for table in tables.values()):
            raise ArFeaturesError("strict is true or false")
        strict = [name for name, table in tables.items() if table.pop("strict", False)]
        return Manifest(*_sources(tables, path.parent), strict)


def _tables(document: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(document, dict) or not all(isinstance(table, dict) for table in document.values()):
        raise ArFeaturesError("each target or part is a table under its name, such as [poster]")
    return document


def _sources(tables: dict[str, dict[str, Any]], folder: Path) -> tuple[dict[str, Source], dict[str, float]]:
    sources, widths = {}, {}
    for name, table in tables.items():
        try:
            sources[name] = _source(table, folder)
            if isinstance(sources[name], Path) and "width" in table:
                widths[name] = check_length("its width", table["width"])
        except ArFeaturesError as error:
            raise ArFeaturesError(f"[{name}]: {error}") from error
    return sources, widths


def _source(table: dict[str, Any], folder: Path) -> Source:
    shape = table.get("shape", "flat")
    if shape == "group":
        parts = _tables(_values(table, ["parts"], [], folder)["parts"])
        poses = {name: _pose(part) for name, part in parts.items() if {"rotation", "translation"} & {*part}}
        sources, widths = _sources(parts, folder)
        return Group(sources, poses, widths)
    if shape == "flat":
        return _values(table, ["picture"], ["width"], folder)["picture"]
    if shape == "box":
        return Box(**_values(table, ["size"], [*BOX_FACES], folder))
    if not isinstance(shape, str) or shape not in _SHAPES:
        raise ArFeaturesError(f"shape is flat, cylinder, cone, box or group, not {shape!r}")
    values = _values(table, ["picture", *(field.name for field in dataclasses.fields(_SHAPES[shape])[1:])], [], folder)
    return _SHAPES[shape](values.pop("picture"), **values)


def _values(table: dict[str, Any], needed: list[str], optional: list[str], folder: Path) -> dict[str, Any]:
    values = {key: value for key, value in table.items() if key != "shape"}
    if unknown := [key for key in values if key not in (*needed, *optional)]:
        raise ArFeaturesError(f"{unknown[0]!r} is not a key of this shape, which has {', '.join([*needed, *optional])}")
    if missing := [key for key in needed if key not in values]:
        raise ArFeaturesError(f"it needs {' and '.join(missing)}")
    for key in {"picture", *BOX_FACES} & {*values}:
        if not isinstance(values[key], str) or "\0" in values[key]:
            raise ArFeaturesError(f"{key} is a file's name, in quotes")
        values[key] = folder / values[key]
    return values


def _pose(part: dict[str, Any]) -> Pose:
    """Takes its keys out of the table."""
    try:
        degrees, translation = np.array(
            [part.pop(key, (0, 0, 0)) for key in ("rotation", "translation")], float
        ).reshape(2, 3)
    except TypeError, ValueError, OverflowError:
        raise ArFeaturesError("a part's rotation and translation are three numbers each") from None
    return Pose(cv2.Rodrigues(np.radians(degrees))[0], translation)
