"""The `track` and `demo` commands."""

from __future__ import annotations

import contextlib
import functools
import itertools
import signal
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import cv2
import numpy as np

from arfeatures import demo as bundled
from arfeatures import images
from arfeatures.cli import options
from arfeatures.cli.options import PATH
from arfeatures.cli.outputs import Quit, Shot, open_output, open_window
from arfeatures.detect.backend import BackendName
from arfeatures.errors import ArFeaturesError
from arfeatures.geometry.camera import Camera
from arfeatures.io import pictures
from arfeatures.io.frames import open_source, read_timed_frames
from arfeatures.progress import progress_bar
from arfeatures.render.compositor import Compositor
from arfeatures.render.draw import draw
from arfeatures.track.track import Track
from arfeatures.track.tracker import Tracker

SIGNALLED = 128  # the exit status after a signal, less its number
POSTER_WINDOW = "Point the camera at this picture"

Frames = Iterator[tuple[np.ndarray, float]]
Painter = Callable[[np.ndarray, list[Track], float], np.ndarray]

_output = click.option(
    "--output", "-o", type=PATH, help="A video, a picture, .jsonl or - for poses.  [default: a window]"
)


@click.command()
@click.argument("targets", type=PATH)
@click.argument("source")
@_output
@click.option("--calibration", type=PATH, help="A calibration file of OpenCV, ROS or your own script.")
@click.option("--fov", type=float, help="Vertical field of view, in degrees.  [default: estimated]")
@click.option("--overlay", type=PATH, help="A picture, video or model to put on the targets. Needs OpenGL.")
@click.option("--occlusion", is_flag=True, help="Keep whatever covers a target in front of the overlay.")
@options.mirrored
@options.width
@options.backend
def track(
    targets: Path,
    source: str,
    output: Path | None,
    calibration: Path | None,
    fov: float | None,
    overlay: Path | None,
    occlusion: bool,
    mirrored: bool,
    widths: tuple[str, ...],
    backend: BackendName,
) -> None:
    """Follow TARGETS (a picture, folder or target file) in SOURCE (a video, camera index, folder or still)."""
    if calibration and fov is not None:
        raise ArFeaturesError("give --calibration or --fov, not both")
    if occlusion and not overlay:
        raise ArFeaturesError("--occlusion needs an --overlay to hide")
    if output:
        options.protect(output, [targets, Path(source), overlay, calibration])
    origin = int(source) if source.isdecimal() and not Path(source).exists() else source
    with contextlib.ExitStack() as stack:
        frames, count = open_source(origin)
        stack.callback(frames.close)
        if (first := next(frames, None)) is None:
            raise ArFeaturesError(f"{source}: the video has no frames")
        camera = Camera.load(calibration, images.size_of(first[0])) if calibration else None
        camera = camera if fov is None else Camera.from_fov(fov, images.size_of(first[0]))
        tracker = stack.enter_context(
            Tracker(options.open_targets(targets, backend, widths), camera, backend, mirrored=mirrored)
        )
        paint: Painter = _draw
        if overlay:
            compositor = stack.enter_context(Compositor())
            compositor.place(overlay)
            paint = lambda frame, tracks, time: compositor.render(frame, tracks, "auto" if occlusion else None, time)  # noqa: E731
        _run(tracker, itertools.chain([first], frames), count, output, paint)


@click.command()
@click.argument("thing", default="poster", type=click.Choice(bundled.THINGS))
@_output
@click.option("--camera", "index", type=int, help="Track the bundled picture live, on this camera.")
@options.backend
def demo(thing: str, output: Path | None, index: int | None, backend: BackendName) -> None:
    """Track the bundled picture through a rendered clip, flat or on a solid; or live."""
    if index is not None and thing != "poster":
        raise ArFeaturesError(f"the {thing} is shown only in a rendered clip: leave out --camera")
    if output:
        options.protect(output, [bundled.POSTER])
    target = bundled.target_of(thing, backend)
    with Tracker(target, bundled.CAMERA if index is None else None, backend) as tracker:
        if index is None:
            _run(tracker, bundled.clip(solid=None if target.is_flat else target), bundled.FRAMES, output, _draw)
            return
        with contextlib.closing(read_timed_frames(index)) as frames:
            first = next(frames)
            click.echo(
                f"Print this picture, or put it on a phone, and show it to the camera: {bundled.POSTER}", err=True
            )
            if output is None:
                open_window(POSTER_WINDOW)
                cv2.imshow(POSTER_WINDOW, pictures.load(bundled.POSTER))
                cv2.moveWindow(POSTER_WINDOW, first[0].shape[1], 0)
            _run(tracker, itertools.chain([first], frames), None, output, _draw)


def _draw(frame: np.ndarray, tracks: list[Track], _time: float) -> np.ndarray:
    return draw(frame, tracks)


def _run(tracker: Tracker, frames: Frames, count: int | None, output: Path | None, paint: Painter) -> None:
    done = tracked = 0
    with _stop_signals() as received, contextlib.suppress(Quit), open_output(output, count) as emit:
        for frame, time in progress_bar(frames, count, "frame", None if output else False):
            tracks = tracker.process(frame, time)
            done, tracked = done + 1, tracked + bool(tracks)
            emit(Shot(done - 1, time, tracks, functools.partial(paint, frame, tracks, time)))
            if received:
                break
    wrote = f"; wrote {output}" if output and str(output) != "-" else ""
    with contextlib.suppress(OSError):  # after SIGHUP there is no terminal
        click.echo(f"Tracked in {tracked} of {done} frames{wrote}", err=True)
    if received:
        raise SystemExit(SIGNALLED + received[0])


@contextlib.contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """Signals are only noted, so that the frame in hand and the file are finished. A second Ctrl-C interrupts."""

    def note(number: int, _frame: object) -> None:
        received.append(number)
        signal.signal(signal.SIGINT, signal.default_int_handler)

    received: list[int] = []
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # nohup has SIGHUP ignored, and that must stay so.
    watched = [n for n in numbers if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, note) for number in watched}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
