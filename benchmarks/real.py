"""Real photographs and videos, from ARFEATURES_DATA."""

import itertools
import time
import warnings
from pathlib import Path

import click
import cv2
import numpy as np

import arfeatures as ar
from arfeatures import geometry, images
from arfeatures.catalogue.picture import band_pass
from arfeatures.io.pictures import load
from benchmarks.accuracy import HIT, rms
from benchmarks.peers import SYSTEMS
from benchmarks.report import table
from benchmarks.scenes import Case, data_folder

VIDEO_FRAMES = 300
AGREEING = 0.5  # correlation
COMPARED_SIDE = 160  # pixels


def _pair_errors(data: Path, system: str) -> list[float]:
    errors = []
    for path in sorted(data.glob("pairs/*/H_1_*")):
        target, frame = (load(path.with_name(f"{n}.png")) for n in (1, path.name[-1]))
        (answer,) = SYSTEMS[system](Case(target, None, [frame], []))
        grid = np.indices((9, 9)).reshape(2, -1).T / 8 * images.size_of(target)
        true = geometry.transform(np.loadtxt(path), grid)
        seen = ((true >= 0) & (true < images.size_of(frame))).all(axis=1)
        errors.append(
            rms(None if answer.homography is None else (geometry.transform(answer.homography, grid) - true)[seen])
        )
    return errors


def _agreement(target: np.ndarray, frame: np.ndarray, homography: np.ndarray | None) -> float:
    """Videos have no ground truth, so the frame is warped back and correlated with the target."""
    if homography is None:
        return 0.0
    size = images.size_of(target)
    small, grey = images.scaled_size(size, COMPARED_SIDE / max(size)), images.to_grey(frame)
    back, inside = (
        cv2.warpPerspective(i, homography, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        for i in (grey, np.ones_like(grey))
    )
    inside = cv2.erode(images.resize(inside, small), np.ones((13, 13), np.uint8)) > 0
    a, b = (band_pass(images.resize(each, small), 1.2, 4)[inside] for each in (images.to_grey(target), back))
    return float((a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum() + 1e-9))


def _videos(data: Path, system: str) -> dict[str, float]:
    agreements, times = [], []
    for folder in sorted(data.glob("videos/*")):
        frames = list(itertools.islice(ar.read_frames(next(folder.glob("video.*"))), VIDEO_FRAMES))
        target = images.to_bgr(load(next(folder.glob("target.*"))))
        for frame, answer in zip(frames, SYSTEMS[system](Case(target, None, frames, [])), strict=True):
            agreements.append(_agreement(target, frame, answer.homography))
            times.append(answer.ms)
    return {
        "videos, %": 100 * np.mean(np.array(agreements) >= AGREEING),
        "agreement": np.median(agreements),
        "ms": np.median(times),
    }


def _photos(data: Path) -> dict[str, object]:
    def name(path: Path) -> str:
        return f"{path.parts[-3]}/{path.stem}"

    warnings.simplefilter("ignore", ar.LookalikeWarning)
    found, times, queries = [], [], sorted(data.glob("photos/*/query/*"))
    with ar.Tracker(ar.compile_targets({name(path): path for path in data.glob("photos/*/reference/*")})) as tracker:
        for image in map(load, queries):
            start = time.perf_counter()
            found.append({track.name for track in tracker.locate(image)})
            times.append(1e3 * (time.perf_counter() - start))
    named = sum(name(path) in names for path, names in zip(queries, found, strict=True))
    return {"photos": len(queries), "named": named, "other names": sum(map(len, found)) - named, "ms": np.median(times)}


@click.command()
@click.argument("systems", nargs=-1, required=True, type=click.Choice(list(SYSTEMS)))
def real(systems: tuple[str, ...]) -> None:
    """Score SYSTEMS on pairs with published homographies and on videos; then ours on phone photos of a catalogue."""
    if (data := data_folder()) is None:
        raise click.ClickException("set ARFEATURES_DATA; docs/benchmarks.md gives its layout")
    pairs = {system: np.array(_pair_errors(data, system)) for system in systems}
    table(
        {"": system, "pairs, %": 100 * np.mean(errors < HIT), "px": np.median(errors[errors < HIT])}
        | _videos(data, system)
        for system, errors in pairs.items()
    )
    table([_photos(data)])
