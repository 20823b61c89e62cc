import json
from pathlib import Path

import click

from benchmarks import report
from benchmarks.accuracy import accuracy
from benchmarks.catalogue import catalogue
from benchmarks.compare import figures, worse
from benchmarks.composites import composites
from benchmarks.deck import deck
from benchmarks.descriptors import descriptors
from benchmarks.field import calibration, field
from benchmarks.index import index_
from benchmarks.mural import mural
from benchmarks.quality import quality
from benchmarks.real import real
from benchmarks.soak import soak
from benchmarks.speed import speed
from benchmarks.stages import stages
from benchmarks.twins import twins

COMMANDS = [accuracy, calibration, catalogue, composites, deck, descriptors, field, index_, mural, quality, real]
COMMANDS += [soak, speed, stages, twins]


@click.group(commands=COMMANDS)
@click.option("--save", type=click.Path(path_type=Path), help="Keep this run's figures in a JSON file.")
@click.option("--against", type=click.Path(exists=True, path_type=Path), help="Name what is worse than in that file.")
def main(**_: Path | None) -> None:
    """Measure arfeatures beside its peers."""


@main.result_callback()
def _finish(_: object, save: Path | None, against: Path | None) -> None:
    now, before = figures(report.printed), against and json.loads(against.read_text())
    if save:
        save.write_text(json.dumps(now, indent=1))
    if before is not None:
        click.echo("\n".join(lines := list(worse(before, now))) or "Nothing is worse.")
        raise SystemExit(bool(lines))


if __name__ == "__main__":
    main()
