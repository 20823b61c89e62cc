"""The time and memory of everything that users call."""

import functools
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from time import sleep
from typing import Any

import click
import cv2
import moderngl
import numpy as np

import arfeatures as ar
from arfeatures import demo, images
from arfeatures.gl.context import best_driver
from arfeatures.io.pictures import load, save
from arfeatures.render import synthetic
from benchmarks import mindar_browser, peers, scenes
from benchmarks.report import milliseconds, peak_megabytes, table, typical

SIZES = {"480p": (640, 480), "720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}
LOOP_FRAMES = 24  # of a movement that closes, so that it can repeat
FRAMES = 240
ALONE_PIXELS = 280  # the width of a single target, at every resolution
FIRST_RESULT = "import arfeatures as ar, sys; assert ar.Tracker(ar.load_targets(sys.argv[1])).locate(sys.argv[2])"


def in_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    """So that its peak memory is its own."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


@functools.cache
def textured(size: images.Size) -> np.ndarray:
    return np.ascontiguousarray(np.tile(load(demo.POSTER), (4, 5, 1))[: size[1], : size[0]])


def moving(count: int, size: images.Size) -> Iterator[np.ndarray]:
    """Frames of `count` generated targets that sway by a few pixels a frame."""
    camera, rng = ar.Camera.from_fov(45, size), np.random.default_rng(0)
    columns, rows = {0: (1, 1), 1: (1, 1), 5: (3, 2), 20: (5, 4)}[count]
    pixels = min(ALONE_PIXELS, 0.85 * size[0] / columns, size[1] / rows)
    sheet, metre = synthetic.desk(size) if count else textured(size), scenes.WIDTH / pixels
    for n in range(count):
        x, y = (
            (np.array([n % columns / columns, n // columns / rows]) + 0.5 / np.array([columns, rows]) - 0.5)
            * size
            * 0.92
            * metre
        )
        at = scenes.pose(metre * camera.matrix[0, 0], x, y, 15, 40 * n, 3)
        sheet = synthetic.paste(sheet, scenes.artwork(n), scenes.truth(scenes.artwork(n), at, camera))
    for turn in np.exp(2j * np.pi * np.arange(LOOP_FRAMES) / LOOP_FRAMES):
        shift = np.array([[1, 0, 14 * turn.real], [0, 1, 7 * turn.imag]])
        yield synthetic.expose(cv2.warpAffine(sheet, shift, size, borderMode=cv2.BORDER_REFLECT), rng)


def _per_frame[T](step: Callable[[T], object], frames: list[T], count: int, interval: float = 0) -> list[float]:
    step(frames[-1])
    times = []
    for n in range(count):
        times.append(milliseconds(functools.partial(step, frames[n % len(frames)])))
        if interval:
            sleep(max(0, interval - times[-1] / 1e3))
    return times


def _summary(times: list[float]) -> str:
    return " / ".join(f"{t:.3g}" for t in (np.median(times), np.mean(times), np.quantile(times, 0.99)))


def _following_textures(targets: ar.TargetSet, frames: list[np.ndarray]) -> list[float]:
    size, ctx = images.size_of(frames[0]), moderngl.create_context(standalone=True, **best_driver().settings)
    textures = [ctx.texture(size, 4, cv2.cvtColor(frame, cv2.COLOR_BGR2RGBA)) for frame in frames]
    with ar.Tracker(targets, ar.Camera.from_fov(45, size), ctx=ctx) as tracker:
        return _per_frame(tracker.process, textures, FRAMES)


def _frame_work(name: str, backend: str) -> dict[str, object]:
    size, row = SIZES[name], {"ms": f"{name} {backend}"}
    targets = ar.compile_targets({str(n): scenes.artwork(n) for n in range(20)}, scenes.WIDTH, "cpu")
    with ar.Detector(backend) as detector:
        row["detect"] = typical(lambda: detector.detect(textured(size)))
    for count in (0, 5, 20, 1):
        frames, wanted = list(moving(count, size)), targets.without(*list(targets)[max(count, 1) :])
        with ar.Tracker(wanted, ar.Camera.from_fov(45, size), backend) as tracker:
            times = _per_frame(tracker.process, frames, FRAMES)
            tracks = tracker.process(frames[0])
            if len(tracks) != count:
                raise click.ClickException(f"{len(tracks)} of {count} targets were followed at {name}")
            row[f"process {count}"] = _summary(times)
            if count == 0:
                row["0, still"] = np.mean(_per_frame(tracker.process, frames[:1], FRAMES))
            if count == 5:
                row["5, at 30 fps"] = _summary(_per_frame(tracker.process, frames, FRAMES // 2, 1 / 30))
            if count == 1:
                row["locate"] = typical(lambda: tracker.locate(frames[0]))  # noqa: B023
    if backend == "gl":
        with ar.Compositor() as compositor:
            compositor.place(demo.POSTER)
            row["composite"] = typical(lambda: compositor.render(frames[0], tracks))
    row["peak MB"] = peak_megabytes() - sum(frame.nbytes for frame in frames) / 1e6
    if backend == "gl":  # last, since its textures are not the library's memory
        row["1, from textures"] = _summary(_following_textures(wanted, frames))
    return row


def _peer_work(name: str) -> dict[str, object]:
    size, frames = SIZES[name], list(moving(1, SIZES[name]))
    sift, orb, still = cv2.SIFT_create(1000), cv2.ORB_create(1000), peers.Recipe(scenes.artwork(0), peers.sift())
    return {
        "ms": name,
        "SIFT detect": typical(lambda: sift.detectAndCompute(textured(size), None)),
        "ORB detect": typical(lambda: orb.detectAndCompute(textured(size), None)),
        "SIFT locate": typical(lambda: still(frames[0])),
        "SIFT+LK process 1": np.median(
            _per_frame(peers.Recipe(scenes.artwork(0), peers.sift(), True), frames, FRAMES // 4)
        ),
    }


def _file_work(folder: Path, picture: Path, backend: str, mindar: bool) -> dict[str, object]:
    pixels, saved = load(picture), folder / "saved.arf"
    targets, sift = ar.compile_targets(picture, backend=backend), cv2.SIFT_create()
    row = {
        "ms": "{} {}x{}".format(picture.name, *images.size_of(pixels)),
        "decode": typical(lambda: cv2.imread(str(picture)), 0.3),
        "SIFT pass": typical(lambda: sift.detectAndCompute(pixels, None), 0.3) if pixels.size < 2e7 else np.nan,
        "compile": typical(lambda: ar.compile_targets(picture, backend=backend)),
        "save": typical(lambda: targets.save(saved), 0.2),
        "load": typical(lambda: ar.load_targets(saved), 0.2),
        "export": typical(lambda: targets.export_mind(folder / "saved.mind")),
        "KB": saved.stat().st_size / 1e3,
    }
    if mindar and pixels.size < 2e7:
        theirs = mindar_browser.run(pixels)
        row |= {"MindAR compile": theirs["compile_ms"], "MindAR KB": theirs["bytes"] / 1e3}
    return row


def _starts(folder: Path) -> dict[str, object]:
    def run(*arguments: object, **environment: str) -> None:
        usual = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # pip leaves bytecode too
        subprocess.run([sys.executable, *map(str, arguments)], env=usual | environment, check=True, capture_output=True)

    ar.compile_targets(demo.POSTER).save(targets := folder / "poster.arf")
    with ar.VideoWriter(clip := folder / "clip.mp4") as writer:
        for frame, time in demo.clip():
            writer.write(frame, time)
    command = functools.partial(run, "-m", "arfeatures")
    return {
        "ms": "new process",
        "import": typical(lambda: run("-c", "import arfeatures")),
        "first result": typical(lambda: run("-c", FIRST_RESULT, targets, demo.POSTER)),
        "first ever": milliseconds(
            lambda: run("-c", FIRST_RESULT, targets, demo.POSTER, NUMBA_CACHE_DIR=str(folder / "cache"))
        ),
        "`compile`": typical(lambda: command("compile", demo.POSTER, "-o", folder / "out.arf")),
        "`track`, 120 frames, to poses": typical(lambda: command("track", targets, clip, "-o", "-")),
        "to video": typical(lambda: command("track", targets, clip, "-o", folder / "out.mp4")),
    }


@click.command()
@click.option("--size", "sizes", multiple=True, type=click.Choice(list(SIZES)), default=list(SIZES))
@click.option("--backend", "backends", multiple=True, type=click.Choice(["cpu", "gl"]), default=["cpu", "gl"])
@click.option("--only", type=click.Choice(["frames", "files", "starts"]))
def speed(sizes: tuple[str, ...], backends: tuple[str, ...], only: str | None) -> None:
    """Time every call. `process` cells are median / mean / 99th percentile, for so many targets in view."""
    if only in (None, "frames"):
        table(in_new_process(_frame_work, name, backend) for name in sizes for backend in backends)
        table(map(_peer_work, sizes))
    with tempfile.TemporaryDirectory() as name:
        folder, data = Path(name), scenes.data_folder()
        if only in (None, "files"):
            for suffix, size in (("square.jpg", (2000, 2000)), ("a2.jpg", (4961, 7023))):
                save(
                    synthetic.expose(images.resize(load(demo.POSTER), size), np.random.default_rng(0)),
                    folder / suffix,
                )
            samples = [data / "mindar/card.png", data / "mindar/bear.png"] if data else []
            pictures = [demo.POSTER, *samples, folder / "square.jpg", folder / "a2.jpg"]
            table(_file_work(folder, picture, "auto", mindar_browser.available()) for picture in pictures)
        if only in (None, "starts"):
            table([_starts(folder)])
