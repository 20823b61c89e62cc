"""Frames from a live camera or a network stream, which is opened again when it drops."""

import contextlib
import functools
import re
import threading
import time
import warnings
from collections.abc import Callable, Generator

import cv2
import numpy as np

from arfeatures.errors import ArFeaturesError, InputWarning
from arfeatures.images import Size
from arfeatures.io import video
from arfeatures.io.video import TimedFrames

SCHEMES = ("rtsp://", "rtsps://", "http://", "https://")
TIMEOUT = 5.0  # seconds for a stream to answer, or to send more
RETRY_INTERVAL = 0.5  # seconds
_NETWORK_OPTIONS = {"protocol_whitelist": "rtsp,rtsps,rtp,http,https,httpproxy,tcp,tls,crypto", "rtsp_transport": "tcp"}

type Frames = Generator[np.ndarray]


def is_address(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(SCHEMES)


def from_camera(index: int, size: Size | None, fps: float | None) -> TimedFrames:
    return _newest(f"camera {index}", functools.partial(_camera_frames, index, size, fps))


def from_stream(address: str) -> TimedFrames:
    """What states its length is a file, and is played to its end."""
    name = re.sub(r"(?<=//).*@|\?.*", "", address)  # without a password or a token
    with _connected(address, name) as stream:
        if stream.container.duration:
            yield from video.frames_of(stream, name)
            return
    yield from _newest(name, functools.partial(_stream_frames, address, name))


def _camera_frames(index: int, size: Size | None, fps: float | None) -> Frames:
    capture = cv2.VideoCapture(index)
    try:
        if not capture.isOpened():
            raise ArFeaturesError(f"camera {index} cannot be opened: it is absent, in use or not permitted")
        # Over USB 2, most cameras have their large and fast modes only as MJPEG.
        asked: dict[int, float] = {cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*"MJPG")} if size or fps else {}
        asked |= {cv2.CAP_PROP_FRAME_WIDTH: size[0], cv2.CAP_PROP_FRAME_HEIGHT: size[1]} if size else {}
        for setting, value in (asked | ({cv2.CAP_PROP_FPS: fps} if fps else {})).items():
            capture.set(setting, value)
        while (read := capture.read())[0]:
            if size and (given := read[1].shape[1::-1]) != tuple(size):
                message = "camera {} gives {}x{}, not {}x{}".format(index, *given, *size)
                warnings.warn(message, InputWarning, stacklevel=2)
            size = None
            yield read[1]
    finally:
        capture.release()


@contextlib.contextmanager
def _connected(address: str, name: str) -> Generator:
    import av

    try:
        with av.open(address, options=_NETWORK_OPTIONS, timeout=TIMEOUT) as container:
            yield video.main_stream(container)
    except av.FFmpegError as error:
        reason = f"no answer within {TIMEOUT:g} s" if isinstance(error, av.ExitError) else str(error.strerror).lower()
        raise ArFeaturesError(f"{name} cannot be read: {reason}") from None  # the original shows the password


def _stream_frames(address: str, name: str) -> Frames:
    with _connected(address, name) as stream:
        yield from video.live_frames(stream)


def _newest(name: str, connect: Callable[[], Frames]) -> TimedFrames:
    """A thread keeps reading, so that a slow reader gets no stale frames. Only the first connection may fail."""
    newest: list[tuple[np.ndarray, float] | Exception] = []
    arrived, stop = threading.Condition(), threading.Event()

    def post(item: tuple[np.ndarray, float] | Exception) -> None:
        with arrived:
            newest[:] = [item]
            arrived.notify()

    def grab() -> None:
        has_worked = False
        while not stop.is_set():
            try:
                with contextlib.closing(connect()) as frames:
                    for frame in frames:
                        has_worked = True
                        post((frame, time.monotonic()))
                        if stop.is_set():
                            return
                raise ArFeaturesError(f"{name} gives no frames")
            except Exception as error:
                if not has_worked:
                    return post(error)
                warnings.warn(f"{name} has dropped; waiting for it to come back", InputWarning, stacklevel=1)
            stop.wait(RETRY_INTERVAL)

    thread = threading.Thread(target=grab, daemon=True)
    thread.start()
    try:
        while True:
            with arrived:
                while not arrived.wait_for(lambda: newest, RETRY_INTERVAL):  # Windows hears no Ctrl-C in one long wait
                    pass
                item = newest.pop()
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        stop.set()
        thread.join()
