"""Frames from any source: a video, a camera, a folder or a picture."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from arfeatures import images
from arfeatures.errors import ArFeaturesError, InputWarning
from arfeatures.images import Color
from arfeatures.io import capture, folders, pictures, video
from arfeatures.io.files import named_errors
from arfeatures.io.pictures import ImageLike
from arfeatures.io.video import NOMINAL_INTERVAL, TimedFrames

Source = str | os.PathLike | int


def read_frames(source: Source) -> Iterator[np.ndarray]:
    """Upright BGR frames of a video file, a camera index, a folder of images, an animation or one still."""
    return (frame for frame, _ in read_timed_frames(source))


def each_image(source: Iterable[ImageLike] | str | os.PathLike, color: Color = "bgr") -> Iterator[np.ndarray]:
    """The frames of a video or a folder, or any images as arrays."""
    if isinstance(source, str | os.PathLike):
        return read_frames(source)
    return (pictures.load(image, color, to_srgb=False) for image in source)


def read_timed_frames(source: Source) -> TimedFrames:
    """Pairs of a frame and its time in seconds. A camera gives its newest frame, however slowly it is read."""
    return open_source(source, counted=False)[0]


def open_source(source: Source, counted: bool = True) -> tuple[TimedFrames, int | None]:
    """The timed frames, and their number if that is asked for and known ahead."""
    if isinstance(source, int):
        return capture.newest_frames(source), None
    with named_errors(source):
        os.stat(source)
    path = Path(source)
    if not path.is_dir() and path.suffix.lower() not in pictures.SUFFIXES:
        return video.decode(path), video.stated_frames(path) if counted else None
    files = folders.pictures_in(path) if path.is_dir() else [path]
    if counted and len(files) == 1:
        with contextlib.closing(pictures.pages(files[0], to_srgb=False)) as pages:
            return _stills(files), next(pages).total
    return _stills(files), len(files) if counted else None


def _stills(files: list[Path]) -> TimedFrames:
    time = 0.0
    for path in files:
        start = time
        try:
            for page in pictures.pages(path, to_srgb=False):
                yield images.to_bgr(page.pixels), time
                time += page.seconds or NOMINAL_INTERVAL
        except ArFeaturesError as error:
            if len(files) == 1 and time == start:
                raise
            warnings.warn(f"frames were left out: {error}", InputWarning, stacklevel=2)
            time += NOMINAL_INTERVAL
