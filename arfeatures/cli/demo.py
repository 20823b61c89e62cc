"""The `demo` command."""

import contextlib
import itertools
from pathlib import Path

import click
import cv2

from arfeatures import demo as bundled
from arfeatures.cli import options
from arfeatures.cli.outputs import open_output, open_window
from arfeatures.cli.playing import output_option, play
from arfeatures.detect.backend import BackendName
from arfeatures.errors import ArFeaturesError
from arfeatures.io import pictures
from arfeatures.io.frames import read_timed_frames
from arfeatures.track.tracker import Tracker

POSTER_WINDOW = "Point the camera at this picture"


@click.command()
@click.argument("thing", default="poster", type=click.Choice(bundled.THINGS))
@output_option
@click.option("--camera", "index", type=int, help="Track the bundled picture live, on this camera.")
@options.backend
def demo(thing: str, output: Path | None, index: int | None, backend: BackendName) -> None:
    """Track the bundled picture through a rendered clip, flat, bent or on a solid; or live."""
    if index is not None and thing != "poster":
        raise ArFeaturesError(f"the {thing} is shown only in a rendered clip: leave out --camera")
    if output:
        options.protect(output, [bundled.POSTER])
    with Tracker(bundled.target_of(thing, backend), bundled.CAMERA if index is None else None, backend) as tracker:
        if index is None:
            play(tracker, bundled.clip(thing=thing), bundled.FRAMES, output, [open_output(output, bundled.FRAMES)])
            return
        with contextlib.closing(read_timed_frames(index)) as frames:
            first = next(frames)
            click.echo(
                f"Print this picture, or put it on a phone, and show it to the camera: {bundled.POSTER}", err=True
            )
            if output is None:
                open_window(POSTER_WINDOW)
                cv2.imshow(POSTER_WINDOW, pictures.load(bundled.POSTER))
                cv2.moveWindow(POSTER_WINDOW, first[0].shape[1], 0)
            play(tracker, itertools.chain([first], frames), None, output, [open_output(output, None)])
