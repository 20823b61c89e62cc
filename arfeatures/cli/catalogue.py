"""The commands that make, edit and show target files."""

import contextlib
import functools
import multiprocessing
import operator
from concurrent.futures import Executor, ProcessPoolExecutor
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
from arfeatures.native import use_one_core
from arfeatures.render import figures

MAX_SHOWN = 200  # targets listed after a change; rating them takes as long as compiling them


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
@click.option("--update", is_flag=True, help="Compile only the pictures that are new or have changed.")
@click.option("--jobs", "-j", type=click.IntRange(1, 256), default=1, show_default=True, help="Processes to use.")
@options.backend
def compile_(
    pictures: tuple[Path, ...],
    output: Path,
    widths: tuple[str, ...],
    strict: tuple[str, ...],
    update: bool,
    jobs: int,
    backend: BackendName,
) -> None:
    """Compile PICTURES, files, folders or TOML manifests, into a target file. If it is killed, run it again to resume.

    If some fail, they are named, the others are still written, and the exit status is 1.
    """
    options.protect(output, pictures)
    streamed = update or output.suffix.lower() == ".arf"
    failure, more = None, {"output": output, "update": update} if streamed else {}
    with _processes(jobs) as executor:
        try:
            targets = options.compile_paths(pictures, widths, strict, backend, executor=executor, **more)
        except CompileError as error:
            targets, failure = error.targets, error
            # An earlier, complete file may hold the very targets that failed now.
            output = error.path or (partial_name(output) if output.exists() else output)
    if targets and not streamed:
        targets.save(output)
    _show(targets, rated=True)
    if failure:
        others = f"; the other {len(targets)} are in {output}" * bool(targets)
        raise ArFeaturesError("; ".join(failure.failures.values()) + others) from failure


def _processes(count: int) -> contextlib.AbstractContextManager[Executor | None]:
    if count == 1:
        return contextlib.nullcontext()
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), use_one_core)


@click.command("list")
@click.argument("file", type=PATH)
def list_(file: Path) -> None:
    """List the targets of FILE, with their indices and scores."""
    _show(targets := load_targets(file), rated=True, most=len(targets))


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


def _save(targets: TargetSet, path: Path) -> None:
    targets.save(path)
    _show(targets, rated=False)


def _show(targets: TargetSet, rated: bool, most: int = MAX_SHOWN) -> None:
    if len(targets) > most:
        click.echo(f"{len(targets)} targets; `arfeatures list` shows them")
        return
    for index, target in enumerate(targets.values()):
        columns = [
            str(index),
            printable(target.name),
            "{}x{}".format(*target.size) if target.is_flat else target.shape,
            f"width {target.width:g}",
        ]
        click.echo("\t".join(columns + ([f"score {target.quality.score}", *target.quality.advice] if rated else [])))


COMMANDS = (compile_, list_, merge, drop, inspect)
