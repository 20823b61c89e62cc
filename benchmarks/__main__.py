import click

from benchmarks.accuracy import accuracy
from benchmarks.catalogue import catalogue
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

if __name__ == "__main__":
    click.Group(
        commands=[
            accuracy,
            calibration,
            catalogue,
            composites,
            deck,
            index_,
            descriptors,
            field,
            mural,
            quality,
            real,
            soak,
            speed,
            stages,
            twins,
        ],
        help="Measure arfeatures beside its peers.",
    )()
