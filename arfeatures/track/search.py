"""Whole-frame searches, at once or behind the caller's back."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import Future

import cv2

from arfeatures.detect.detector import Detector
from arfeatures.detect.layout import MAX_SIDE
from arfeatures.geometry.camera import Camera
from arfeatures.register.frame import FramePyramid
from arfeatures.track.recognizer import Attempt, Keypoints, Recognizer
from arfeatures.verify.verdict import Candidate
from arfeatures.workers import Workers

FEATURES = 1200
STILL_PATIENCE = 10  # hypotheses that fail, before the weak ones are left untried
VIDEO_PATIENCE = 4  # the next frame gives another chance
ROOM, MAX_ROOMS = (
    600_000,
    3,
)  # pixels of a still for each target that it may show; each gets those features and patience
MAX_FEATURES = MAX_ROOMS * FEATURES
MAX_PIXELS = 2_500_000  # a larger frame is halved for detection, though not for registration


class Search:
    def __init__(self, detector: Detector) -> None:
        self._detector, self._home = detector, threading.current_thread()
        # A host's context is current in the host's thread alone, so `Tracker.submit` needs a detector of its own.
        self._detached = functools.cache(lambda: Detector("auto", MAX_FEATURES))
        self._thread = Workers("arfeatures-search")

    def attempts(
        self,
        recognizer: Recognizer,
        frame: FramePyramid,
        camera: Camera,
        known: Sequence[Candidate] = (),
        still: bool = False,
    ) -> Iterable[Attempt]:
        if not recognizer.targets:
            return ()
        rooms = max(min(math.prod(frame.size) // ROOM, len(recognizer.targets), MAX_ROOMS), 1) if still else 1
        keypoints = self._keypoints(frame, camera, rooms * FEATURES)
        return recognizer.attempts(
            keypoints, frame, camera, known, rooms * STILL_PATIENCE if still else VIDEO_PATIENCE, rooms
        )

    def in_background(
        self, recognizer: Recognizer, frame: FramePyramid, camera: Camera, known: Sequence[Candidate]
    ) -> Future[list[Candidate]]:
        frame = FramePyramid(
            frame.pixels.copy() if recognizer.needs_colour else frame.level(0).grey.copy()
        )  # the caller may reuse its buffer
        if self._detector.ctx is None:
            return self._thread.submit(lambda: found_in(self.attempts(recognizer, frame, camera, known)))
        return self._thread.submit(found_in, self.attempts(recognizer, frame, camera, known))

    def close(self) -> None:
        self._thread.close()
        self._detector.close()
        if self._detached.cache_info().currsize:
            self._detached().close()

    def _keypoints(self, frame: FramePyramid, camera: Camera, count: int) -> Keypoints:
        halvings = max(math.log(math.prod(frame.size) / MAX_PIXELS, 4), math.log2(max(frame.size) / MAX_SIDE), 0)
        grey, _, _, step = frame.level(math.ceil(halvings))
        at_home, mirrored = self._detector.ctx is None or threading.current_thread() is self._home, camera.mirrored
        features = (self._detector if at_home else self._detached()).detect(
            cv2.flip(grey, 1) if mirrored else grey, count=count
        )
        xy, axes = features.xy.astype(float), features.axes()
        if mirrored:
            xy[:, 0], axes[:, 0] = grey.shape[1] - 1 - xy[:, 0], -axes[:, 0]
        return Keypoints(xy * step, axes * step, features.descriptors)


def found_in(attempts: Iterable[Attempt]) -> list[Candidate]:
    return [attempt.candidate for attempt in attempts if attempt.candidate.verdict.found]
