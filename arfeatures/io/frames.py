"""Frames from any source: a video, a camera, a stream, a folder or a picture."""

import contextlib
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from arfeatures import images
from arfeatures.errors import ArFeaturesError, InputWarning
from arfeatures.images import Color, Size
from arfeatures.io import capture, folders, pictures, video
from arfeatures.io.files import named_errors
from arfeatures.io.pictures import ImageLike
from arfeatures.io.video import NOMINAL_INTERVAL, TimedFrames

type Source = str | os.PathLike | int


def read_frames(source: Source, *, size: Size | None = None, fps: float | None = None) -> Iterator[np.ndarray]:
    """The frames of `read_timed_frames`, without their times.

    Parameters
    ----------
    source, size, fps
        As there.
    """
    return (frame for frame, _ in read_timed_frames(source, size=size, fps=fps))


def each_image(source: Iterable[ImageLike] | str | os.PathLike, color: Color = "bgr") -> Iterator[np.ndarray]:
    """The frames of a video or a folder, or any images as arrays."""
    if isinstance(source, str | os.PathLike):
        return read_frames(source)
    return (pictures.load(image, color, to_srgb=False) for image in source)


def read_timed_frames(source: Source, *, size: Size | None = None, fps: float | None = None) -> TimedFrames:
    """Pairs of an upright BGR frame (height, width, 3) and its time in seconds.

    A camera or a live stream gives its newest frame, however slowly it is read. If it drops, it is waited for.

    Parameters
    ----------
    source
        A video, a folder of images, an animation or a still; a camera's index; or an rtsp:// or http(s):// address.
    size, fps
        The (width, height) in pixels and the frames a second to ask a camera for.
    """
    return open_source(source, False, size, fps)[0]


def open_source(
    source: Source, counted: bool = True, size: Size | None = None, fps: float | None = None
) -> tuple[TimedFrames, int | None]:
    """The timed frames, and their number if that is asked for and known ahead."""
    if isinstance(source, int):
        if (size is not None and not (len(size) == 2 and min(size) >= 1)) or (fps is not None and not fps > 0):
            raise ArFeaturesError(f"a camera's size and frame rate must be above 0, not {size} and {fps}")
        return capture.from_camera(source, size, fps), None
    if size or fps:
        raise ArFeaturesError("only a camera takes a size or a frame rate")
    if capture.is_address(source):
        return capture.from_stream(str(source)), None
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


def is_video(source: Source) -> bool:
    return (
        not isinstance(source, int) and Path(source).is_file() and Path(source).suffix.lower() not in pictures.SUFFIXES
    )
