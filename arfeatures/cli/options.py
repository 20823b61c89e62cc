"""What several commands share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from arfeatures.catalogue import manifest
from arfeatures.catalogue.compile import CompileError, compile_targets
from arfeatures.catalogue.jobs import by_stem, check_widths
from arfeatures.catalogue.loading import load_targets
from arfeatures.catalogue.shapes import Shape, Source
from arfeatures.catalogue.target_set import TargetSet
from arfeatures.detect.backend import BackendName
from arfeatures.errors import ArFeaturesError
from arfeatures.io.pictures import SUFFIXES
from arfeatures.names import as_listed

PATH = click.Path(path_type=Path)
TARGET_SUFFIXES = (".arf", ".mind")

backend = click.option("--backend", type=click.Choice(["auto", "gl", "cpu"]), default="auto", show_default=True)
width = click.option(
    "--width", "widths", multiple=True, metavar="[NAME=]NUMBER", help="Printed width, of all or of one."
)
strict = click.option("--strict", multiple=True, metavar="NAME", help="Refuse this target if a small patch is changed.")
mirrored = click.option("--mirrored", is_flag=True, help="The frames are a front camera's, mirrored.")


def parse_widths(texts: Iterable[str], names: Iterable[str]) -> dict[str, float]:
    names = dict.fromkeys(names)
    widths: dict[str, float] = {}
    for text in sorted(texts, key=lambda text: "=" in text):  # a named width wins over the one for all
        name, _, number = text.rpartition("=")
        try:
            widths |= dict.fromkeys([as_listed(name, names)] if name else names, float(number))
        except ValueError:
            raise ArFeaturesError(f"--width takes a number such as 0.21, or NAME=0.21, not {text!r}") from None
    return widths


def open_targets(path: Path, backend: BackendName = "auto", widths: Sequence[str] = ()) -> TargetSet:
    """A target file; or a picture, folder or manifest, compiled now."""
    if path.suffix.lower() in TARGET_SUFFIXES:
        targets = load_targets(path, backend)
        sizes = check_widths(parse_widths(widths, targets), targets)
        return targets.updated(TargetSet(targets[name].with_width(width) for name, width in sizes.items()))
    try:
        return compile_paths([path], widths, (), backend)
    except CompileError as error:
        raise ArFeaturesError("; ".join(error.failures.values())) from error


def compile_paths(
    paths: Sequence[Path], widths: Sequence[str], strict: Sequence[str], backend: BackendName, **more: Any
) -> TargetSet:
    """Pictures, folders and manifests. A width for all goes to the pictures that have none."""
    sources: dict[str, Source] = {}
    stated: dict[str, float] = {}
    for path in paths:
        listed = manifest.read(path) if path.suffix.lower() == ".toml" else manifest.Manifest({**by_stem(path)}, {}, [])
        if twice := [name for name in listed.sources if name in sources]:
            raise ArFeaturesError(
                f"{path} and an earlier input would both have a target named {twice[0]!r}: rename one"
            )
        sources, stated, strict = sources | listed.sources, stated | listed.widths, [*strict, *listed.strict]
    flat = [name for name, source in sources.items() if not isinstance(source, Shape)]
    named = parse_widths([text for text in widths if "=" in text], sources)
    return compile_targets(sources, parse_widths(widths, flat) | stated | named, backend, strict=strict, **more)


def protect(output: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, an output that cannot be written or that would destroy an input."""
    if not output.absolute().parent.is_dir():
        raise ArFeaturesError(f"{output}: its folder does not exist")
    if output.is_dir():
        raise ArFeaturesError(f"{output} is a folder")
    for path in filter(None, inputs) if output.exists() else ():
        files = [file for file in path.iterdir() if file.suffix.lower() in SUFFIXES] if path.is_dir() else [path]
        if any(file.exists() and output.samefile(file) for file in files):  # under any name: it may be a link
            raise ArFeaturesError(f"{output} is also an input: choose another name for the output")


def printable(text: str) -> str:
    """Without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
