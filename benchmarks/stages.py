"""Where one detection's time goes."""

from __future__ import annotations

import contextlib
import cProfile
import pstats
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import click
import cv2
import moderngl
import numpy as np

import arfeatures as ar
from arfeatures.detect import detector as pipeline
from arfeatures.gl.context import best_driver
from arfeatures.gl.programs import Kernel
from arfeatures.gl.surface import Surface
from benchmarks.report import table, typical
from benchmarks.speed import SIZES, textured

RUNS = 20


@contextlib.contextmanager
def _around(owner: object, name: str, wrap: Callable[..., Any]) -> Iterator[None]:
    """`wrap(original, *arguments)` takes the place of an attribute."""
    original = getattr(owner, name)
    with mock.patch.object(owner, name, lambda *arguments, **named: wrap(original, *arguments, **named)):
        yield


def _stage_times(detector: ar.Detector, frame: np.ndarray) -> dict[str, float]:
    def timer(name: str) -> Callable[..., Any]:
        def timed(original: Callable[..., Any], *arguments: Any) -> Any:
            start = time.perf_counter()
            result = original(*arguments)
            times.setdefault(name, []).append(1e3 * (time.perf_counter() - start))
            return result

        return timed

    times: dict[str, list[float]] = {}
    passes = detector._passes
    owners = {
        "extrema": passes,
        "select": pipeline,
        "localize": passes,
        "refine": pipeline.subpixel,
        "patches": passes,
        "describe": pipeline,
    }
    total = typical(lambda: detector.detect(frame))
    with contextlib.ExitStack() as stack:
        for name, owner in owners.items():
            stack.enter_context(_around(owner, name, timer(name)))
        for _ in range(RUNS):
            detector.detect(frame)
    medians = {name: float(np.median(values)) for name, values in times.items()}
    downstream = sum(medians[name] for name in ("select", "refine", "describe"))
    return medians | {"total": total, "after the backend, %": 100 * downstream / sum(medians.values())}


def _gpu_work(ctx: moderngl.Context, form: str, frame: np.ndarray) -> tuple[dict[str, float], dict[str, float]]:
    """Milliseconds by pass, from timer queries, and the counts that decide a frame's overhead."""

    def queried(original: Callable[..., None], kernel: Kernel, *arguments: Any, **inputs: Any) -> None:
        if len(pending) == len(queries):
            queries.append(ctx.query(time=True))
        with queries[len(pending)]:
            original(kernel, *arguments, **inputs)
        pending.append(kernel.name)

    def counted(original: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        sizes.append((values := original(*arguments)).nbytes)
        return values

    queries, pending, sizes, runs, profile = [], [], [], [], cProfile.Profile()
    with ar.Detector(ctx=ctx, shaders=form) as detector:
        detector.detect(frame)
        profile.runcall(detector.detect, frame)
        with _around(Kernel, "__call__", queried), _around(Surface, "read", counted):
            for _ in range(RUNS):
                del pending[:], sizes[:]
                detector.detect(frame)
                runs.append(Counter())
                for name, query in zip(pending, queries, strict=True):
                    runs[-1][name] += query.elapsed / 1e6
    passes = {name: float(np.median([run[name] for run in runs])) for name in runs[0]}
    counts = {
        "draws": len(pending),
        "Python calls": pstats.Stats(profile).total_calls,
        "readbacks": len(sizes),
        "KB read": sum(sizes) / 1e3,
    }
    return passes | {"all": sum(passes.values())}, counts


@click.command()
@click.option("--size", "name", type=click.Choice(list(SIZES)), default="720p", show_default=True)
def stages(name: str) -> None:
    """Time each stage of detecting 1000 features, beside OpenCV's SIFT and ORB."""
    frame, driver = textured(SIZES[name]), best_driver()
    forms = ["fragment", "compute"][: 1 + (driver.version >= 430)]
    peers = {"SIFT": cv2.SIFT_create(1000), "ORB": cv2.ORB_create(1000)}
    rows = {
        peer: {"total": typical(lambda made=made: made.detectAndCompute(frame, None))} for peer, made in peers.items()
    }
    for form in (None, *forms):
        with ar.Detector("gl" if form else "cpu", shaders=form) as detector:
            rows = {f"gl {form}" if form else "cpu": _stage_times(detector, frame)} | rows
    print(f"{name}; OpenGL on {driver.renderer} ({'hardware' if driver.hardware else 'software'})\n")
    table(
        {"ms": system} | row | {"speed / SIFT's": rows["SIFT"]["total"] / row["total"]} for system, row in rows.items()
    )
    ctx = moderngl.create_context(driver.version, standalone=True, **driver.settings)
    passes, counts = zip(*(_gpu_work(ctx, form, frame) for form in forms), strict=True)
    if driver.hardware:  # a software renderer's timers count overlapping work
        table({"GPU ms": form} | row for form, row in zip(forms, passes, strict=True))
    table({"per frame": form} | row for form, row in zip(forms, counts, strict=True))
