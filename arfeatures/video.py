"""Frames from videos, cameras and folders; and videos that browsers play."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Generator, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from arfeatures import images
from arfeatures.closing import Closing
from arfeatures.errors import ArFeaturesError
from arfeatures.files import named_errors

Source = str | os.PathLike | int
TimedFrames = Generator[tuple[np.ndarray, float], None, None]

NOMINAL_INTERVAL = 1 / 30  # seconds between frames whose times are unknown
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv")
TICK = Fraction(1, 30_000)  # seconds: the resolution of written timestamps


def read_frames(source: Source) -> Iterator[np.ndarray]:
    """Upright BGR frames of a video file, a camera index, a folder of images or one still."""
    return (frame for frame, _ in read_timed_frames(source))


def read_timed_frames(source: Source) -> TimedFrames:
    """Pairs of a frame and its time in seconds. A camera gives its newest frame, however slowly it is read."""
    if isinstance(source, int):
        return _camera(source)
    with named_errors(source):
        os.stat(source)
    if stills := _stills(Path(source)):
        return (
            (images.to_bgr(images.load(path, to_srgb=False)), n * NOMINAL_INTERVAL) for n, path in enumerate(stills)
        )
    return _video(Path(source))


def count_frames(source: Source) -> int | None:
    """None where that is not known ahead."""
    if isinstance(source, int):
        return None
    if stills := _stills(Path(source)):
        return len(stills)
    with _opened(Path(source)) as stream:
        return stream.frames or None


def _stills(path: Path) -> list[Path]:
    return images.files_in(path) if path.is_dir() else [path] * (path.suffix.lower() in images.SUFFIXES - {".gif"})


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import av  # slow to import, and only video needs it

    with named_errors(path), path.open("rb") as file:  # a file object, so that no name is taken for a URL
        try:
            with av.open(file, "r") as container:
                if not container.streams.video:
                    raise ArFeaturesError("there is no video in this file")
                yield container.streams.video[0]
        except av.FFmpegError as error:
            raise ArFeaturesError(f"not a video, or a damaged one ({error.strerror})") from error


def _video(path: Path) -> TimedFrames:
    from av.video.reformatter import VideoReformatter

    converter = VideoReformatter()  # setting one up costs more than a frame
    with _opened(path) as stream:
        stream.codec_context.thread_type = "AUTO"
        for n, frame in enumerate(stream.container.decode(stream)):
            pixels = np.rot90(converter.reformat(frame, format="bgr24").to_ndarray(), round(frame.rotation / 90))
            yield np.ascontiguousarray(pixels), n * NOMINAL_INTERVAL if frame.time is None else frame.time


def _camera(index: int) -> TimedFrames:
    capture = cv2.VideoCapture(index)
    if not capture.isOpened():
        raise ArFeaturesError(f"camera {index} cannot be opened: it is absent, in use or not permitted")
    newest: list[tuple[np.ndarray, float] | None] = []
    arrived, stop = threading.Condition(), threading.Event()

    def grab() -> None:
        working = True
        while working and not stop.is_set():
            working, frame = capture.read()
            with arrived:
                newest[:] = [(frame, time.monotonic()) if working else None]
                arrived.notify()

    thread = threading.Thread(target=grab, daemon=True)
    thread.start()
    try:
        while True:
            with arrived:
                arrived.wait_for(lambda: newest)
                timed = newest.pop()
            if timed is None:
                raise ArFeaturesError(f"camera {index} stopped giving frames")
            yield timed
    finally:
        stop.set()
        thread.join()
        capture.release()


class VideoWriter(Closing):
    """Writes BGR frames as H.264. The file is made with the first frame, and is playable once this is closed."""

    def __init__(self, path: str | os.PathLike) -> None:
        if Path(path).suffix.lower() not in VIDEO_SUFFIXES:
            raise ArFeaturesError(f"{path}: a video's name must end in one of {', '.join(VIDEO_SUFFIXES)}")
        self._path, self._stream = Path(path).absolute(), None
        self._start, self._last_tick = 0.0, -1
        self._exit = contextlib.ExitStack()
        self._close_with(self._exit.close)

    def write(self, frame: np.ndarray, timestamp: float | None = None) -> None:
        import av

        self._check_open()
        pixels = images.to_bgr(images.load(frame))
        height, width = pixels.shape[:2]
        pixels = cv2.copyMakeBorder(pixels, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)  # 4:2:0 needs even sides
        with named_errors(self._path):
            stream = self._stream or self._open(images.size_of(pixels), timestamp or 0.0)
            step = round(NOMINAL_INTERVAL / TICK) if self._last_tick >= 0 else 1
            tick = 0 if timestamp is None else round((timestamp - self._start) / TICK)
            self._last_tick = tick if tick > self._last_tick else self._last_tick + step
            planes: Any = cv2.cvtColor(pixels, cv2.COLOR_BGR2YUV_I420)
            picture = av.VideoFrame.from_ndarray(planes, "yuv420p")
            picture.pts, picture.time_base = self._last_tick, TICK
            stream.container.mux(stream.encode(picture))

    def _open(self, size: images.Size, start: float) -> Any:
        import av

        self._path.touch()  # a missing folder fails here, and not at the first packet
        container = self._exit.enter_context(av.open(str(self._path), "w", options={"movflags": "faststart"}))
        stream: Any = container.add_stream("libx264", round(1 / NOMINAL_INTERVAL), {"preset": "superfast", "crf": "21"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = *size, "yuv420p"
        stream.time_base = codec.time_base = TICK
        codec.colorspace = 6  # BT.601, which OpenCV converts to; players would guess otherwise for HD
        self._exit.callback(lambda: container.mux(stream.encode()))
        self._stream, self._start = stream, start
        return stream
