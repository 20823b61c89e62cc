"""Hits, wrong answers and errors on rendered stills and clips."""

from collections import defaultdict

import click
import cv2
import numpy as np

from arfeatures import geometry, images
from benchmarks import scenes
from benchmarks.peers import SYSTEMS, Answer
from benchmarks.report import table

HIT, WRONG = 5.0, 20.0  # pixels of root mean square error over the part in view
SETTLING_FRAMES = 15


def errors(case: scenes.Case, n: int, homography: np.ndarray | None) -> tuple[bool, np.ndarray | None]:
    """Whether frame n shows enough of the target to ask for it, and an answer's offsets over the part in view."""
    if (at := case.poses[n]) is None:
        return False, None
    grid = np.indices((9, 9)).reshape(2, -1).T / 8 * (np.array(images.size_of(case.target)) - 1)
    true = geometry.transform(scenes.truth(case.target, at, case.camera), grid)
    seen = ((true >= 0) & (true < case.camera.size)).all(axis=1)
    close_up = (
        cv2.contourArea(cv2.convexHull(true.astype(np.float32))) > np.prod(case.camera.size) / 2 and seen.sum() >= 4
    )
    offsets = None if homography is None or not seen.any() else (geometry.transform(homography, grid) - true)[seen]
    return bool(seen.mean() >= 0.5 or close_up), offsets


def rms(offsets: np.ndarray | None) -> float:
    return np.inf if offsets is None else float(np.sqrt((offsets**2).sum(axis=1).mean()))


def _note(notes: dict[str, list[float]], kind: str, case: scenes.Case, answers: list[Answer]) -> None:
    settled = []
    for n, answer in enumerate(answers):
        asked, offsets = errors(case, n, answer.homography)
        notes[kind] += [rms(offsets) < HIT] * asked
        notes["wrong"].append(answer.homography is not None and rms(offsets) > WRONG)
        notes["ms"].append(answer.ms)
        if rms(offsets) < HIT:
            notes["px"].append(rms(offsets))
            notes["degrees"] += [scenes.degrees_between(answer.pose, case.poses[n])] if answer.pose else []
            settled += [offsets] * (kind == "still" and n >= SETTLING_FRAMES)
    if len(settled) > 1:
        notes["jitter px"].append(rms(np.std(settled, axis=0)))


@click.command()
@click.argument("suite", type=click.Choice(["stills", "clips"]))
@click.argument("systems", nargs=-1, required=True, type=click.Choice(list(SYSTEMS)))
@click.option("--count", type=int, help="Cases of each kind.  [default: 30 stills, 4 clips]")
@click.option("--size", nargs=2, default=(640, 480), show_default=True)
@click.option("--seed", default=1, show_default=True)
def accuracy(suite: str, systems: tuple[str, ...], count: int | None, size: tuple[int, int], seed: int) -> None:
    """Score SYSTEMS on the same frames."""
    video, notes = suite == "clips", {system: defaultdict(list) for system in systems}
    kinds = scenes.CLIPS if video else scenes.STILLS
    for kind in kinds:
        for case in scenes.cases(kind, video, count or (4 if video else 30), size, seed):
            for system in systems:
                _note(notes[system], kind, case, SYSTEMS[system](case))
    hits = {system: {kind: 100 * np.mean(own[kind]) for kind in kinds if own[kind]} for system, own in notes.items()}
    table({"hits, %": system} | own | {"all": np.mean(list(own.values()))} for system, own in hits.items())
    table(
        {"": system, "wrong": sum(own["wrong"])}
        | {name: np.median(own[name]) for name in ("px", "degrees", "jitter px", "ms") if own[name]}
        | {"mean ms": np.mean(own["ms"])}
        for system, own in notes.items()
    )
