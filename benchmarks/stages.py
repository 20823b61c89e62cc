"""Where one detection's time goes."""

import contextlib
import cProfile
import functools
import itertools
import pstats
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import click
import cv2
import moderngl
import numpy as np

import arfeatures as ar
from arfeatures import demo, images
from arfeatures.gl.context import best_driver
from arfeatures.gl.programs import Draw
from arfeatures.gl.surface import Surface, Uploader
from arfeatures.io.pictures import load
from benchmarks import scenes
from benchmarks.report import table, typical
from benchmarks.speed import SIZES

RUNS = 9
PHOTO_STEP = 15  # every so many of the photographs are used


@contextlib.contextmanager
def _around(owner: object, name: str, wrap: Callable[..., Any]) -> Iterator[None]:
    """`wrap(original, *arguments)` takes the place of an attribute."""
    original = getattr(owner, name)
    with mock.patch.object(owner, name, lambda *arguments, **named: wrap(original, *arguments, **named)):
        yield


def _ratios(ctx: moderngl.Context, frames: list[np.ndarray], forms: list[str]) -> Iterator[dict[str, object]]:
    """The systems take turns on each frame, since the machine's speed drifts."""
    peers = {"SIFT": cv2.SIFT_create(1000), "ORB": cv2.ORB_create(1000)}
    with contextlib.ExitStack() as stack:
        systems = {name: stack.enter_context(ar.Detector(name)).detect for name in ("cpu", "gl")}
        systems |= {f"gl, {form}": stack.enter_context(ar.Detector("gl", shaders=form)).detect for form in forms}
        hosted = stack.enter_context(ar.Detector(ctx=ctx))
        textures = {id(each): ctx.texture(images.size_of(each), 3, each[..., ::-1].copy()) for each in frames}
        systems["gl, from a texture"] = lambda frame: hosted.detect(textures[id(frame)])
        systems |= {name: functools.partial(made.detectAndCompute, mask=None) for name, made in peers.items()}
        times = np.array(
            [[typical(functools.partial(each, frame), 0.1) for each in systems.values()] for frame in frames]
        )
    for name, own in zip(systems, times.T, strict=True):
        sift, orb = np.median(times[:, -2:] / own[:, None], axis=0)
        yield {"": name, "ms": np.median(own), "speed / SIFT's": sift, "speed / ORB's": orb}


def _gpu_work(ctx: moderngl.Context, form: str, frame: np.ndarray) -> tuple[dict[str, float], dict[str, float]]:
    """Milliseconds by kernel, from timer queries, and what decides a frame's overhead."""

    def queried(original: Callable[..., None], draw: Draw) -> None:
        if len(pending) == len(queries):
            queries.append(ctx.query(time=True))
        with queries[len(pending)]:
            original(draw)
        pending.append(draw.kernel.name)

    def counted(original: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        sizes.append((values := original(*arguments)).nbytes)
        return values

    queries, pending, sizes, runs, profile = [], [], [], [], cProfile.Profile()
    with ar.Detector(ctx=ctx, shaders=form) as detector:
        detector.detect(frame)
        profile.runcall(detector.detect, frame)
        with _around(Draw, "run", queried), _around(Surface, "read", counted):
            for _ in range(RUNS):
                del pending[:], sizes[:]
                detector.detect(frame)
                runs.append(Counter())
                for name, query in zip(pending, queries, strict=True):
                    runs[-1][name] += query.elapsed / 1e6
        outside = _outside_gl(detector, frame)
    passes = {name: float(np.median([run[name] for run in runs])) for name in runs[0]}
    counts = {"draws": len(pending), "Python calls": pstats.Stats(profile).total_calls, "readbacks": len(sizes)}
    return passes | {"all": sum(passes.values())}, counts | {"KB read": sum(sizes) / 1e3} | outside


def _outside_gl(detector: ar.Detector, frame: np.ndarray) -> dict[str, float]:
    """OpenGL does nothing, and readbacks are replayed: a software renderer would flush the CPU's caches."""

    def recorded(original: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
        reads.append(original(*arguments))
        return reads[-1]

    reads, orb = [], cv2.ORB_create(1000)
    with _around(Surface, "read", recorded):
        detector.detect(frame)
    replay = itertools.cycle(reads)
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(Surface, "read", lambda *_: next(replay)))
        for owner, name in (Draw, "run"), (Uploader, "write"), (moderngl.Texture, "write"):
            stack.enter_context(mock.patch.object(owner, name, lambda *_: None))
        works = functools.partial(detector.detect, frame), functools.partial(orb.detectAndCompute, frame, None)
        own, peer = np.median([[typical(work, 0.1) for work in works] for _ in range(RUNS)], axis=0)
    return {"ms outside GL": own, "share of ORB's time": own / peer}


@click.command()
@click.option("--size", "name", type=click.Choice(list(SIZES)), default="720p", show_default=True)
def stages(name: str) -> None:
    """Time the detection of 1000 features in photographs, beside OpenCV's SIFT and ORB, and count the GL work."""
    data, driver = scenes.data_folder(), best_driver()
    photos = sorted(data.glob("photos/*/query/*"))[::PHOTO_STEP] if data else [demo.POSTER]
    frames = [images.resize(load(photo), SIZES[name]) for photo in photos]
    forms = ["fragment", "compute"][: 1 + (driver.version >= 430)]
    print(f"{name}; OpenGL on {driver.renderer} ({'hardware' if driver.hardware else 'software'})\n")
    ctx = moderngl.create_context(standalone=True, **driver.settings)
    table(_ratios(ctx, frames, forms))
    passes, counts = zip(*(_gpu_work(ctx, form, frames[0]) for form in forms), strict=True)
    if driver.hardware:  # a software renderer's timers count overlapping work
        table({"GPU ms": form} | row for form, row in zip(forms, passes, strict=True))
    table({"per frame": form} | row for form, row in zip(forms, counts, strict=True))
