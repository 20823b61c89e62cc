"""The `arfeatures` command."""

import logging
import warnings
from typing import Any

import click
import cv2

from arfeatures import __version__
from arfeatures.cli import calibrate, catalogue, demo, explain, info, track
from arfeatures.errors import ArFeaturesError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Errors and warnings are one line each."""
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
            try:
                return super().invoke(ctx)
            except ArFeaturesError as error:
                raise click.ClickException(" ".join(str(error).split())) from error


@click.group(
    cls=_Commands,
    commands=[*catalogue.COMMANDS, track.track, demo.demo, explain.explain, calibrate.calibrate, info.info],
)
@click.version_option(__version__)
@click.option("--verbose", "-v", is_flag=True, help="Log why each candidate is taken or refused.")
def main(verbose: bool) -> None:
    """Find and track printed pictures."""
    if verbose:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("arfeatures").setLevel(logging.DEBUG)
    silence = getattr(cv2, "setLogLevel", None) or cv2.utils.logging.setLogLevel  # type: ignore[attr-defined]
    silence(0)  # we report its failures ourselves
