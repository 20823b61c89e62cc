"""Long runs: nothing may leak, and nothing may be invented."""

import functools
import gc
import itertools
import warnings
from dataclasses import replace

import click
import cv2
import moderngl
import numpy as np

import arfeatures as ar
from arfeatures import images
from benchmarks import catalogue, field, scenes
from benchmarks.report import peak_megabytes, table

GL_TYPES = (
    moderngl.Texture,
    moderngl.Framebuffer,
    moderngl.Program,
    moderngl.ComputeShader,
    moderngl.VertexArray,
    moderngl.Buffer,
)
CHECKS = 5
TARGETS = 1000  # against which other pictures are shown
CROPS = 12  # frames that are cut from one rendered scene


def _gl_objects() -> int:
    return sum(
        type(each) in GL_TYPES and not isinstance(each.mglo, moderngl.InvalidObject) for each in gc.get_objects()
    )


def _coming_and_going(count: int, backend: str) -> None:
    cases = [case for kind in ("leaves", "covered", "shaken", "zoom") for case in scenes.cases(kind, True, 1)]
    art = functools.partial(scenes.any_picture, np.random.default_rng(0))
    films = {kind: field.film_of(kind, art, scenes.CAMERA, 0.0) for kind in ("bent", "can", "box")}
    targets, found, rows = ar.compile_targets({str(n): case.target for n, case in enumerate(cases)}), [], []
    for kind, film in films.items():
        targets |= film.thing.compiled(kind)
    filmed = [film.frame(n) for film in films.values() for n in range(field.FRAMES)]
    frames = itertools.cycle([frame for case in cases for frame in case.frames] + filmed)
    with ar.Tracker(targets, backend=backend, on_found=lambda track: found.append(track.id)) as tracker:
        for check in range(1, CHECKS + 1):
            for frame in itertools.islice(frames, count // CHECKS):
                tracker.process(frame)
            rows.append(
                {
                    "frames": check * count // CHECKS,
                    "tracks begun": len(found),
                    "peak MB": peak_megabytes(),
                    "GL objects": _gl_objects(),
                }
            )
    table(rows)


def _strangers(count: int, backend: str) -> int:
    """Every frame shows something else, from another side."""
    rng = np.random.default_rng(0)
    shuffled = [scenes.pictures()[i] for i in rng.permutation(len(scenes.pictures()))]
    wanted = shuffled[:100] + [scenes.artwork(catalogue.DISTRACTOR_SEEDS + n) for n in range(TARGETS - 100)]
    targets, others, invented = ar.compile_targets({str(n): p for n, p in enumerate(wanted)}), shuffled[100:], 0
    with ar.Tracker(targets, backend=backend) as tracker:
        for n in range(count):
            if n % CROPS == 0:
                picture, ground = (others[i] for i in rng.integers(len(others), size=2))
                view = replace(scenes.View.random(rng), span=np.exp(rng.uniform(-1.2, 0.7)), tilt=rng.uniform(0, 60))
                scene = view.photograph(picture, images.resize(ground, scenes.CAMERA.size), scenes.CAMERA, rng)
            turn = cv2.getRotationMatrix2D((320, 240), rng.uniform(0, 360), np.exp(rng.uniform(0, 0.7)))
            for track in tracker.process(cv2.warpAffine(scene, turn, scenes.CAMERA.size)):
                print(f"frame {n}: target {track.name}, at confidence {track.confidence:.2f}", flush=True)
                invented += 1
    print(f"{invented} tracks in {count} frames of other pictures, against {len(targets)} targets")
    return invented


@click.command()
@click.option("--frames", default=20_000, show_default=True)
@click.option("--strangers", default=100_000, show_default=True)
@click.option("--backend", type=click.Choice(["auto", "cpu", "gl"]), default="auto", show_default=True)
def soak(frames: int, strangers: int, backend: str) -> None:
    """Follow targets that come and go; then show only pictures that are no targets."""
    warnings.simplefilter("ignore", ar.LookalikeWarning)
    if frames:
        _coming_and_going(frames, backend)
    if strangers and _strangers(strangers, backend):
        raise SystemExit(1)
