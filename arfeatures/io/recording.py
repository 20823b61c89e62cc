"""Writes videos that browsers play."""

import contextlib
import os
import sys
import warnings
import weakref
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from arfeatures import images
from arfeatures.displayable import Displayable
from arfeatures.errors import ArFeaturesError, InputWarning
from arfeatures.io import pictures
from arfeatures.io.files import Draft, named_errors
from arfeatures.io.sound import Soundtrack
from arfeatures.io.video import NOMINAL_INTERVAL, reading_of, stated_frames

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
TICK = Fraction(1, 30_000)  # seconds: the resolution of written timestamps
QUALITY = 75
_BT601 = 6  # what OpenCV converts to; players would guess otherwise for HD


class VideoWriter(Displayable):
    """Writes BGR frames as H.264. The video is finished on `close`, at the end of a `with`, or when Python exits.

    An earlier file of that name is replaced only then. If the work ended in an error, or that file was being read and
    not to its end, it stays, and the new frames go to NAME.partial beside it. Once closed, it plays in Jupyter.

    Parameters
    ----------
    path
        Ending in .mp4, .m4v, .mov or .mkv.
    quality
        From 0 to 100. The file's size doubles about every 15.
    sound
        A video whose sound is kept. The frames' timestamps are then times in that video.
    """

    def __init__(
        self, path: str | os.PathLike, *, quality: float = QUALITY, sound: str | os.PathLike | None = None
    ) -> None:
        if not 0 <= quality <= 100:
            raise ArFeaturesError(f"quality is from 0 to 100, not {quality}")
        if sound is not None:
            stated_frames(Path(sound))  # an error, before any work, if it is no video
        if Path(path).suffix.lower() not in CONTAINERS:
            raise ArFeaturesError(f"{path}: a video's name must end in one of {', '.join(CONTAINERS)}")
        self.path = Path(path).absolute()
        self._encoder = _Encoder(self.path, quality, None if sound is None else Path(sound).absolute())
        self._left_open = weakref.finalize(self, _finish_left_open, self._encoder, os.getpid())

    def write(self, frame: np.ndarray, timestamp: float | None = None) -> None:
        """Add a frame.

        Parameters
        ----------
        frame
            A BGR or grey array. All are scaled to the size of the first.
        timestamp
            In seconds. Without one, it comes 1/30 s after the last.
        """
        if self.closed:
            raise ArFeaturesError("this VideoWriter is closed")
        self._encoder.write(images.to_bgr(pictures.load(frame)), timestamp)

    def close(self) -> None:
        """Finish the file. Closing twice does no harm."""
        self.__exit__(None, None, None)

    @property
    def closed(self) -> bool:
        """Whether the file is finished."""
        return not self._left_open.alive

    def __enter__(self) -> VideoWriter:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if self._left_open.detach():
            self._encoder.finish(failed=isinstance(error, Exception))  # Ctrl-C is how a recording ends


def _finish_left_open(encoder: _Encoder, pid: int) -> None:
    if pid == os.getpid():
        encoder.finish(failed=isinstance(getattr(sys, "last_value", None), Exception))


class _Encoder:
    def __init__(self, path: Path, quality: float, sound: Path | None) -> None:
        self._path, self._last_tick, self._broken = path, -1, False
        self._rate_factor, self._sound_source = 51 - 0.4 * quality, sound
        self._stream: Any = None

    def write(self, pixels: np.ndarray, timestamp: float | None) -> None:
        import av

        height, width = pixels.shape[:2]
        pixels = cv2.copyMakeBorder(pixels, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)  # 4:2:0 needs even sides
        planes: Any = cv2.cvtColor(pixels, cv2.COLOR_BGR2YUV_I420)
        picture = av.VideoFrame.from_ndarray(planes, "yuv420p")
        with named_errors(self._path):
            if self._stream is None:
                self._open(images.size_of(pixels), timestamp or 0.0)
            step = round(NOMINAL_INTERVAL / TICK) if self._last_tick >= 0 else 1
            tick = 0 if timestamp is None else round((timestamp - self._start) / TICK)
            self._last_tick = tick if tick > self._last_tick else self._last_tick + step
            picture.pts, picture.time_base = self._last_tick, TICK
            self._encode(picture)

    def finish(self, failed: bool) -> None:
        import av

        if self._stream is None:
            return
        if self._broken:  # the write that failed has said why
            with contextlib.suppress(av.FFmpegError):
                self._stream.container.close()
            self._draft.discard()
            return
        with named_errors(self._path):
            try:
                with self._stream.container:
                    self._encode(None)
                written = self._draft.commit(not failed and (self._reading is None or self._reading.is_set()))
            except BaseException:
                self._draft.discard()
                raise
        if written != self._draft.final:
            warnings.warn(
                f"{self._path} is kept as it was; the frames so far are in {written}", InputWarning, stacklevel=3
            )

    def _open(self, size: images.Size, start: float) -> None:
        import av

        self._start, self._reading = start, reading_of(self._path)
        self._draft = Draft(self._path, live=True)
        kind = CONTAINERS[self._path.suffix.lower()]
        container = av.open(str(self._draft.path), "w", kind, {"movflags": "faststart"})
        self._stream = container.add_stream(
            "libx264", round(1 / NOMINAL_INTERVAL), {"preset": "superfast", "crf": f"{self._rate_factor:.1f}"}
        )
        codec = self._stream.codec_context
        codec.width, codec.height, codec.pix_fmt, codec.colorspace = *size, "yuv420p", _BT601
        self._stream.time_base = codec.time_base = TICK
        self._sound = self._sound_source and Soundtrack(self._sound_source, container, start)

    def _encode(self, picture: Any) -> None:
        import av

        try:
            self._stream.container.mux(self._stream.encode(picture))
            if self._sound:
                (self._sound.advance if picture else self._sound.finish)(self._last_tick * TICK + NOMINAL_INTERVAL)
        except av.FFmpegError as error:
            self._broken = True
            raise ArFeaturesError(f"the video cannot be written: {str(error.strerror).lower()}") from error
