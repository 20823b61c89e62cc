"""Decodes a video file to the frames and times that a player shows. FFmpeg's filters do the work."""

import contextlib
import itertools
import os
import threading
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from arfeatures.errors import ArFeaturesError, InputWarning
from arfeatures.io.files import named_errors

type TimedFrames = Generator[tuple[np.ndarray, float]]
type Filter = tuple[str, str]  # its name and arguments

NOMINAL_INTERVAL = 1 / 30  # seconds between frames whose times are unknown
MISSING_FRAMES = 2.5  # by which a file may fall short of its stated length without being called truncated
TAIL_PACKETS = 300  # kept to decode again; encoders put key frames at most 250 apart
_HDR_TRANSFERS = (16, 18)  # PQ and HLG, as H.273 numbers them
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own ignore WebM's alpha
_PICTURE_CODECS = ("bmp", "gif", "mjpeg", "png", "webp")

_readings: weakref.WeakValueDictionary[tuple[int, int], threading.Event] = weakref.WeakValueDictionary()


def reading_of(path: Path) -> threading.Event | None:
    """If this file is being read, an event that is set once its last frame has been."""
    return _readings.get(_identity(path.stat())) if path.exists() else None


def stated_frames(path: Path) -> int | None:
    with opened(path) as stream:
        return stream.frames or None


def decode(path: Path, alpha: bool = False) -> TimedFrames:
    """Every readable frame as BGR or BGRA, with its time in seconds from the start. What was not gets a warning."""
    with opened(path) as stream:
        finished = _readings[_identity(path.stat())] = threading.Event()
        yield from frames_of(stream, str(path), alpha, finished.set)


def frames_of(stream: Any, name: str, alpha: bool = False, on_end: Callable[[], None] = lambda: None) -> TimedFrames:
    stream.codec_context.thread_type = "AUTO"
    damage, display, clock = _Damage(stream, alpha), _Display(stream, alpha), _Clock(stream)
    for frame in damage.readable_frames():
        yield display.show(frame), clock.time_of(frame)
    on_end()
    if problem := damage.report():
        if not damage.frames:
            raise ArFeaturesError(f"a damaged video: {problem}")
        warnings.warn(f"{name}: {problem}", InputWarning, stacklevel=2)


def live_frames(stream: Any) -> Iterator[np.ndarray]:
    """Without the decoder's frame threads, each of which would add a frame of delay."""
    return map(_Display(stream, False).show, _Damage(stream, False).readable_frames())


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Any]:
    import av  # slow to import, and only video needs it

    with named_errors(path), path.open("rb") as file:  # a file object, so that no name is taken for a URL
        try:
            with av.open(file, "r") as container:
                yield main_stream(container)
        except av.FFmpegError as error:
            raise ArFeaturesError(f"not a video, or a damaged one ({error.strerror})") from error


def main_stream(container: Any) -> Any:
    import av

    # PyAV has FFmpeg make up missing times, which it gets wrong around B-frames.
    container.flags &= ~av.container.Flags.gen_pts.value
    films = [s for s in container.streams.video if not s.disposition & s.disposition.attached_pic]
    if not films:
        raise ArFeaturesError("there is no video in it")
    best = container.streams.best("video")
    return max(films, key=lambda s: (getattr(s.codec_context, "name", "") not in _PICTURE_CODECS, s is best))


def _interval(stream: Any) -> float:
    return float(1 / stream.guessed_rate) if stream.guessed_rate else NOMINAL_INTERVAL


