"""The `explain` command."""

from pathlib import Path

import click

from arfeatures.cli import options
from arfeatures.cli.options import PATH
from arfeatures.detect.backend import BackendName
from arfeatures.io import pictures
from arfeatures.render import figures
from arfeatures.track.tracker import Tracker


@click.command()
@click.argument("targets", type=PATH)
@click.argument("image", type=PATH)
@click.option("--name", help="Only this target.")
@click.option("--output", "-o", type=PATH, help="Also write a picture of the cells and the matches.")
@options.mirrored
@options.backend
def explain(
    targets: Path, image: Path, name: str | None, output: Path | None, mirrored: bool, backend: BackendName
) -> None:
    """Say why TARGETS (a picture, folder or target file) are or are not found in IMAGE."""
    if output:
        options.protect(output, [targets, image])
    with Tracker(options.open_targets(targets, backend), backend=backend, mirrored=mirrored) as tracker:
        explanation = tracker.explain(image, name)
    click.echo(explanation)
    if output:
        pictures.save(figures.captioned(figures.explanation_figure(explanation), str(explanation).splitlines()), output)
