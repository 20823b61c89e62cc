"""Seeded frames of pictures, with exact ground truth."""

import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

import arfeatures as ar
from arfeatures import demo, geometry, images
from arfeatures.io.pictures import load
from arfeatures.render import synthetic

CAMERA = demo.CAMERA
WIDTH = 0.2  # metres, of every picture
CLIP_FRAMES = 90
EXPOSURE_STEPS = 9


def artwork(seed: int, size: images.Size = (400, 300)) -> np.ndarray:
    """Coloured shards of many sizes."""
    rng = np.random.default_rng(seed)
    canvas = cv2.resize(rng.integers(0, 256, (5, 6, 3), np.uint8), size, interpolation=cv2.INTER_CUBIC)
    for radius in np.sort(max(size) / 110 / np.sqrt(rng.uniform(0.008, 1, 260)))[::-1]:
        corners = rng.uniform(0, size) + radius * rng.normal(size=(rng.integers(3, 6), 2))
        cv2.fillPoly(canvas, [corners.astype(np.int32)], rng.integers(0, 256, 3).tolist(), cv2.LINE_AA)
    return canvas


def any_artwork(rng: np.random.Generator, size: images.Size) -> np.ndarray:
    return artwork(int(rng.integers(2**31)), size)


def any_picture(rng: np.random.Generator, size: images.Size) -> np.ndarray:
    return images.resize(pictures()[rng.integers(len(pictures()))], size)


def dealer(rng: np.random.Generator) -> Callable[[images.Size], np.ndarray]:
    """As `any_picture`, but none twice: a background must not be one of the target's faces."""
    order = iter(rng.permutation(len(pictures())))
    return lambda size: images.resize(pictures()[next(order)], size)


def data_folder() -> Path | None:
    return Path(folder) if (folder := os.environ.get("ARFEATURES_DATA")) else None


@functools.cache
def pictures() -> list[np.ndarray]:
    """The photographs and covers of ARFEATURES_DATA, or else generated ones."""
    if (data := data_folder()) is None:
        return [load(demo.POSTER), *map(artwork, range(120))]
    loaded = (
        images.to_bgr(load(path)) for path in sorted([*data.glob("pictures/*"), *data.glob("photos/*/reference/*")])
    )
    return [images.resize(p, images.scaled_size(images.size_of(p), min(1, 800 / max(p.shape)))) for p in loaded]


def pose(
    distance: float = 0.45, x: float = 0, y: float = 0, tilt: float = 20, axis: float = 30, roll: float = 10
) -> ar.Pose:
    direction = np.array([np.cos(np.radians(axis)), np.sin(np.radians(axis)), 0])
    turn = cv2.Rodrigues(np.radians(tilt) * direction)[0] @ cv2.Rodrigues(np.array([0, 0, np.radians(roll)]))[0]
    return ar.Pose(turn @ np.diag([1.0, -1, -1]), np.array([x, y, distance]))


def truth(picture: np.ndarray, at: ar.Pose, camera: ar.Camera = CAMERA) -> np.ndarray:
    return synthetic.homography_of(at, images.size_of(picture), WIDTH, camera)


def covered(
    frame: np.ndarray, sheet: np.ndarray, homography: np.ndarray, size: images.Size, share: float
) -> np.ndarray:
    """With a sheet lying askew over that share of a picture's width. It reaches past the outline, as real ones do."""
    width, height = size
    askew = np.array([[1.2, -0.1 * width / height, (share - 1.15) * width], [0, 1.4, -0.2 * height], [0, 0, 1]])
    return synthetic.paste(frame, sheet, homography @ askew @ geometry.rescaling(images.size_of(sheet), size))


def degrees_between(first: ar.Pose, second: ar.Pose) -> float:
    return float(np.degrees(np.linalg.norm(cv2.Rodrigues(first.rotation @ second.rotation.T)[0])))


