"""The tracker."""

from __future__ import annotations

import functools
import itertools
import math
import numbers
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

import moderngl
import numpy as np

from arfeatures.catalogue.target import Target
from arfeatures.catalogue.target_set import TargetSet
from arfeatures.closing import Closing
from arfeatures.detect.backend import BackendName
from arfeatures.detect.detector import Detector, FrameLike
from arfeatures.errors import ArFeaturesError
from arfeatures.images import Color, Size, size_of, to_grey
from arfeatures.io.video import NOMINAL_INTERVAL
from arfeatures.match.belief import without_overlaps
from arfeatures.match.finder import STILL_PATIENCE, Finder
from arfeatures.match.frame import FramePyramid
from arfeatures.track.camera import Camera
from arfeatures.track.focal import FocalEstimator
from arfeatures.track.mailbox import Mailbox
from arfeatures.track.search import FEATURES, Searcher
from arfeatures.track.session import Session
from arfeatures.track.steady import Steadier
from arfeatures.track.track import Track

MIN_INTERVAL = 1e-3  # seconds

Callback = Callable[[Track], object]


class Tracker(Closing):
    """Finds `targets` in stills, and follows them through video.

    Without a `camera`, the focal length is estimated. `on_found` gets a track's first report and `on_lost` its last.
    `ctx`, `color` and `bottom_up` are as for `Detector`.
    """

    def __init__(
        self,
        targets: TargetSet,
        camera: Camera | None = None,
        backend: BackendName = "auto",
        ctx: moderngl.Context | None = None,
        *,
        color: Color = "bgr",
        bottom_up: bool = False,
        on_found: Callback | None = None,
        on_lost: Callback | None = None,
    ) -> None:
        if camera is not None and not isinstance(camera, Camera):
            raise ArFeaturesError(f"camera must be a Camera, not {type(camera).__name__}")
        self.on_found, self.on_lost = on_found, on_lost
        self._finder = Finder(_as_set(targets))
        self._camera_for = functools.lru_cache(4)(camera.scaled_to) if camera else None
        self._given = camera
        self._detector = Detector(backend, FEATURES, ctx=ctx, color=color, bottom_up=bottom_up)
        self.backend = self._detector.backend
        self._searcher, self._mailbox = Searcher(self._detector), Mailbox[list[Track]]()
        self._lock, self._identities = threading.RLock(), itertools.count(1)
        self._editing = threading.Lock()  # apart from the other, so that frames do not wait for a new index
        self._reported: dict[int, Track] = {}
        self._announcing: int | None = None  # the thread that is in a callback
        self._start_over()
        self._close_with(self._searcher.close)

    @property
    def targets(self) -> TargetSet:
        return self._finder.targets

    @property
    def camera(self) -> Camera | None:
        """The camera given, or else the estimate so far, if there has been a frame."""
        return self._given or (self._focal.camera if self._focal else None)

    def locate(self, image: FrameLike) -> list[Track]:
        """The targets in one still, best first. It neither uses nor changes what `process` follows."""
        pixels = self._pixels(image)
        focal = FocalEstimator(size_of(pixels))
        camera = self._camera_for(size_of(pixels)) if self._camera_for else focal.camera
        found = self._searcher.search(self._finder, FramePyramid(pixels, camera.lens), camera, (), STILL_PATIENCE)
        found = [found[index] for index in without_overlaps(found)]
        if not self._given:
            for alignment in found:
                focal.observe(alignment)
            camera = focal.camera
        return [
            Steadier().report(rank + 1, alignment, camera, NOMINAL_INTERVAL) for rank, alignment in enumerate(found)
        ]

    def process(self, frame: FrameLike, timestamp: float | None = None) -> list[Track]:
        """The targets in a video's next frame, best first. `timestamp` is in seconds (default: 30 frames to one)."""
        return self._process(self._pixels(frame), timestamp)

    def submit(self, frame: FrameLike, timestamp: float | None = None) -> Future[list[Track]]:
        """`process` on another thread. A frame that is still waiting when the next comes is dropped, and its future
        gets the newer frame's tracks. Without a `timestamp` the clock is read. In asyncio, use `asyncio.wrap_future`.
        """
        self._check_open()
        timestamp = time.monotonic() if timestamp is None else timestamp
        try:
            pixels = self._pixels(frame)
            pixels = pixels.copy() if pixels.ndim == 2 else to_grey(pixels)  # the caller may reuse its buffer
        except ArFeaturesError as error:
            failed: Future[list[Track]] = Future()
            failed.set_exception(error)
            return failed
        return self._mailbox.post(lambda: self._process(pixels, timestamp))

    def add(self, targets: TargetSet | Target) -> None:
        """Also look for these. Tracks carry on."""
        with self._editing:
            self._finder = Finder(self.targets | _as_set(targets))
            self._session.search_soon()

    def remove(self, name: str) -> None:
        """Stop looking for a target. Its tracks are lost on the next frame, and the others carry on."""
        with self._editing:
            self._finder = Finder(self.targets.without(name))

    def reset(self) -> None:
        """Forget the video so far, to start another. Current tracks are lost."""
        with self._lock:
            self._start_over()
            self._announce([])

    def close(self) -> None:
        # The frame that waits cannot run before a callback returns, so a callback must not wait for it.
        self._mailbox.close(wait=self._announcing != threading.get_ident())
        with self._lock:
            super().close()

    def _start_over(self) -> None:
        self._session = Session(self._searcher, self._identities)
        self._focal: FocalEstimator | None = None
        self._size: Size | None = None
        self._timestamp: float | None = None
        self._clock = 0.0  # seconds; unlike timestamps, it always advances

    def _pixels(self, frame: FrameLike) -> np.ndarray:
        self._check_open()
        read = self._detector.read(frame)
        return read if isinstance(read, np.ndarray) else np.asarray(self._detector.ingest(read))

    def _process(self, pixels: np.ndarray, timestamp: float | None) -> list[Track]:
        if timestamp is not None and not (isinstance(timestamp, numbers.Real) and math.isfinite(timestamp)):
            raise ArFeaturesError(f"a timestamp is a finite number of seconds, not {timestamp!r}")
        with self._lock:
            self._check_open()
            camera = self._fit_size(size_of(pixels))
            elapsed = 0.0 if timestamp is None or self._timestamp is None else float(timestamp - self._timestamp)
            elapsed = max(elapsed, MIN_INTERVAL) if elapsed > 0 else NOMINAL_INTERVAL
            self._timestamp, self._clock = timestamp, self._clock + elapsed
            followers = self._session.step(self._finder, FramePyramid(pixels, camera.lens), camera, self._clock)
            if self._focal and followers:
                self._focal.observe(followers[0].alignment)
                camera = self._focal.camera
            tracks = [each.steadier.report(each.id, each.alignment, camera, elapsed) for each in followers]
            self._announce(tracks)
            return tracks

    def _fit_size(self, size: Size) -> Camera:
        """The camera for frames of this size, which may differ from the last one's."""
        if self._camera_for:
            camera = self._camera_for(size)
        else:
            self._focal = self._focal or FocalEstimator(size)
            if self._focal.camera.size != size:
                self._focal.resize(size)
            camera = self._focal.camera
        if self._size and self._size != size:
            self._session.rescale(self._size, size)
        self._size = size
        return camera

    def _announce(self, tracks: list[Track]) -> None:
        """Each event is noted as it is sent, so that they stay paired even if a callback raises or resets."""
        current, outer, session = {track.id: track for track in tracks}, self._announcing, self._session
        self._announcing = threading.get_ident()
        try:
            for identity in [identity for identity in self._reported if identity not in current]:
                if (last := self._reported.pop(identity, None)) and self.on_lost:
                    self.on_lost(last)
            for identity, track in current.items():
                if session is not self._session:
                    break
                is_new, self._reported[identity] = identity not in self._reported, track
                if is_new and self.on_found:
                    self.on_found(track)
        finally:
            self._announcing = outer


def _as_set(targets: TargetSet | Target) -> TargetSet:
    if isinstance(targets, Target):
        return TargetSet([targets])
    if not isinstance(targets, TargetSet):
        raise ArFeaturesError(f"targets come from compile_targets or load_targets; this is a {type(targets).__name__}")
    return targets
