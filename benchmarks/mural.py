"""Large artwork from close by."""

import click
import numpy as np

import arfeatures as ar
from arfeatures import geometry, images
from arfeatures.render import synthetic
from benchmarks import scenes
from benchmarks.accuracy import rms
from benchmarks.report import milliseconds, table

SIZE, TILES = (3840, 2560), 8
HIT = 3.0  # pixels


def collage(pictures: list[np.ndarray]) -> np.ndarray:
    tiles = [images.resize(each, (SIZE[0] // TILES, SIZE[1] // TILES)) for each in pictures[: TILES**2]]
    return np.vstack([np.hstack(tiles[start : start + TILES]) for start in range(0, len(tiles), TILES)])


def close_up(
    mural: np.ndarray, place: np.ndarray, at: ar.Pose, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A frame that looks at that pixel, and its homography. `at` is the pose of the part around it, a sixth as wide."""
    side = SIZE[0] // 6
    left, top = np.rint(place - side / 2).astype(int).tolist()
    part = mural[top : top + side, left : left + side]
    homography = scenes.truth(part, at)
    frame = synthetic.expose(synthetic.paste(synthetic.desk(scenes.CAMERA.size), part, homography), rng)
    return frame, homography @ geometry.translation(-left, -top)


def error(track: ar.Track, homography: np.ndarray) -> float:
    pixels = np.indices((5, 5)).T.reshape(-1, 2) / 4 * scenes.CAMERA.size
    return rms(geometry.transform(track.homography @ np.linalg.inv(homography), pixels) - pixels)


@click.command()
@click.option("--count", default=50, show_default=True)
@click.option("--seed", default=1, show_default=True)
def mural(count: int, seed: int) -> None:
    """Locate a 3840x2560 collage in frames that show a twelfth of its width, tilted by up to 35 degrees."""
    rng, errors, times = np.random.default_rng(seed), [], []
    picture = collage([scenes.pictures()[index] for index in rng.permutation(len(scenes.pictures()))])
    with ar.Tracker(ar.compile_targets({"mural": picture}), scenes.CAMERA) as tracker:
        for _ in range(count):
            at = scenes.pose(0.09, 0, 0, *rng.uniform(0, (35, 360, 360)))
            frame, homography = close_up(picture, rng.uniform(320, np.subtract(SIZE, 320)), at, rng)
            times.append(milliseconds(lambda: errors.append([error(t, homography) for t in tracker.locate(frame)])))  # noqa: B023
    found = [each[0] for each in errors if each]
    table(
        [
            {
                "within 3 px, %": 100 * np.sum(np.less(found, HIT)) / count,
                "further off": np.sum(np.greater(found, HIT)),
                "px": np.median(found),
                "ms": np.median(times),
            }
        ]
    )
