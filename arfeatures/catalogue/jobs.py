"""From what users hand to `compile_targets` to one checked job for each target."""

import hashlib
import io
import os
import secrets
import unicodedata
from collections.abc import Collection, Container, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from arfeatures.catalogue.shapes import Box, Group, Panel, Shape, Source, check_length
from arfeatures.catalogue.target import DIGEST_BYTES, MAX_NAME_LENGTH
from arfeatures.errors import ArFeaturesError
from arfeatures.images import Color
from arfeatures.io import folders, pictures
from arfeatures.io.pictures import ImageLike
from arfeatures.io.records import check_count
from arfeatures.names import as_listed

type Sources = Mapping[str, Source] | Iterable[str | os.PathLike] | str | os.PathLike


class Job(NamedTuple):
    name: str
    shape: str
    panels: list[Panel]
    color: Color
    strict: bool
    digest: bytes = b""

    def digested(self) -> Job:
        """With a hash of all that decides its target. A file counts by its contents."""
        digest = hashlib.sha256(repr((self.name, self.shape, self.color, self.strict)).encode())
        for panel in self.panels:
            pose = panel.pose.rotation.tolist(), panel.pose.translation.tolist()
            digest.update(repr((panel.name, panel.width, panel.height, pose, panel.diameters, panel.depth)).encode())
            digest.update(_digest_of(panel.image) + _digest_of(panel.mask))
        return self._replace(digest=digest.digest()[:DIGEST_BYTES])


def _digest_of(image: ImageLike | None) -> bytes:
    """What cannot be read, and an SVG, which may link to other files, is never the same twice."""
    if isinstance(image, str | os.PathLike):
        if Path(image).suffix.lower().startswith(".svg") or not (os.path.isfile(image) and os.access(image, os.R_OK)):
            return secrets.token_bytes()
        with open(image, "rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    digest = hashlib.sha256()
    if image is not None:
        array = np.ascontiguousarray(image.convert("RGBA") if hasattr(image, "convert") else image)
        digest.update(repr((array.shape, array.dtype)).encode() + array.tobytes())
    return digest.digest()


def jobs_for(
    images: Sources,
    widths: Mapping[str, float] | float | None,
    masks: Mapping[str, ImageLike],
    strict: Collection[str] | bool,
    color: Color,
) -> list[Job]:
    named = dict(images) if isinstance(images, Mapping) else by_stem(images)
    if not named:
        raise ArFeaturesError("there are no pictures to compile")
    check_count(len(named))
    if not isinstance(widths, Mapping):
        widths = {
            name: 1.0 if widths is None else widths for name, source in named.items() if not isinstance(source, Shape)
        }
    for name in named:
        if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_LENGTH:
            raise ArFeaturesError(f"a target's name is a string of 1 to {MAX_NAME_LENGTH} characters, not {name!r:.80}")
    sizes = check_widths(widths, named)
    masks = {name: pictures.portable(mask) for name, mask in _by_target("masks", masks, named).items()}
    strict = check_strict(strict, named)
    jobs = []
    for name, source in named.items():
        if isinstance(source, Shape) and name in sizes:
            raise ArFeaturesError(f"widths names {name!r}, but a {type(source).__name__} has its own size")
        if isinstance(source, Box | Group) and name in masks:
            raise ArFeaturesError(
                f"masks names {name!r}, which has several pictures: make parts of them transparent instead"
            )
        shape, panels = (
            (type(source).__name__.lower(), source.panels())
            if isinstance(source, Shape)
            else ("flat", [Panel("", source, sizes.get(name, 1.0))])
        )
        panels = [panel._replace(image=pictures.portable(panel.image), mask=masks.get(name)) for panel in panels]
        jobs.append(Job(name, shape, panels, color, name in strict))
    return jobs


def check_widths(widths: Mapping[str, float], names: Container[str]) -> dict[str, float]:
    return {
        name: check_length(f"the width of {name!r}", width)
        for name, width in _by_target("widths", widths, names).items()
    }


def check_strict(strict: Collection[str] | bool, names: Collection[str]) -> set[str]:
    if isinstance(strict, bool):
        return set(names) if strict else set()
    return set(_by_target("strict", dict.fromkeys([strict] if isinstance(strict, str) else strict), names))


def _by_target[T](option: str, values: Mapping[str, T], names: Container[str]) -> dict[str, T]:
    if not isinstance(values, Mapping):
        raise ArFeaturesError(f"{option} maps the names of targets to their {option}")
    values = {as_listed(name, names): value for name, value in values.items()}
    if unknown := [name for name in values if name not in names]:
        raise ArFeaturesError(f"{option} names {unknown[0]!r}, which is not among the targets")
    return values


def by_stem(sources: Iterable[str | os.PathLike] | str | os.PathLike) -> dict[str, Path]:
    if isinstance(sources, str | bytes | np.ndarray | io.IOBase) or not isinstance(sources, Iterable):
        sources = [sources]  # type: ignore[list-item]
    named: dict[str, Path] = {}
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            raise ArFeaturesError(f"a {type(source).__name__} has no name: pass a mapping, such as {{'poster': image}}")
        for path in folders.pictures_in(Path(source)) if Path(source).is_dir() else [Path(source)]:
            # macOS saves accents as separate characters, which a typed name would not match.
            name = unicodedata.normalize("NFC", os.fsencode(path.stem).decode(errors="replace"))
            if name in named:
                raise ArFeaturesError(f"{named[name]} and {path} would both be named {name!r}: rename one")
            named[name] = path
    return named
