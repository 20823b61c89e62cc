"""Carries a source's sound into a video that is being written."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

from arfeatures.io import video

RATE = 48_000  # samples a second
BIT_RATE = 192_000


class Soundtrack:
    """As stereo AAC, which every player has. A source without sound adds no stream."""

    def __init__(self, source: Path, output: Any, start: float) -> None:
        """The video starts so many seconds into the source."""
        self._output, self._start = output, start
        self._frames = _timed_sound(source)
        self._next = next(self._frames, None)
        self._stream = output.add_stream("aac", RATE, layout="stereo", bit_rate=BIT_RATE) if self._next else None

    def advance(self, seconds: float) -> None:
        """Write it up to that time of the video."""
        while self._next and self._stream and (time := self._next[1] - self._start) < seconds:
            frame, self._next = self._next[0], next(self._frames, None)
            if time >= 0:
                frame.pts, frame.time_base = round(time * frame.sample_rate), Fraction(1, frame.sample_rate)
                self._output.mux(self._stream.encode(frame))

    def finish(self, seconds: float) -> None:
        self.advance(seconds)
        if self._stream:
            self._output.mux(self._stream.encode(None))


def _timed_sound(source: Path) -> Iterator[tuple[Any, float]]:
    """With times from the file's start. Damage is passed over; reading the pictures reports it."""
    import av

    with video.opened(source) as film:
        if sound := film.container.streams.best("audio"):
            origin = (film.container.start_time or 0) / 1e6
            for packet in film.container.demux(sound):
                try:
                    yield from ((frame, frame.time - origin) for frame in packet.decode() if frame.pts is not None)
                except av.FFmpegError:
                    continue
