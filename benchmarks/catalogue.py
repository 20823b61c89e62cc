"""How time and memory grow with the number of targets."""

import functools
import multiprocessing
import tempfile
import time
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import cv2
import numpy as np

import arfeatures as ar
from arfeatures.native import use_one_core
from benchmarks import scenes
from benchmarks.accuracy import HIT, WRONG, errors, rms
from benchmarks.report import milliseconds, private_megabytes, table, typical
from benchmarks.speed import in_new_process

DISTRACTOR_SEEDS = 10_000  # and on; no scene uses these
ADDED = 40  # targets, one at a time


def _draw(folder: Path, number: int) -> Path:
    if not (path := folder / f"other {number}.jpg").exists():
        cv2.imwrite(str(path), scenes.artwork(DISTRACTOR_SEEDS + number))
    return path


def compiled(own: dict[str, np.ndarray], count: int, folder: Path) -> Path:
    """A file of so many targets: these, and generated ones. What the folder already holds is not made again."""
    with ProcessPoolExecutor(None, multiprocessing.get_context("spawn"), use_one_core) as pool:
        others = pool.map(functools.partial(_draw, folder), range(count - len(own)), chunksize=64)
        sources = own | {path.stem: path for path in others}
        ar.compile_targets(sources, backend="cpu", executor=pool, output=(path := folder / "all.arf"), update=True)
    return path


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


def _open_and_search(path: Path, cases: list[scenes.Case]) -> dict[str, object]:
    ar.Tracker(ar.compile_targets({"warm": cases[0].target}), backend="cpu").locate(
        cases[0].frames[0]
    )  # loads the loops
    start = time.perf_counter()
    tracker = ar.Tracker(ar.load_targets(path), scenes.CAMERA, "cpu")
    ready = time.perf_counter() - start
    results, alone = [], []
    for case in cases:  # in turns, since the machine's speed drifts
        with ar.Tracker(ar.compile_targets({_name(case.target): case.target}), scenes.CAMERA, "cpu") as single:
            single.locate(case.frames[0] * 0)
            alone.append(_locate(single, case))
        results.append(_locate(tracker, case))
    row = {"targets": len(tracker.targets), "open, s": ready} | _summary(results)
    row |= {f"alone: {name}": value for name, value in _summary(alone).items() if name != "wrong"}
    row |= {
        "file MB": path.stat().st_size / 1e6,
        "private MB": private_megabytes() - sum(case.frames[0].nbytes for case in cases) / 1e6,
    }
    return row | _following(tracker, cases[0]) | _changing(tracker, path)


def _changing(tracker: ar.Tracker, path: Path) -> dict[str, object]:
    new = [ar.compile_targets({f"new {n}": scenes.artwork(n)}) for n in range(ADDED)]
    times = [milliseconds(functools.partial(tracker.add, each)) for each in new]
    compiling = typical(lambda: ar.compile_targets({"new": scenes.artwork(0)}))
    changed = ar.load_targets(path) | new[0]
    row = {"add ms, median": np.median(times), "worst": max(times), "compile ms": compiling}
    return row | {"add and save, ms": milliseconds(lambda: changed.save(path))}


@click.command()
@click.argument("counts", nargs=-1, type=int)
@click.option(
    "--folder", type=click.Path(exists=True, path_type=Path), help="Keep the work here, to resume or reuse it."
)
def catalogue(counts: tuple[int, ...], folder: Path | None) -> None:
    """Search the hard stills in catalogues of COUNTS targets (default 100 and 1000), and for each target alone."""
    warnings.simplefilter("ignore", ar.LookalikeWarning)
    cases = [case for kind in list(scenes.STILLS)[:-1] for case in scenes.cases(kind, False, 30, shared=False)]
    own = {_name(case.target): case.target for case in cases}
    with tempfile.TemporaryDirectory() as scratch:
        paths = (compiled(own, count, folder or Path(scratch)) for count in counts or (100, 1000))
        table([in_new_process(_open_and_search, path, cases) for path in paths])
