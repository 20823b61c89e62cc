"""A colour frame's grey, exactly as OpenCV gives it, in half its time on a few cores."""

import cv2
import numpy as np

from arfeatures import images
from arfeatures.native import in_bands, inlined, jit
from arfeatures.simd import LANES, Vector, load_mixed, prefetch, store

MIN_BAND_PIXELS = 400_000  # fewer are not worth a thread
FEW_THREADS = 4  # of OpenCV, which wakes its own more cheaply, and so is the faster with more
AHEAD = 2048  # bytes that are asked for before they are read


def grey_of(frame: np.ndarray, box: images.PixelBox | None = None) -> np.ndarray:
    left, top, right, bottom = box or (0, 0, *images.size_of(frame))
    part = frame[top:bottom, left:right]
    if cv2.getNumThreads() > FEW_THREADS or frame.shape[2:] != (3,) or not frame.flags.carray or part.shape[1] < LANES:
        return images.to_grey(part)
    grey = np.empty(part.shape[:2], np.uint8)
    in_bands(_convert, len(grey), MIN_BAND_PIXELS // grey.shape[1], frame, left, top, grey)
    return grey


@inlined
def load_luma(line: np.ndarray, start: int) -> Vector:
    """Of BGR pixels."""
    return load_mixed(line, start, 3735, 19235, 9798)


@jit
def _convert(first: int, end: int, frame: np.ndarray, left: int, top: int, grey: np.ndarray) -> None:
    for row in range(first, end):
        line, own, last = frame[top + row], grey[row], grey.shape[1] - LANES
        for x in range(0, last + LANES, LANES):
            prefetch(line, 3 * (left + x) + AHEAD)
            store(own, min(x, last), load_luma(line, 3 * (left + min(x, last))))
