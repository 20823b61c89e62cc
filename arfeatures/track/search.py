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
from arfeatures.track.recognizer import VIDEO_PATIENCE, Attempt, Keypoints, Recognizer
from arfeatures.verify.verdict import Candidate
from arfeatures.workers import Workers

FEATURES = 1200
MAX_PIXELS = 2_500_000  # a larger frame is halved for detection, though not for registration


class Search:
    def __init__(self, detector: Detector) -> None:
        self._detector, self._home = detector, threading.current_thread()
        # A host's context is current in the host's thread alone, so `Tracker.submit` needs a detector of its own.
        self._detached = functools.cache(lambda: Detector("auto", FEATURES))
        self._thread = Workers("arfeatures-search")

    def attempts(
        self,
        recognizer: Recognizer,
        frame: FramePyramid,
        camera: Camera,
        known: Sequence[Candidate] = (),
        patience: int = VIDEO_PATIENCE,
    ) -> Iterable[Attempt]:
        return (
            recognizer.attempts(self._keypoints(frame, camera), frame, camera, known, patience)
            if recognizer.targets
            else ()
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

    def _keypoints(self, frame: FramePyramid, camera: Camera) -> Keypoints:
        halvings = max(math.log(math.prod(frame.size) / MAX_PIXELS, 4), math.log2(max(frame.size) / MAX_SIDE), 0)
        grey, _, _, step = frame.level(math.ceil(halvings))
        at_home, mirrored = self._detector.ctx is None or threading.current_thread() is self._home, camera.mirrored
        features = (self._detector if at_home else self._detached()).detect(cv2.flip(grey, 1) if mirrored else grey)
        xy, axes = features.xy.astype(float), features.axes()
        if mirrored:
            xy[:, 0], axes[:, 0] = grey.shape[1] - 1 - xy[:, 0], -axes[:, 0]
        return Keypoints(xy * step, axes * step, features.descriptors)


def found_in(attempts: Iterable[Attempt]) -> list[Candidate]:
    return [attempt.candidate for attempt in attempts if attempt.candidate.verdict.found]
