"""The tracker."""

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
from arfeatures.geometry.camera import Camera
from arfeatures.images import Color
from arfeatures.io import pictures
from arfeatures.io.video import NOMINAL_INTERVAL
from arfeatures.register.frame import FramePyramid
from arfeatures.register.refit import recalibrated
from arfeatures.track.calibrator import Calibrator
from arfeatures.track.explanation import Explanation, explain
from arfeatures.track.filter import Filter
from arfeatures.track.mailbox import Mailbox
from arfeatures.track.recognizer import Recognizer
from arfeatures.track.search import THOROUGH, Search, found_in
from arfeatures.track.session import Session
from arfeatures.track.texture_frame import TextureFrame
from arfeatures.track.track import Track, Tracks, make_track
from arfeatures.verify.rivalry import outdone

MIN_INTERVAL = 1e-3  # seconds

type Callback = Callable[[Track], object]


class Tracker(Closing):
    """Finds targets in stills, and follows them through video.

    Parameters
    ----------
    targets
        From `compile_targets` or `load_targets`.
    camera
        Without one, the focal length and the lens are learnt.
    backend, ctx, color, bottom_up
        As for `Detector`.
    mirrored
        Whether frames are a front camera's. Pixels stay those of the frame as given.
    on_found, on_lost
        Called with a track's first report, and with its last. They stay paired even if one raises.
    """

    def __init__(
        self,
        targets: TargetSet | Target,
        camera: Camera | None = None,
        backend: BackendName = "auto",
        ctx: moderngl.Context | None = None,
        *,
        color: Color = "bgr",
        bottom_up: bool = False,
        mirrored: bool = False,
        on_found: Callback | None = None,
        on_lost: Callback | None = None,
    ) -> None:
        if camera is not None and not isinstance(camera, Camera):
            raise ArFeaturesError(f"camera must be a Camera, not {type(camera).__name__}")
        self.on_found, self.on_lost = on_found, on_lost
        self._recognizer = Recognizer(_as_set(targets))
        self._given, self.mirrored = camera, bool(mirrored)
        self._detector = Detector(backend, THOROUGH.features, ctx=ctx, color=color, bottom_up=bottom_up)
        self.backend = self._detector.backend
        self._search, self._mailbox = Search(self._detector), Mailbox[Tracks]()
        self._lock, self._identities = threading.RLock(), itertools.count(1)
        self._editing = threading.RLock()  # apart from the other, so that frames do not wait for a new index
        self._reported: dict[int, Track] = {}
        self._announcing: int | None = None  # the thread that is in a callback
        self._start_over()
        self._close_with(self._search.close)

    @property
    def targets(self) -> TargetSet:
        """Assign another set to change them all at once. Tracks of the targets that both hold carry on."""
        return self._recognizer.targets

    @targets.setter
    def targets(self, targets: TargetSet) -> None:
        with self._editing:
            self._recognizer = Recognizer(_as_set(targets), self._recognizer)
            self._session.search_soon()

    @property
    def camera(self) -> Camera | None:
        """The camera given, with whatever has been learnt of it. None if there is none and no frame has come."""
        return self._given if self._given and not self._calibrator.has_learnt else self._calibrator.camera

    def locate(self, image: FrameLike) -> Tracks:
        """The tracks in one still `image`, best first. It neither uses nor changes what `process` follows."""
        frame, calibrator = self._still(image)
        found = found_in(self._search.in_still(self._recognizer, frame, calibrator.camera_for(frame.size)))
        losers = outdone(found, frame)
        found = sorted(
            (each for index, each in enumerate(found) if index not in losers), key=lambda each: -each.confidence
        )
        camera = calibrator.learn([each.estimate for each in found])
        return Tracks(
            make_track(
                rank + 1, each, camera, Filter().update(recalibrated(each.estimate, camera.lens), NOMINAL_INTERVAL)
            )
            for rank, each in enumerate(found)
        )

    def explain(self, image: FrameLike, name: str | None = None) -> Explanation:
        """Why `locate` takes or refuses each candidate in an `image`, or only those of the target of this `name`."""
        frame, calibrator = self._still(image)
        return explain(self._search, self._recognizer, frame, calibrator.camera_for(frame.size), name)

    def process(self, frame: FrameLike, timestamp: float | None = None) -> Tracks:
        """The tracks in a video's next frame, best first. The same frames and timestamps give the same results.

        Parameters
        ----------
        frame
            Any image, or a texture of `ctx`.
        timestamp
            In seconds. One that is missing, repeats or goes back counts as 1/30 s.
        """
        return self._process(self._read(frame), timestamp)

    def submit(self, frame: FrameLike, timestamp: float | None = None) -> Future[Tracks]:
        """`process` on another thread. In asyncio, use `asyncio.wrap_future`.

        Parameters
        ----------
        frame
            If it is still waiting when the next comes, it is dropped, and its future gets the newer frame's tracks.
        timestamp
            In seconds. Without one, the clock is read.
        """
        self._check_open()
        timestamp = time.monotonic() if timestamp is None else timestamp
        try:
            pixels = self._read(frame).detached(self._recognizer.needs_colour)
        except ArFeaturesError as error:
            failed: Future[Tracks] = Future()
            failed.set_exception(error)
            return failed
        return self._mailbox.post(lambda: self._process(pixels, timestamp))

    def add(self, targets: TargetSet | Target) -> None:
        """Also look for these `targets`. Tracks carry on."""
        with self._editing:
            self.targets |= _as_set(targets)

    def remove(self, name: str) -> None:
        """Stop looking for the target of this `name`. Its tracks are lost on the next frame; the others carry on."""
        with self._editing:
            self.targets = self.targets.without(name)

    def reset(self) -> None:
        """Forget the video so far, to start another. Current tracks are lost."""
        with self._lock:
            self._start_over()
            self._announce([])

    def close(self) -> None:
        # The frame that waits cannot run before a callback returns, so a callback must not wait for it.
        """Finish the frames that were submitted, and free the threads and the GPU."""
        self._mailbox.close(wait=self._announcing != threading.get_ident())
        with self._lock:
            super().close()

    def _start_over(self) -> None:
        self._session = Session(self._search, self._identities)
        self._calibrator = Calibrator(self._given, self.mirrored)
        self._timestamp: float | None = None
        self._clock = 0.0  # seconds; unlike timestamps, it always advances

    def _still(self, image: FrameLike) -> tuple[FramePyramid, Calibrator]:
        image = image if isinstance(image, moderngl.Texture) else pictures.portable(image)  # a stream is read only once
        frame = self._read(image)
        focal = None if self._given else pictures.focal_length(image)
        return frame, Calibrator(
            self._given, self.mirrored, focal and focal * math.hypot(*frame.size) / max(frame.size)
        )

    def _read(self, frame: FrameLike) -> FramePyramid:
        self._check_open()
        read = self._detector.read(frame)
        if isinstance(read, np.ndarray):
            return FramePyramid(read)
        return FramePyramid(TextureFrame(read, self._detector, self._recognizer.needs_colour))

    def _process(self, frame: FramePyramid, timestamp: float | None) -> Tracks:
        if timestamp is not None and not (isinstance(timestamp, (float, numbers.Real)) and math.isfinite(timestamp)):
            raise ArFeaturesError(f"a timestamp is a finite number of seconds, not {timestamp!r}")
        with self._lock:
            self._check_open()
            if self._calibrator.is_turned(frame.size):
                self._calibrator.turn(
                    self._session.turn(frame, self._calibrator.turned_cameras(frame.size), self._clock)
                )
            camera = self._calibrator.camera_for(frame.size)
            elapsed = 0.0 if timestamp is None or self._timestamp is None else float(timestamp - self._timestamp)
            elapsed = max(elapsed, MIN_INTERVAL) if elapsed > 0 else NOMINAL_INTERVAL
            self._timestamp, self._clock = timestamp, self._clock + elapsed
            followers = self._session.step(self._recognizer, frame, camera, self._clock)
            camera, tracks = self._calibrator.learn([each.candidate.estimate for each in followers[:1]]), Tracks()
            for each in followers:
                each.look_through(camera.lens)
                tracks.append(
                    make_track(each.id, each.candidate, camera, each.filter.update(each.candidate.estimate, elapsed))
                )
            self._announce(tracks)
            return tracks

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
