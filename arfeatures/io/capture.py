"""Frames from a live camera."""

from __future__ import annotations

import threading
import time

import cv2
import numpy as np

from arfeatures.errors import ArFeaturesError
from arfeatures.io.video import TimedFrames


def newest_frames(index: int) -> TimedFrames:
    capture = cv2.VideoCapture(index)
    if not capture.isOpened():
        raise ArFeaturesError(f"camera {index} cannot be opened: it is absent, in use or not permitted")
    newest: list[tuple[np.ndarray, float] | None] = []
    arrived, stop = threading.Condition(), threading.Event()

    def grab() -> None:
        working = True
        while working and not stop.is_set():
            working, frame = capture.read()
            with arrived:
                newest[:] = [(frame, time.monotonic()) if working else None]
                arrived.notify()

    thread = threading.Thread(target=grab, daemon=True)
    thread.start()
    try:
        while True:
            with arrived:
                arrived.wait_for(lambda: newest)
                timed = newest.pop()
            if timed is None:
                raise ArFeaturesError(f"camera {index} stopped giving frames")
            yield timed
    finally:
        stop.set()
        thread.join()
        capture.release()
