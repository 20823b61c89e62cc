"""The commands that make, edit and show target files."""

from __future__ import annotations

import functools
import operator
from pathlib import Path

import click

from arfeatures.catalogue.compile import CompileError
from arfeatures.catalogue.loading import load_targets
from arfeatures.catalogue.target_set import TargetSet
from arfeatures.cli import options
from arfeatures.cli.options import PATH, TARGET_SUFFIXES, printable
from arfeatures.detect.backend import BackendName
from arfeatures.errors import ArFeaturesError
from arfeatures.io import pictures as picture_files
from arfeatures.io.files import partial_name
from arfeatures.render import figures


def _checked_output(_context: click.Context, _option: click.Parameter, path: Path) -> Path:
    if path.suffix.lower() not in TARGET_SUFFIXES:
        raise ArFeaturesError(f"{path}: a target file's name ends in .arf or .mind")
    options.protect(path, ())
    return path


_output = click.option(
    "--output", "-o", type=PATH, required=True, callback=_checked_output, help="An .arf or .mind file."
)


@click.command("compile")
@click.argument("pictures", nargs=-1, required=True, type=PATH)
@_output
@options.width
@options.strict
@options.backend
def compile_(
    pictures: tuple[Path, ...], output: Path, widths: tuple[str, ...], strict: tuple[str, ...], backend: BackendName
) -> None:
    """Compile PICTURES, files, folders or TOML manifests, into a target file.

    If some fail, they are named, the others are still written, and the exit status is 1.
    """
    options.protect(output, pictures)
    try:
        _save(options.compile_paths(pictures, widths, strict, backend), output, rated=True)
    except CompileError as error:
        reasons = "; ".join(error.failures.values())
        if error.targets:
            # An earlier, complete file may hold the very targets that failed now.
            path = partial_name(output) if output.exists() else output
            _save(error.targets, path, rated=True)
            reasons += f"; the other {len(error.targets)} are in {path}"
        raise ArFeaturesError(reasons) from error


@click.command("list")
@click.argument("file", type=PATH)
def list_(file: Path) -> None:
    """List the targets of FILE, with their indices and scores."""
    _show(load_targets(file), rated=True)


@click.command()
@click.argument("files", nargs=-1, required=True, type=PATH)
@_output
def merge(files: tuple[Path, ...], output: Path) -> None:
    """Join target FILES, in order."""
    _save(functools.reduce(operator.or_, map(load_targets, files)), output)


@click.command()
@click.argument("file", type=PATH)
@click.argument("names", nargs=-1, required=True)
@_output
def drop(file: Path, names: tuple[str, ...], output: Path) -> None:
    """Copy FILE without the targets of these NAMES."""
    _save(load_targets(file).without(*names), output)


@click.command()
@click.argument("source", type=PATH)
@click.option("--name", help="Which target, if there are several.")
@click.option("--output", "-o", type=PATH, help="The picture to write.  [default: SOURCE's stem + .inspect.png]")
def inspect(source: Path, name: str | None, output: Path | None) -> None:
    """Picture the features and heatmap of a target, from a picture or a target file, and give advice."""
    output = output or Path(f"{source.stem}.inspect.png")
    options.protect(output, [source])
    targets = options.open_targets(source)
    if name not in targets and (name or len(targets) != 1):
        raise ArFeaturesError(f"choose a target with --name: {targets!r}")
    target = targets[name or next(iter(targets))]
    lines = [f"{printable(target.name)}: score {target.quality.score} of 100", *target.quality.advice]
    picture_files.save(figures.captioned(figures.target_figure(target), lines), output)
    click.echo("\n".join([*lines, f"Wrote {output}"]))


def _save(targets: TargetSet, path: Path, rated: bool = False) -> None:
    targets.save(path)
    _show(targets, rated)


def _show(targets: TargetSet, rated: bool) -> None:
    for index, target in enumerate(targets.values()):
        columns = [
            str(index),
            printable(target.name),
            "{}x{}".format(*target.size) if target.is_flat else target.shape,
            f"width {target.width:g}",
        ]
        click.echo("\t".join(columns + ([f"score {target.quality.score}", *target.quality.advice] if rated else [])))


COMMANDS = (compile_, list_, merge, drop, inspect)