@dataclass(frozen=True)
class View:
    """Lengths are in frame heights, angles in degrees."""

    span: float  # of the picture's long side
    x: float
    y: float
    tilt: float
    axis: float
    roll: float
    smear: complex = 0  # the movement during the exposure
    cover: float = 0  # share of the width
    glare: float = 0
    gain: float = 1
    noise: float = 2  # grey levels

    @classmethod
    def random(cls, rng: np.random.Generator) -> View:
        return cls(*rng.uniform((0.5, -0.15, -0.08, 5, 0, 0), (0.8, 0.15, 0.08, 35, 360, 360)))

    def pose(self, picture: np.ndarray, camera: ar.Camera) -> ar.Pose:
        height = WIDTH * max(picture.shape[:2]) / picture.shape[1] / self.span  # of the frame, at the picture
        distance = height * camera.matrix[1, 1] / camera.size[1]
        return pose(distance, self.x * height, self.y * height, self.tilt, self.axis, self.roll)

    def photograph(
        self, picture: np.ndarray, ground: np.ndarray, camera: ar.Camera, rng: np.random.Generator
    ) -> np.ndarray:
        paper = cv2.convertScaleAbs(picture, alpha=0.85, beta=15)
        if self.glare:
            spot = np.outer(*(cv2.getGaussianKernel(side, side / 5.5) for side in paper.shape[:2]))
            paper = cv2.add(paper, images.to_bgr((255 * self.glare * spot / spot.max()).astype(np.uint8)))
        homography = truth(picture, self.pose(picture, camera), camera)
        frame = synthetic.paste(ground, paper, homography)
        if self.cover:
            frame = covered(frame, ground[::-1], homography, images.size_of(paper), self.cover)
        if abs(smear := self.smear * camera.size[1]) > 1:
            shifts = [
                np.array([[1, 0, d.real], [0, 1, d.imag]]) for d in smear * np.linspace(-0.5, 0.5, EXPOSURE_STEPS)
            ]
            moved = (cv2.warpAffine(frame, shift, camera.size, borderMode=cv2.BORDER_REFLECT) for shift in shifts)
            frame = (sum(each.astype(np.uint16) for each in moved) // EXPOSURE_STEPS).astype(np.uint8)
        frame = synthetic.expose(frame, rng, self.gain, self.noise)
        return cv2.imdecode(cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 85])[1], cv2.IMREAD_COLOR)


def wave(turns: float) -> float:
    return float(np.sin(2 * np.pi * turns))


def _shake(t: float) -> complex:
    return min(1, 4 * t) * (0.35 * wave(4.5 * t) + 0.15j * wave(6 * t))


#: Each changes an ordinary view by an amount from 0 to 1.
STILLS: dict[str, Callable[[View, float], View]] = {
    "easy": lambda view, _: view,
    "far": lambda view, t: replace(view, span=0.11 + 0.09 * t, x=3 * view.x, y=4 * view.y),
    "near": lambda view, t: replace(view, span=2 + 1.2 * t, tilt=0.7 * view.tilt),
    "steep": lambda view, t: replace(view, tilt=58 + 17 * t),
    "blurred": lambda view, t: replace(view, smear=(0.02 + 0.02 * t) * np.exp(1j * view.axis)),
    "covered": lambda view, t: replace(view, cover=0.5 + 0.2 * t),
    "dark": lambda view, t: replace(view, gain=0.1 + 0.1 * t, noise=3),
    "absent": lambda view, _: view,
}
#: Each gives the view at a time from 0 to 1.
CLIPS: dict[str, Callable[[View, float], View]] = {
    "still": lambda view, _: view,
    "handheld": lambda view, t: replace(
        view,
        x=0.15 * wave(1.3 * t),
        y=0.08 * wave(2.1 * t),
        roll=view.roll + 25 * wave(t),
        tilt=view.tilt + 15 * wave(0.8 * t),
    ),
    "shaken": lambda view, t: replace(
        view,
        x=_shake(t).real,
        y=_shake(t).imag,
        roll=view.roll + 30 * wave(2 * t),
        smear=_shake(t + 0.2 / CLIP_FRAMES) - _shake(t - 0.2 / CLIP_FRAMES),
    ),
    "steep": lambda view, t: replace(view, tilt=min(20 + 96 * t, 80), axis=view.axis + 50 * t, x=0, y=0),
    "zoom": lambda view, t: replace(view, span=view.span * np.exp(1.55 * wave(t) - 0.25)),
    "covered": lambda view, t: replace(view, cover=0.8 * wave(t / 2), x=0.1 * wave(t)),
    "light": lambda view, t: replace(
        view, gain=1 - 0.85 * wave(1.5 * t) ** 2, glare=0.9 * wave(t / 2), x=0.1 * wave(t), noise=3
    ),
    "leaves": lambda view, t: replace(view, x=1.5 * wave(t / 2) ** 2),
}


@dataclass
class Case:
    target: np.ndarray
    camera: ar.Camera | None  # None for real footage
    frames: list[np.ndarray]
    poses: list[ar.Pose | None]  # None where the target is not shown


def cases(
    kind: str, video: bool, count: int, size: images.Size = CAMERA.size, seed: int = 1, shared: bool = True
) -> Iterator[Case]:
    """Unless pictures are `shared`, targets come from every third one and backgrounds from the rest."""
    camera = ar.Camera.from_fov(45, size)
    for number in range(count):
        rng = np.random.default_rng([seed, number, *kind.encode()])
        target, other, ground = (pictures()[i] for i in rng.choice(len(pictures()), 3, replace=False))
        if not shared:
            target = pictures()[3 * rng.integers(len(pictures()) // 3)]
            ground = pictures()[3 * rng.integers(len(pictures()) // 3) + 1]
        start, ground, shown = View.random(rng), images.resize(ground, size), other if kind == "absent" else target
        views = (
            [CLIPS[kind](start, n / CLIP_FRAMES) for n in range(CLIP_FRAMES)]
            if video
            else [STILLS[kind](start, rng.random())]
        )
        frames = [view.photograph(shown, ground, camera, rng) for view in views]
        yield Case(target, camera, frames, [view.pose(target, camera) if shown is target else None for view in views])
