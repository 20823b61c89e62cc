"""Whether the quality score predicts tracking."""

from dataclasses import replace

import click
import numpy as np
from scipy.stats import spearmanr

import arfeatures as ar
from arfeatures import images
from benchmarks import scenes
from benchmarks.accuracy import HIT, errors, rms
from benchmarks.report import table

CAMERA = ar.Camera.from_fov(45, (400, 300))


def hit_rate(picture: np.ndarray, targets: ar.TargetSet, shots: int, rng: np.random.Generator) -> float:
    """Nearly every picture is found through one hardship, so each of these shots has all of them, by random amounts."""
    hits = 0
    with ar.Tracker(targets, CAMERA, "cpu") as tracker:
        for _ in range(shots):
            span, tilt, cover, gain, smear = rng.uniform((0.25, 0, 0, 0.08, 0), (0.7, 65, 0.5, 0.4, 0.025))
            view = replace(scenes.View.random(rng), span=span, tilt=tilt, cover=cover, gain=gain, smear=smear, noise=4)
            ground = images.resize(scenes.pictures()[rng.integers(len(scenes.pictures()))], CAMERA.size)
            case = scenes.Case(
                picture, CAMERA, [view.photograph(picture, ground, CAMERA, rng)], [view.pose(picture, CAMERA)]
            )
            hits += any(rms(errors(case, 0, track.homography)[1]) < HIT for track in tracker.locate(case.frames[0]))
    return hits / shots


@click.command()
@click.option("--shots", default=40, show_default=True, help="Of each picture.")
@click.option(
    "--half",
    type=click.Choice(["even", "odd"]),
    default="odd",
    show_default=True,
    help="The score was tuned on the even pictures.",
)
def quality(shots: int, half: str) -> None:
    """Rank pictures by score, and by their hit rate in very hard shots."""
    scores, rates = np.array(
        [
            (
                (targets := ar.compile_targets({"t": picture}))["t"].quality.score,
                hit_rate(picture, targets, shots, np.random.default_rng(1)),
            )
            for picture in scenes.pictures()[half == "odd" :: 2]
        ]
    ).T
    print(f"Spearman's rank correlation over {len(scores)} pictures: {spearmanr(scores, rates).statistic:.2f}\n")
    bands = {
        f"{low} to {low + 19 + (low == 80)}": np.minimum(scores // 20, 4) == low // 20 for low in range(0, 100, 20)
    }
    table(
        {"score": name, "pictures": band.sum(), "hits, %": 100 * rates[band].mean()}
        for name, band in bands.items()
        if band.any()
    )
