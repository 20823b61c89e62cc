"""How time and memory grow with the number of targets."""

from __future__ import annotations

import multiprocessing
import tempfile
import time
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np

import arfeatures as ar
from benchmarks import scenes
from benchmarks.accuracy import HIT, WRONG, errors, rms
from benchmarks.report import peak_megabytes, table, typical
from benchmarks.speed import in_new_process

DISTRACTOR_SEEDS = 10_000  # and on; no scene uses these
BATCH = 500  # pictures held at once


def distractors(count: int) -> ar.TargetSet:
    targets = ar.TargetSet()
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for start in range(0, count, BATCH):
            pictures = {
                f"other {n}": scenes.artwork(DISTRACTOR_SEEDS + n) for n in range(start, min(start + BATCH, count))
            }
            targets |= ar.compile_targets(pictures, backend="cpu", executor=pool)
    return targets


def _name(picture: np.ndarray) -> str:
    return str(zlib.crc32(picture))


def _locate(tracker: ar.Tracker, case: scenes.Case) -> tuple[float, bool, int]:
    start = time.perf_counter()
    tracks = tracker.locate(case.frames[0])
    ms = 1e3 * (time.perf_counter() - start)
    misses = [rms(errors(case, 0, t.homography)[1]) if t.name == _name(case.target) else np.inf for t in tracks]
    return ms, any(miss < HIT for miss in misses), sum(miss > WRONG for miss in misses)


def _summary(results: list[tuple[float, bool, int]]) -> dict[str, object]:
    ms, hits, wrong = zip(*results, strict=True)
    return {"locate ms": np.median(ms), "hits, %": 100 * np.mean(hits), "wrong": sum(wrong)}


def _following(tracker: ar.Tracker, case: scenes.Case) -> dict[str, object]:
    return {"process ms": typical(lambda: tracker.process(case.frames[0]))}


def _open_and_search(path: Path, alone: Path, cases: list[scenes.Case]) -> dict[str, object]:
    ar.Tracker(ar.load_targets(alone), backend="cpu").locate(cases[0].frames[0])  # loads the compiled loops
    start = time.perf_counter()
    tracker = ar.Tracker(ar.load_targets(path), scenes.CAMERA, "cpu")
    ready = time.perf_counter() - start
    results, held = [_locate(tracker, case) for case in cases], sum(case.frames[0].nbytes for case in cases)
    sizes = {"file MB": path.stat().st_size / 1e6, "peak MB": peak_megabytes() - held / 1e6}
    speeds = _summary(results) | _following(tracker, cases[0]) | {"load and index, s": ready}
    return {"targets": len(tracker.targets)} | speeds | sizes


@click.command()
@click.argument("counts", nargs=-1, type=int)
def catalogue(counts: tuple[int, ...]) -> None:
    """Search the hard stills in catalogues of COUNTS targets (default 100 and 1000), and for each target alone."""
    warnings.simplefilter("ignore", ar.LookalikeWarning)
    counts = counts or (100, 1000)
    cases = [case for kind in list(scenes.STILLS)[:-1] for case in scenes.cases(kind, False, 30, shared=False)]
    own = ar.compile_targets({_name(case.target): case.target for case in cases}, backend="cpu")
    others = list(distractors(max(counts) - len(own)).values())
    rows, following = [], None
    for case in cases:
        with ar.Tracker(ar.TargetSet([own[_name(case.target)]]), scenes.CAMERA, "cpu") as tracker:
            tracker.locate(case.frames[0] * 0)
            rows.append(_locate(tracker, case))
            following = following or _following(tracker, case)
    rows = [{"targets": 1} | _summary(rows) | following]
    with tempfile.TemporaryDirectory() as folder:
        ar.TargetSet(others[:3]).save(alone := Path(folder, "few.arf"))
        for count in counts:
            (own | ar.TargetSet(others[: max(count - len(own), 0)])).save(path := Path(folder, "all.arf"))
            rows.append(in_new_process(_open_and_search, path, alone, cases))
    print(f"{len(cases)} stills\n")
    table(rows)
