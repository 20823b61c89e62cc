"""Twins that must not be named, and worn prints that must be found."""

import dataclasses

import click
import numpy as np

import arfeatures as ar
from benchmarks import accuracy, prints, scenes, wear
from benchmarks.report import table

TWINS = ("qr", "marker", "page", "card", "mirror")
WORN = {
    "on a screen": ("photo", wear.on_screen),
    "filled-in form": ("form", wear.filled_in),
    "foil card": ("card", wear.foiled),
    "coloured in": ("drawing", wear.coloured_in),
}


@click.command()
@click.option("--count", default=40, show_default=True, help="Cases of each kind.")
@click.option("--seed", default=1, show_default=True)
def twins(count: int, seed: int) -> None:
    """One target at a time: its own print, perhaps worn, and another of its layout. Half are partly covered."""
    rows = []
    for name, (kind, worn) in ({kind: (kind, None) for kind in TWINS} | WORN).items():
        found = named = 0
        for number in range(count):
            rng, layout = np.random.default_rng([seed, number, *name.encode()]), seed * 10**7 + number
            own, other = (prints.make(kind, layout, content, scenes.any_picture) for content in (0, 1))
            view = dataclasses.replace(scenes.View.random(rng), cover=0.2 * (number % 2) * (not worn))
            ground = scenes.any_picture(rng, scenes.CAMERA.size)
            frames = [
                view.photograph(worn(each, rng) if worn else each, ground, scenes.CAMERA, rng) for each in (own, other)
            ]
            case = scenes.Case(own, scenes.CAMERA, frames, [view.pose(own, scenes.CAMERA)])
            with ar.Tracker(ar.compile_targets({kind: own}, backend="cpu"), scenes.CAMERA, "cpu") as tracker:
                tracks, others = map(tracker.locate, frames)
            found += any(accuracy.rms(accuracy.errors(case, 0, track.homography)[1]) < accuracy.HIT for track in tracks)
            named += bool(others)
        rows.append({"": name, "cases": count, "found": found, "twins named": named})
    table(rows)
