"""The systems compared. Each is made for one case, and then answers frame by frame."""

import functools
import time
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

import arfeatures as ar
from arfeatures import images
from benchmarks import mindar_browser
from benchmarks.scenes import WIDTH, Case

MIN_INLIERS = 10
RATIO = 0.8
FLOW_POINTS = 150
BRUTE_FORCE_LIMIT = 5000  # descriptors


class Answer(NamedTuple):
    homography: np.ndarray | None
    pose: ar.Pose | None = None
    ms: float = np.nan


def sift(count: int = 0) -> cv2.Feature2D:
    return cv2.SIFT_create(count, enable_precise_upscale=True)


class Recipe:
    """OpenCV's usual one: features, a ratio test and MAGSAC; with `flow`, Lucas-Kanade while enough points last."""

    def __init__(self, target: np.ndarray, features: cv2.Feature2D, flow: bool = False) -> None:
        self._features, self._flow, self._last = features, flow, None
        self._points, descriptors = self._describe(images.to_grey(target))
        many = len(self._points) > BRUTE_FORCE_LIMIT
        self._matcher = (
            cv2.FlannBasedMatcher({"algorithm": 1, "trees": 4}, {}) if many else cv2.BFMatcher(features.defaultNorm())
        )
        if len(self._points):
            self._matcher.add([descriptors])
            self._matcher.train()

    def __call__(self, frame: np.ndarray) -> Answer:
        grey, homography = images.to_grey(frame), None
        if self._flow and self._last:
            before, source, seen = self._last
            seen, followed, _ = cv2.calcOpticalFlowPyrLK(before, grey, seen, None)
            homography = self._fit(grey, source[followed.ravel() > 0], seen[followed.ravel() > 0])
        if homography is None:
            points, descriptors = self._describe(grey)
            pairs = self._matcher.knnMatch(descriptors, k=2) if min(len(points), len(self._points)) > 1 else []
            best = {
                a.trainIdx: a.queryIdx
                for a, b in sorted(pairs, key=lambda p: -p[0].distance)
                if a.distance < RATIO * b.distance
            }
            homography = self._fit(grey, self._points[list(best)], points[list(best.values())])
        return Answer(homography)

    def _describe(self, grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        keypoints, descriptors = self._features.detectAndCompute(grey, None)
        if keypoints and descriptors.dtype == np.float32:
            descriptors = np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True).clip(1))  # RootSIFT
        return np.array([keypoint.pt for keypoint in keypoints], np.float32), descriptors

    def _fit(self, grey: np.ndarray, source: np.ndarray, seen: np.ndarray) -> np.ndarray | None:
        homography, inliers = (
            cv2.findHomography(source, seen, cv2.USAC_MAGSAC, 3) if len(seen) >= MIN_INLIERS else (None, None)
        )
        kept = [] if homography is None else np.flatnonzero(inliers)[:FLOW_POINTS]
        self._last = (grey, source[kept], seen[kept]) if len(kept) >= MIN_INLIERS else None
        return homography if self._last else None


def _timed(step: Callable[[np.ndarray], Answer], case: Case) -> list[Answer]:
    answers = []
    for frame in case.frames:
        start = time.perf_counter()
        answers.append(step(frame)._replace(ms=1e3 * (time.perf_counter() - start)))
    return answers


def _ours(case: Case, backend: str) -> list[Answer]:
    with ar.Tracker(ar.compile_targets({"target": case.target}, WIDTH, backend), case.camera, backend) as tracker:
        tracker.locate(np.zeros_like(case.frames[0]))  # allocates, and compiles shaders
        find = tracker.process if len(case.frames) > 1 else tracker.locate
        return _timed(lambda frame: next((Answer(t.homography, t.pose) for t in find(frame)), Answer(None)), case)


def _mindar(case: Case, exported: bool) -> list[Answer]:
    targets = ar.compile_targets({"target": case.target}) if exported else case.target
    return [
        Answer(held and held[1]) for held in mindar_browser.run(targets, case.frames, len(case.frames) > 1)["frames"]
    ]


SYSTEMS: dict[str, Callable[[Case], list[Answer]]] = {
    "cpu": functools.partial(_ours, backend="cpu"),
    "gl": functools.partial(_ours, backend="gl"),
    "sift": lambda case: _timed(Recipe(case.target, sift()), case),
    "sift+lk": lambda case: _timed(Recipe(case.target, sift(), flow=True), case),
    "asift": lambda case: _timed(Recipe(case.target, cv2.AffineFeature_create(sift(), 3)), case),
    "orb": lambda case: _timed(Recipe(case.target, cv2.ORB_create(2000)), case),
    "mindar": functools.partial(_mindar, exported=False),
    "mindar+ours": functools.partial(_mindar, exported=True),
}
