"""Bent paper, cheap cameras and solids; and calibration beside OpenCV's chessboard."""

import time
from collections.abc import Callable

import click
import cv2
import numpy as np

import arfeatures as ar
from arfeatures import images
from benchmarks import scenes, things
from benchmarks.accuracy import HIT, WRONG
from benchmarks.report import table
from benchmarks.scenes import wave
from benchmarks.things import Film

FRAMES = 60
KINDS = ("flat", "bent", "lens", "shutter", "can", "cup", "box")
CORNERS = (9, 6)  # of the chessboard
BARREL = (-0.2, 0.03, 0, 0, 0)


def swaying(start: float, distance: float = 0.42, reach: float = 0.05) -> things.Path:
    def path(frame: float) -> ar.Pose:
        t = start + frame / FRAMES
        return scenes.pose(
            distance,
            reach * wave(0.9 * t),
            0.02 * wave(1.4 * t),
            20 + 10 * wave(0.5 * t),
            360 * start,
            15 * wave(0.7 * t),
        )

    return path


def shaking(start: float) -> things.Path:
    def path(frame: float) -> ar.Pose:
        t = frame / FRAMES
        return scenes.pose(
            0.42, 0.035 * min(1, 4 * t) * wave(9 * t), 0.014 * wave(7 * t), 25, 360 * start, 5 * wave(6 * t)
        )

    return path


def film_of(kind: str, art: Callable[[images.Size], np.ndarray], camera: ar.Camera, start: float) -> Film:
    """A solid turns once, or a cup's label from side to side."""
    if kind in ("can", "cup", "box"):
        thing = {
            "can": lambda: things.can(np.hstack([art((300, 480)) for _ in range(3)]), 0.09 * np.pi, 0.09),
            "cup": lambda: things.cup(art((600, 400)), 0.2, 0.15, 0.11),
            "box": lambda: things.box_of((0.17, 0.12, 0.07), art),
        }[kind]()
        spin = (lambda t: 60 * wave(t)) if kind == "cup" else lambda t: 360 * t
        return Film(thing, lambda n: thing.spun(swaying(start)(n), spin(start + n / FRAMES)), camera)
    sheet = things.sheet(art((640, 480)), 1.3 * (kind == "bent"), 7 * start)
    if kind == "lens":
        return Film(sheet, swaying(start, 0.33, 0.08), ar.Camera(camera.matrix, camera.size, [-0.35, 0, 0, 0]))
    return Film(sheet, shaking(start), camera, 0.9) if kind == "shutter" else Film(sheet, swaying(start), camera)


@click.command()
@click.option("--count", default=4, show_default=True, help="Clips of each kind.")
@click.option("--size", nargs=2, default=(640, 480), show_default=True)
@click.option("--seed", default=1, show_default=True)
def field(count: int, size: images.Size, seed: int) -> None:
    """Follow each kind for 60 frames. The tracker is told the focal length, but nothing of lens, shutter or bend."""
    camera, rows = ar.Camera.from_fov(45, size), []
    for kind in KINDS:
        results, stills = [], []
        for number in range(count):
            art = scenes.dealer(rng := np.random.default_rng([seed, number, *kind.encode()]))
            film, ground = film_of(kind, art, camera, rng.random()), art(size)
            frames = [film.frame(n, ground) for n in range(FRAMES)]
            with ar.Tracker(film.thing.compiled(), camera, "cpu") as tracker:
                stills += [any(film.error(t, n) < HIT for t in tracker.locate(frames[n])) for n in range(0, FRAMES, 6)]
                results += [_followed(tracker, film, n, frame) for n, frame in enumerate(frames)]
        ms, px, degrees = np.transpose(results)
        row = {"": kind, "hits, %": 100 * np.mean(px < HIT), "wrong": np.count_nonzero(px > WRONG)}
        medians = {"px": np.nanmedian(px), "degrees": np.nanmedian(degrees), "ms": np.median(ms)}
        rows.append(row | medians | {"as stills, %": 100 * np.mean(stills)})
    table(rows)


def _followed(tracker: ar.Tracker, film: Film, n: int, frame: np.ndarray) -> tuple[float, float, float]:
    start, tracks = time.perf_counter(), tracker.process(frame)
    ms = 1e3 * (time.perf_counter() - start)
    if not tracks:
        return ms, np.nan, np.nan
    return ms, max(film.error(track, n) for track in tracks), scenes.degrees_between(tracks[0].pose, film.path(n))


def calibration_poses(count: int, camera: ar.Camera, seed: int) -> list[ar.Pose]:
    """Tilted every way, all over the frame."""
    rng, poses = np.random.default_rng(seed), []
    for pixel in rng.uniform(0.22, 0.78, (count, 2)) * camera.size:
        distance = rng.uniform(0.65, 0.85) * camera.matrix[0, 0] / camera.size[1] * 0.5
        poses.append(
            scenes.pose(distance, *distance * camera.rays(pixel[None])[0], *rng.uniform((10, 0, -30), (40, 360, 30)))
        )
    return poses


def ray_error(found: ar.Camera, true: ar.Camera) -> float:
    """How far from its true pixel a ray is drawn, as the root mean square over the frame."""
    pixels = np.indices((17, 13)).T.reshape(-1, 2) / (16, 12) * true.size
    offsets = found.project(np.column_stack([true.rays(pixels), np.ones(len(pixels))])) - pixels
    return float(np.sqrt(2 * (offsets**2).mean()))


def _by_chessboard(poses: list[ar.Pose], true: ar.Camera) -> ar.Camera:
    squares = np.indices((CORNERS[1] + 1, CORNERS[0] + 1)).sum(axis=0) % 2 * 215 + 20
    board = np.pad(np.kron(squares, np.ones((80, 80), int)), 40, constant_values=235).astype(np.uint8)
    film = Film(things.sheet(images.to_bgr(board)), lambda n: poses[round(n)], true)
    seen = (cv2.findChessboardCornersSB(film.frame(n), CORNERS, None, cv2.CALIB_CB_ACCURACY) for n in range(len(poses)))
    corners, places = [each for found, each in seen if found], np.indices((*CORNERS, 1), np.float32).T.reshape(-1, 3)
    _, matrix, distortion, _, _ = cv2.calibrateCamera([places] * len(corners), corners, true.size, None, None)
    return ar.Camera(matrix, true.size, distortion)


@click.command()
@click.option("--size", nargs=2, default=(640, 480), show_default=True)
@click.option("--seeds", default=3, show_default=True)
def calibration(size: images.Size, seeds: int) -> None:
    """Calibrate from 50 frames of a picture, and with OpenCV from a chessboard at the same poses."""
    matrix = ar.Camera.from_fov(55, size).matrix + np.array([[4, 0, 9], [0, 0, -6], [0, 0, 0]])
    true, rows = ar.Camera(matrix, size, BARREL), []
    for seed in range(seeds):
        poses, picture = calibration_poses(50, true, seed), scenes.any_picture(np.random.default_rng(seed), (800, 600))
        film = Film(things.sheet(picture), lambda n, poses=poses: poses[round(n)], true)
        ours = ar.calibrate(film.thing.compiled(), map(film.frame, range(len(poses))))
        for name, found in (("arfeatures", ours), ("chessboard", _by_chessboard(poses, true))):
            focal = 100 * np.abs(found.matrix.diagonal() / matrix.diagonal() - 1).max()
            rows.append({"seed": seed, "": name, "focal length, % off": focal, "rays, px off": ray_error(found, true)})
    table(rows)
