"""Whole-frame searches, at once or behind the caller's back."""

import functools
import math
import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2

from arfeatures.detect.detector import Detector
from arfeatures.detect.layout import MAX_SIDE
from arfeatures.geometry.camera import Camera
from arfeatures.native import sparing
from arfeatures.register.frame import FramePyramid
from arfeatures.track.recognizer import Attempt, Keypoints, Recognizer
from arfeatures.track.texture_frame import TextureFrame
from arfeatures.verify.verdict import UNRECOGNISED, Candidate
from arfeatures.workers import Job, Workers


class Depth(NamedTuple):
    features: int
    patience: int  # hypotheses that fail, before the weak ones are left untried
    expected: int = 1  # targets; once they are found, little patience is left


GLANCE, THOROUGH = Depth(1200, 4), Depth(3600, 14)  # a tiny target's few features are among the faint ones
STILL_PATIENCE = 10
ROOM = 600_000  # pixels of a still for each target that it may show
MAX_PIXELS = 2_500_000  # a larger frame is halved for detection, though not for registration


class Search:
    def __init__(self, detector: Detector) -> None:
        self._detector, self._home = detector, threading.current_thread()
        # A host's context is current in the host's thread alone, so `Tracker.submit` needs a detector of its own.
        self._detached = functools.cache(lambda: Detector("auto", THOROUGH.features))
        self._thread = Workers("arfeatures-search")

    def attempts(
        self,
        recognizer: Recognizer,
        frame: FramePyramid,
        camera: Camera,
        known: Sequence[Candidate] = (),
        depth: Depth = GLANCE,
        keypoints: Keypoints | None = None,
    ) -> Iterable[Attempt]:
        if not recognizer.targets:
            return ()
        keypoints = keypoints or self._keypoints(frame, camera, depth.features)
        return recognizer.attempts(keypoints, frame, camera, known, depth.patience, depth.expected)

    def in_still(self, recognizer: Recognizer, frame: FramePyramid, camera: Camera) -> list[Attempt]:
        """There is no next frame, so if nothing is made out it looks again, thoroughly."""
        rooms = max(
            min(math.prod(frame.size) // ROOM, len(recognizer.targets), THOROUGH.features // GLANCE.features), 1
        )
        features = rooms * GLANCE.features if len(recognizer.targets) > 1 else GLANCE.features // 2
        depth = Depth(features, rooms * STILL_PATIENCE, min(rooms**2, len(recognizer.targets)))
        attempts = list(self.attempts(recognizer, frame, camera, (), depth))
        if depth.features < THOROUGH.features and all(
            each.candidate.verdict.reason in UNRECOGNISED for each in attempts
        ):
            attempts += self.attempts(recognizer, frame, camera, (), THOROUGH)
        return attempts

    def in_background(
        self, recognizer: Recognizer, frame: FramePyramid, camera: Camera, known: Sequence[Candidate], urgent: bool
    ) -> Job[list[Candidate]]:
        copy, hosted = frame.detached(recognizer.needs_colour), self._detector.ctx is not None
        keypoints = self._keypoints(frame, camera, GLANCE.features) if hosted else None  # its context is current here

        def search() -> list[Candidate]:
            with sparing(not urgent):
                return found_in(self.attempts(recognizer, copy, camera, known, GLANCE, keypoints))

        return self._thread.submit(search)

    def close(self) -> None:
        self._thread.close()
        self._detector.close()
        if self._detached.cache_info().currsize:
            self._detached().close()

    def _keypoints(self, frame: FramePyramid, camera: Camera, count: int) -> Keypoints:
        halvings = max(math.log(math.prod(frame.size) / MAX_PIXELS, 4), math.log2(max(frame.size) / MAX_SIDE), 0)
        step, mirrored = 2 ** math.ceil(halvings), camera.mirrored
        at_home = self._detector.ctx is None or threading.current_thread() is self._home
        detector = self._detector if at_home else self._detached()
        if isinstance(frame.source, TextureFrame) and at_home and not (halvings or mirrored):
            features = detector.detect(frame.source.texture, count=count)
        else:
            grey = frame.level(math.ceil(halvings)).grey
            features = detector.detect(cv2.flip(grey, 1) if mirrored else grey, count=count)
        xy, axes = features.xy.astype(float), features.axes()
        if mirrored:
            xy[:, 0], axes[:, 0] = grey.shape[1] - 1 - xy[:, 0], -axes[:, 0]
        return Keypoints(xy * step, axes * step, features.descriptors)


def found_in(attempts: Iterable[Attempt]) -> list[Candidate]:
    return [attempt.candidate for attempt in attempts if attempt.candidate.verdict.found]