class _Damage:
    """Decodes past damage, and notes it."""

    def __init__(self, stream: Any, alpha: bool) -> None:
        import av

        self._stream = self._decoder = stream
        if alpha and (name := _ALPHA_DECODERS.get(stream.codec_context.name)):
            self._decoder = av.CodecContext.create(name, "r")
        self.frames, self._packets, self._damaged = 0, 0, False
        self._end = 0.0  # seconds: of the last packet of any stream
        self._last_pts: int | None = None

    def readable_frames(self) -> Iterator[Any]:
        import av

        tail: deque[Any] = deque(maxlen=TAIL_PACKETS)
        try:
            for packet in self._stream.container.demux():
                if (start := packet.dts if packet.pts is None else packet.pts) is not None:
                    self._end = max(self._end, float((start + (packet.duration or 0)) * packet.time_base))
                if packet.stream is self._stream and packet.size:
                    self._packets += 1
                    tail.append(packet)
                    yield from self._counted(self._decode(self._decoder, packet))
        except av.FFmpegError:
            self._damaged = True
        yield from self._counted(self._decode(self._decoder, None))
        if self._last_pts is not None and any(
            (each.pts or 0) > self._last_pts and not each.is_discard for each in tail
        ):
            yield from self._decode_again(tail)

    def report(self) -> str:
        stream, container = self._stream, self._stream.container
        # FFmpeg scales an AVI's duration to what is left of the file.
        stated = float(
            stream.frames * stream.time_base if container.format.name == "avi" else (container.duration or 0) / 1e6
        )
        # An edit list leaves packets out on purpose, so the length decides.
        if self._packets != stream.frames and self._end < stated - MISSING_FRAMES * _interval(stream):
            of = f" of its {stream.frames}" * bool(stream.frames)
            return f"it ends after {self._end:.2f} of {stated:.2f} s, so only {self.frames}{of} frames could be read"
        return f"part of it is damaged; {self.frames} frames could be read" * self._damaged

    def _decode(self, decoder: Any, packet: Any) -> list[Any]:
        import av

        try:
            return decoder.decode(packet)
        except av.FFmpegError:
            self._damaged = True
            return []

    def _counted(self, frames: list[Any]) -> Iterator[Any]:
        for frame in frames:
            self.frames, self._damaged, self._last_pts = self.frames + 1, self._damaged or frame.is_corrupt, frame.pts
            yield frame

    def _decode_again(self, tail: Iterable[Any]) -> Iterator[Any]:
        """An error among the decoder's threads silently ends their draining. One thread loses no frame."""
        import av

        decoder: Any = av.CodecContext.create(self._stream.codec_context.name, "r")
        decoder.extradata, decoder.thread_count = self._stream.codec_context.extradata, 1
        for packet in [*itertools.dropwhile(lambda packet: not packet.is_keyframe, tail), None]:
            yield from self._counted([f for f in self._decode(decoder, packet) if (f.pts or 0) > (self._last_pts or 0)])


class _Clock:
    """Times from the file's start. Frames without one, as in AVI with B-frames, follow the order of decoding."""

    def __init__(self, stream: Any) -> None:
        self._tick, self._interval = stream.time_base, _interval(stream)
        self._origin = round((stream.container.start_time or 0) / 1e6 / self._tick)
        self._last: float | None = None

    def time_of(self, frame: Any) -> float:
        stamp = frame.dts if frame.pts is None else frame.pts
        if self._last is None and frame.pts is None and stamp is not None:
            self._origin = stamp
        time = None if stamp is None else float((stamp - self._origin) * self._tick)
        if self._last is not None and (time is None or time <= self._last):
            time = self._last + self._interval
        self._last = time or 0.0
        return self._last


class _Display:
    """Square pixels, the display matrix, and sRGB for HDR."""

    def __init__(self, stream: Any, alpha: bool) -> None:
        self._stream, self._format = stream, "bgra" if alpha else "bgr24"
        self._turns: list[Filter] | None = None
        self._layout: tuple[Any, ...] = ()

    def show(self, frame: Any) -> np.ndarray:
        if self._turns is None:
            self._turns = _turns(frame.side_data.get("DISPLAYMATRIX"))
        if (layout := (frame.width, frame.height, frame.format.name, frame.color_trc)) != self._layout:
            self._layout, self._graph = layout, self._build(frame, self._turns)
        self._graph.push(frame)
        return np.ascontiguousarray(self._graph.pull().to_ndarray())

    def _build(self, frame: Any, turns: list[Filter]) -> Any:
        from av.filter import Graph

        scale = f"w={round(frame.width * (self._stream.sample_aspect_ratio or 1))}:h={frame.height}"
        if frame.color_trc in _HDR_TRANSFERS:
            scale += ":out_transfer=iec61966-2-1:out_primaries=bt709"
        graph, tick = Graph(), self._stream.time_base
        source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=tick)
        steps = [
            graph.add(name, arguments or None)
            for name, arguments in [("scale", scale), ("format", self._format), *turns]
        ]
        graph.link_nodes(source, *steps, graph.add("buffersink")).configure()
        return graph


def _turns(matrix: Any) -> list[Filter]:
    """The quarter turns and mirrorings nearest to a display matrix, which takes (x, y) to (ax + cy, bx + dy)."""
    if matrix is None:
        return []
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    transposed = abs(b) > abs(a)
    across, down = (c, b) if transposed else (a, d)
    return [("transpose", "cclock_flip")] * transposed + [("hflip", "")] * (across < 0) + [("vflip", "")] * (down < 0)
