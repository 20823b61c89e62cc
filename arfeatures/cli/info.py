"""The `info` command."""

import click
import cv2

from arfeatures import __version__
from arfeatures.detect.detector import Detector
from arfeatures.errors import BackendError
from arfeatures.gl.context import best_driver
from arfeatures.native import CORES


@click.command()
def info() -> None:
    """Say which backend `auto` takes, and which OpenGL renderer there is."""
    try:
        driver = best_driver()
        renderer = (
            f"{driver.renderer} ({'hardware' if driver.hardware else 'software'}, OpenGL {driver.version / 100:.1f})"
        )
        Detector("gl").close()  # checks the driver anew
        with Detector() as detector:
            backend = detector.backend
    except BackendError as error:
        backend, renderer = "cpu", f"none that works: {error}"
    click.echo(f"arfeatures {__version__}, OpenCV {cv2.__version__}, {CORES} threads")
    click.echo(f"backend: {backend}\nrenderer: {renderer}")
