"""The loop over frames that `track` and `demo` share."""

import contextlib
import functools
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import click
import numpy as np

from arfeatures.cli.options import PATH
from arfeatures.cli.outputs import Output, Quit, Shot
from arfeatures.progress import progress_bar
from arfeatures.render.draw import draw
from arfeatures.track.track import Track
from arfeatures.track.tracker import Tracker

SIGNALLED = 128  # the exit status after a signal, less its number

type Frames = Iterable[tuple[np.ndarray, float]]
type Painter = Callable[[np.ndarray, Sequence[Track], float], np.ndarray]

output_option = click.option(
    "--output", "-o", type=PATH, help="A video, a picture, .jsonl or - for poses.  [default: a window]"
)


def play(
    tracker: Tracker,
    frames: Frames,
    count: int | None,
    path: Path | None,
    outputs: Iterable[AbstractContextManager[Output]],
    paint: Painter = lambda frame, tracks, _: draw(frame, tracks),
    known: Sequence[Sequence[Track]] | None = None,
) -> None:
    """`known` holds each frame's tracks, if they have been found already. `path` is only reported."""
    done, tracked, tracks = 0, 0, list[Track]()
    with _Stopper() as stopper, contextlib.suppress(Quit), contextlib.ExitStack() as stack:
        emitters = [stack.enter_context(output) for output in outputs]
        for frame, time in progress_bar(stopper.until_stopped(frames), count, "frame", None if path else False):
            before, tracks = tracks, list(known[done] if known else tracker.process(frame, time))
            camera = tracks[0].camera if tracks else tracker.camera
            assert camera
            shot = Shot(done, time, tracks, before, camera, functools.partial(paint, frame, tracks, time))
            done, tracked = done + 1, tracked + bool(tracks)
            for emit in emitters:
                emit(shot)
    wrote = f"; wrote {path}" if path and str(path) != "-" else ""
    with contextlib.suppress(OSError):  # after SIGHUP there is no terminal
        click.echo(f"Tracked in {tracked} of {done} frames{wrote}", err=True)
    if stopper.received:
        raise SystemExit(SIGNALLED + stopper.received)


class _Stopper:
    """After a signal, the frame in hand and the file are finished. A second Ctrl-C interrupts."""

    received, _waiting = 0, False

    def __enter__(self) -> _Stopper:
        numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
        # nohup has SIGHUP ignored, and that must stay so.
        watched = [n for n in numbers if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN]
        self._before = {number: signal.signal(number, self._note) for number in watched}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def until_stopped(self, frames: Frames) -> Iterator[tuple[np.ndarray, float]]:
        remaining = iter(frames)
        while not self.received:
            try:
                self._waiting = True
                timed = next(remaining, None)
            except KeyboardInterrupt:
                timed = None
            finally:
                self._waiting = False
            if timed is None:
                return
            yield timed

    def _note(self, number: int, _frame: object) -> None:
        self.received = self.received or number
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if self._waiting:
            raise KeyboardInterrupt
