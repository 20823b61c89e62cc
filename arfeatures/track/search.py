"""Whole-frame searches, at once or behind the caller's back."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Sequence
from concurrent.futures import Future

import numpy as np

from arfeatures.detect.detector import Detector
from arfeatures.detect.layout import MAX_SIDE
from arfeatures.match.alignment import Alignment
from arfeatures.match.finder import VIDEO_PATIENCE, Finder, Sighting
from arfeatures.match.frame import FramePyramid
from arfeatures.match.plane import PINHOLE
from arfeatures.track.camera import Camera
from arfeatures.workers import Workers

FEATURES = 1200
MAX_PIXELS = 2_500_000  # a larger frame is halved for detection, though not for alignment


class Searcher:
    def __init__(self, detector: Detector) -> None:
        self._detector, self._home = detector, threading.current_thread()
        # A host's context is current in the host's thread alone, so `Tracker.submit` needs a detector of its own.
        self._detached = functools.cache(lambda: Detector("auto", FEATURES))
        self._thread = Workers("arfeatures-search")

    def search(
        self,
        finder: Finder,
        frame: FramePyramid,
        camera: Camera,
        known: Sequence[Alignment],
        patience: int = VIDEO_PATIENCE,
    ) -> list[Alignment]:
        return finder.search(self._sight(frame, camera), frame, known, patience) if finder.targets else []

    def start(
        self, finder: Finder, frame: FramePyramid, camera: Camera, known: Sequence[Alignment]
    ) -> Future[list[Alignment]]:
        """Search on another thread."""
        frame = FramePyramid(frame.level(0).copy(), frame.lens)  # the caller may reuse its buffer
        if self._detector.ctx is None:
            return self._thread.submit(self.search, finder, frame, camera, known)
        return self._thread.submit(finder.search, self._sight(frame, camera), frame, known, VIDEO_PATIENCE)

    def close(self) -> None:
        self._thread.close()
        self._detector.close()
        if self._detached.cache_info().currsize:
            self._detached().close()

    def _sight(self, frame: FramePyramid, camera: Camera) -> Sighting:
        level = max(
            0,
            math.ceil(math.log(math.prod(frame.size) / MAX_PIXELS, 4)),
            math.ceil(math.log2(max(frame.size) / MAX_SIDE)),
        )
        at_home = self._detector.ctx is None or threading.current_thread() is self._home
        features = (self._detector if at_home else self._detached()).detect(frame.level(level))
        xy, axes = features.xy.astype(float) * 2**level, features.axes() * 2**level
        if camera.lens is not PINHOLE:
            tips = [camera.undistort(xy + axes[:, :, axis]) for axis in range(2)]
            xy = camera.undistort(xy)
            axes = np.stack(tips, axis=2) - xy[:, :, None]
        return Sighting(xy, axes, features.descriptors)
