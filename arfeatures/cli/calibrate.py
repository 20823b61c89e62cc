"""The `calibrate` command."""

import contextlib
from pathlib import Path

import click

from arfeatures.cli import options
from arfeatures.cli.options import PATH
from arfeatures.detect.backend import BackendName
from arfeatures.errors import ArFeaturesError
from arfeatures.io.frames import open_source
from arfeatures.progress import progress_bar
from arfeatures.track import calibration


@click.command()
@click.argument("targets", type=PATH)
@click.argument("source", type=PATH)
@click.option("--output", "-o", type=PATH, required=True, help="A .yml file, which OpenCV and ROS read too.")
@click.option("--fisheye", is_flag=True, help="Fit a fisheye lens.")
@options.backend
def calibrate(targets: Path, source: Path, output: Path, fisheye: bool, backend: BackendName) -> None:
    """Calibrate a camera from SOURCE (a video or folder), which shows TARGETS tilted and all over the frame."""
    if output.suffix.lower() not in (".yml", ".yaml"):
        raise ArFeaturesError(f"{output}: a calibration's name ends in .yml or .yaml")
    options.protect(output, [targets, source])
    compiled = options.open_targets(targets, backend)
    timed, count = open_source(source)
    with contextlib.closing(timed):
        frames = (frame for frame, _ in progress_bar(timed, count, "frame", None))
        camera = calibration.calibrate(compiled, frames, fisheye=fisheye, backend=backend)
    camera.save(output)
    click.echo(f"{camera}\n{camera.report}\nWrote {output}")
