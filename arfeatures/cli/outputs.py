"""Where tracked frames go: a window, a video, a picture, JSON Lines or OSC."""

import contextlib
import ctypes
import json
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
import cv2
import numpy as np

from arfeatures.errors import ArFeaturesError
from arfeatures.geometry.camera import Camera
from arfeatures.io import pictures
from arfeatures.io.files import Draft, named_errors
from arfeatures.io.recording import CONTAINERS, VideoWriter
from arfeatures.render.draw import draw_text
from arfeatures.track.osc import OscSender
from arfeatures.track.track import Track, events

WINDOW = "arfeatures"
QUIT_KEYS = (27, ord("q"))
RATE_FRAMES = 30  # over which the frame rate is averaged


class Shot(NamedTuple):
    number: int
    time: float
    tracks: Sequence[Track]
    before: Sequence[Track]  # the last frame's
    camera: Camera
    drawn: Callable[[], np.ndarray]  # called only by outputs that show pictures


class Quit(Exception):
    """The user closed the window."""


type Output = Callable[[Shot], None]


def open_output(path: Path | None, frame_count: int | None, **video: Any) -> contextlib.AbstractContextManager[Output]:
    if path is None:
        return _window(still=frame_count == 1)
    suffix = path.suffix.lower()
    if str(path) == "-" or suffix == ".jsonl":
        return _json_lines(path)
    if suffix in CONTAINERS:
        return _video(VideoWriter(path, **video))
    if suffix in pictures.WRITABLE_SUFFIXES and frame_count == 1:
        return contextlib.nullcontext(lambda shot: pictures.save(shot.drawn(), path))
    raise ArFeaturesError(
        f"{path}: the output is a video ({', '.join(CONTAINERS)}), .jsonl, -, or a picture for a still"
    )


@contextlib.contextmanager
def osc_output(address: str) -> Iterator[Output]:
    """A file is sent at its own pace."""

    def send(shot: Shot) -> None:
        origin.setdefault("clock", time.perf_counter() - shot.time)
        time.sleep(min(max(origin["clock"] + shot.time - time.perf_counter(), 0), 1))
        sender.send(shot.tracks)

    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal()):
        raise ArFeaturesError(f"--osc takes HOST:PORT, such as localhost:9000, not {address!r}")
    origin: dict[str, float] = {}
    with OscSender(host.strip("[]"), int(port)) as sender:
        try:
            yield send
        finally:
            sender.send([])


@contextlib.contextmanager
def _video(writer: VideoWriter) -> Iterator[Output]:
    with writer:
        yield lambda shot: writer.write(shot.drawn(), shot.time)


@contextlib.contextmanager
def _json_lines(path: Path) -> Iterator[Output]:
    if str(path) == "-":
        yield lambda shot: click.echo(_json_line(shot))
        return

    def write(shot: Shot) -> None:
        with named_errors(path):
            print(_json_line(shot), file=file, flush=True)

    with named_errors(path):
        draft = Draft(path, live=True)
        file = draft.path.open("w", encoding="utf-8")
    try:
        yield write
        with named_errors(path):
            file.close()
            draft.commit()
    except BaseException:
        with contextlib.suppress(OSError):  # the write that failed has said why
            file.close()
        if draft.path != draft.final:
            draft.discard()
        raise


def _json_line(shot: Shot) -> str:
    tracks = [track.to_dict() for track in shot.tracks]
    changes = [{"event": event, "name": t.name, "id": t.id} for event, t in events(shot.before, shot.tracks)]
    known = {"tracks": tracks, "events": changes, "camera": shot.camera.to_dict()}
    return json.dumps({"frame": shot.number, "time": shot.time} | known)


@contextlib.contextmanager
def _window(still: bool) -> Iterator[Output]:
    def show(shot: Shot) -> None:
        frame = shot.drawn()
        shown.append((time.perf_counter(), shot.time))
        (first_clock, first_time), (clock, _) = shown[0], shown[-1]
        if len(shown) > 1:
            draw_text(frame, f"{(len(shown) - 1) / (clock - first_clock):.0f} fps", (0, 0))
        cv2.imshow(WINDOW, frame)
        due = float("inf") if still else first_clock + shot.time - first_time  # a file plays at its own pace
        while True:
            wait = int(1000 * min(due - time.perf_counter(), 0.05))
            if cv2.waitKey(max(wait, 1)) in QUIT_KEYS or not _is_open():
                raise Quit
            if time.perf_counter() >= due:
                return

    shown: deque[tuple[float, float]] = deque(maxlen=RATE_FRAMES)
    open_window(WINDOW)
    try:
        yield show
    finally:
        cv2.destroyAllWindows()


def open_window(title: str) -> None:
    if sys.platform == "linux" and not _has_x_display():  # Qt would abort the process
        raise ArFeaturesError("there is no display to open a window on: write to a file with --output")
    try:
        cv2.namedWindow(title, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
    except cv2.error as error:
        raise ArFeaturesError("this OpenCV has no windows: install opencv-python, or use --output") from error


def _is_open() -> bool:
    try:
        return cv2.getWindowProperty(WINDOW, cv2.WND_PROP_VISIBLE) != 0
    except cv2.error:  # Qt shuts down with its last window
        return False


def _has_x_display() -> bool:
    try:
        x11 = ctypes.CDLL("libX11.so.6")
    except OSError:
        return False
    x11.XOpenDisplay.restype = ctypes.c_void_p
    if display := x11.XOpenDisplay(None):
        x11.XCloseDisplay(ctypes.c_void_p(display))
    return bool(display)
