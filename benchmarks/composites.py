"""How well a composite passes for the real thing."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import click
import cv2
import numpy as np

import arfeatures as ar
from benchmarks import scenes
from benchmarks.report import milliseconds, table

FRAMES, STEP = 300, 10
RIM = 3  # pixels beyond the outline that count too


def _differences(folder: Path, pictures: Path | None) -> Iterator[tuple[float, float, float, float]]:
    target = next(folder.glob("target.*"))
    with (
        ar.Tracker(ar.compile_targets({"target": target})) as tracker,
        ar.Compositor() as natural,
        ar.Compositor(natural=False) as plain,
    ):
        natural.place(target), plain.place(target)
        for n, (frame, time) in enumerate(itertools.islice(ar.read_timed_frames(next(folder.glob("video.*"))), FRAMES)):
            if (tracks := tracker.process(frame, time)) and n % STEP == 0:
                inside = cv2.fillConvexPoly(np.zeros(frame.shape[:2], np.uint8), np.int32(tracks[0].corners), 255)
                near, results = cv2.dilate(inside, np.ones((2 * RIM + 1,) * 2)) > 0, [plain.render(frame, tracks)]
                ms = milliseconds(lambda: results.append(natural.render(frame, tracks)))  # noqa: B023
                hidden = cv2.mean(ar.occlusion_mask(frame, tracks), inside)[0] / 2.55
                yield *(cv2.absdiff(each, frame)[near].mean() for each in results), hidden, ms
                if pictures and n == 10 * STEP:
                    cv2.imwrite(str(pictures / f"{folder.name}.png"), np.hstack([frame, *results]))


@click.command()
@click.option("--pictures", type=click.Path(exists=True, path_type=Path), help="Save a frame of each video here.")
def composites(pictures: Path | None) -> None:
    """Replace each real video's target with its own picture, and give the mean difference in grey levels."""
    if not (data := scenes.data_folder()):
        raise click.ClickException("this needs ARFEATURES_DATA")
    heads = "pasted", "natural", "hidden by auto", "ms"
    table(
        {"video": folder.name} | dict(zip(heads, np.mean(list(_differences(folder, pictures)), axis=0), strict=True))
        for folder in sorted(data.glob("videos/*"))
    )
