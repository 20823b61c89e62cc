"""Tracks a recording forwards, and backwards from each first sighting."""

import dataclasses
from collections import deque
from collections.abc import Iterable, Reversible

import cv2
import numpy as np

from arfeatures.geometry import overlap
from arfeatures.io import pictures
from arfeatures.track.track import Track, Tracks
from arfeatures.track.tracker import Tracker

REACH = 900  # frames that are kept to go back through
JPEG_QUALITY = 95
SAME_COPY = 0.5  # intersection over union
ATTEMPTS = 3  # at the first sighting itself, since the search goes deeper when it finds nothing


def track_both_ways(tracker: Tracker, frames: Iterable[tuple[np.ndarray, float]]) -> list[Tracks]:
    """Track a whole recording, including the frames in which a target can be followed but not yet be found.

    Parameters
    ----------
    tracker
        It processes the frames in order. Its callbacks hear only of that pass.
    frames
        Pairs of a BGR frame and its time in seconds, as from `read_timed_frames`.

    Returns
    -------
    Each frame's tracks. One that is followed back, for up to 900 frames, keeps the id of its first sighting.
    """
    results: list[Tracks] = []
    recent: deque[tuple[np.ndarray, float, Tracks]] = deque(maxlen=REACH)
    for frame, time in frames:
        frame, known = pictures.load(frame), {track.id for track in results[-1]} if results else set()
        results.append(tracker.process(frame, time))
        for track in results[-1]:
            if recent and track.id not in known:
                _follow_back(tracker, track, frame, time, recent)
        recent.append((cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1], time, results[-1]))
    return results


def _follow_back(
    forward: Tracker,
    first: Track,
    frame: np.ndarray,
    time: float,
    earlier: Reversible[tuple[np.ndarray, float, Tracks]],
) -> None:
    with Tracker(forward.targets, forward.camera, forward.backend, mirrored=forward.mirrored) as backward:  # type: ignore[arg-type]
        sightings = (track for _ in range(ATTEMPTS) for track in backward.process(frame, -time))
        if (identity := next((track.id for track in sightings if _same_copy(track, first)), None)) is None:
            return
        for encoded, when, tracks in reversed(earlier):
            found = backward.process(np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR)), -when)
            own = next((track for track in found if track.id == identity), None)
            if own is None or any(_same_copy(own, other) for other in tracks):
                return
            tracks.append(dataclasses.replace(own, id=first.id))


def _same_copy(one: Track, other: Track) -> bool:
    return one.target is other.target and overlap(one.corners, other.corners) > SAME_COPY
