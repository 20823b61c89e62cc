"""Many cards on one template."""

import multiprocessing
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import cv2
import numpy as np

import arfeatures as ar
from arfeatures.native import use_one_core
from benchmarks import scenes
from benchmarks.report import private_megabytes, table
from benchmarks.speed import in_new_process

SIZE = (360, 500)
KINDS = ("picture", "number")  # in which the cards differ


def card(kind: str, number: int) -> np.ndarray:
    sheet = scenes.artwork(1, SIZE)
    sheet[70:270, 40:320] = scenes.artwork(50_000 + number if kind == "picture" else 2, (280, 200))
    sheet[400:450, 110:250] = 240
    return cv2.putText(sheet, f"{number:04}", (125, 440), cv2.FONT_HERSHEY_DUPLEX, 1.3, (20, 20, 20), 2, cv2.LINE_AA)


def _sightings(path: Path, kind: str, count: int) -> dict[str, object]:
    tracker, rng = ar.Tracker(ar.load_targets(path), scenes.CAMERA, "cpu"), np.random.default_rng(0)
    times, outcomes, memory = [], [], []
    for number in rng.integers(len(tracker.targets), size=count).tolist():
        ground = scenes.any_picture(rng, scenes.CAMERA.size)
        frame = scenes.View.random(rng).photograph(card(kind, number), ground, scenes.CAMERA, rng)
        start, names = time.perf_counter(), [track.name for track in tracker.locate(frame)]
        times.append(1e3 * (time.perf_counter() - start))
        outcomes.append((str(number) in names, len(set(names) - {str(number)})))
        memory.append(private_megabytes())
    right, wrong = np.sum(outcomes, axis=0)
    row = {"differing in": kind, "cards": len(tracker.targets), "named, %": 100 * right / count, "wrong": wrong}
    return row | {"ms": np.median(times), "MB half way": memory[count // 2], "at the end": memory[-1]}


@click.command()
@click.argument("counts", nargs=-1, type=int)
@click.option("--sightings", default=500, show_default=True)
@click.option("--folder", type=click.Path(exists=True, path_type=Path), help="Keep the decks here, to reuse them.")
def deck(counts: tuple[int, ...], sightings: int, folder: Path | None) -> None:
    """Locate random cards of decks of COUNTS cards (default 20 and 2000)."""
    warnings.simplefilter("ignore", ar.LookalikeWarning)
    rows, spawn = [], multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(None, spawn, use_one_core) as pool:
        for kind in KINDS:
            for count in counts or (20, 2000):
                cards, path = (
                    {str(n): card(kind, n) for n in range(count)},
                    Path(folder or scratch, f"{kind}{count}.arf"),
                )
                ar.compile_targets(cards, backend="cpu", executor=pool, output=path, update=True)
                rows.append(in_new_process(_sightings, path, kind, sightings))
    table(rows)
