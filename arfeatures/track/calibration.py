"""Calibrates a camera from views of any target, whose patches take the place of a chessboard's corners."""

import itertools
import math
import os
from collections.abc import Iterable

import numpy as np

from arfeatures import images
from arfeatures.catalogue.target import Target
from arfeatures.catalogue.target_set import TargetSet
from arfeatures.detect.backend import BackendName
from arfeatures.errors import ArFeaturesError
from arfeatures.geometry.camera import CalibrationReport, Camera
from arfeatures.images import Color
from arfeatures.io.frames import each_image
from arfeatures.io.pictures import ImageLike
from arfeatures.register.template import Template
from arfeatures.track.bundle import View, adjust, remeasured
from arfeatures.track.calibrator import VIEW_STEP
from arfeatures.track.track import Track
from arfeatures.track.tracker import Tracker

MIN_VIEWS, MAX_VIEWS = 3, 60
PASSES = 3  # of measuring the patches and adjusting the camera
GOOD_TILT = math.radians(20)
GOOD_FOCAL_ERROR = 0.005  # relative
REGIONS = [f"{row} {column}".strip() or "middle" for row in ("top", "", "bottom") for column in ("left", "", "right")]


def calibrate(
    targets: TargetSet | Target,
    frames: Iterable[ImageLike] | str | os.PathLike,
    *,
    fisheye: bool = False,
    backend: BackendName = "auto",
    color: Color = "bgr",
) -> Camera:
    """Fit the focal lengths, the principal point and the distortion.

    Parameters
    ----------
    targets
        What the frames show. Prints must lie flat.
    frames
        A video, a folder, or any images of one size. Move slowly, tilt the target, and visit every corner.
    fisheye
        Whether to fit the lens of `cv2.fisheye`, in place of the usual one.
    backend, color
        As for `Detector`.

    Returns
    -------
    A `Camera`, whose `report` gives the error, and says which views are lacking.
    """
    with Tracker(targets, backend=backend) as tracker:
        views, first = _distinct_views(tracker, map(images.to_grey, each_image(frames, color))), tracker.camera
    _check_enough(views)
    assert first
    camera = Camera(
        first.matrix, first.size, () if fisheye or first.distortion is None else first.distortion, fisheye=fisheye
    )
    for _ in range(PASSES):
        views = [view for each in views if (view := remeasured(each))]
        _check_enough(views)
        camera, views, error = adjust(camera, views)
    return camera.replace(report=CalibrationReport(error, len(views), _advice(camera, views)))


def _distinct_views(tracker: Tracker, frames: Iterable[np.ndarray]) -> list[View]:
    """The most confident of each direction and place. Those are binned more coarsely whenever there are too many."""
    kept: dict[tuple, tuple[Track, np.ndarray]] = {}
    step, size = VIEW_STEP / 4, None
    for frame in frames:
        if (size := size or images.size_of(frame)) != images.size_of(frame):
            raise ArFeaturesError(
                "the frames to calibrate from must all have one size, not {}x{} and {}x{}".format(
                    *size, *images.size_of(frame)
                )
            )
        pairs = [(track, frame.copy()) for track in tracker.process(frame)]
        while pairs:
            for track, grey in pairs:
                direction = track.pose.translation / np.linalg.norm(track.pose.translation)
                key = (
                    track.target,
                    *np.rint(np.append(direction @ track.pose.rotation[:, :2], direction[:2]) / step).tolist(),
                )
                if key not in kept or track.confidence > kept[key][0].confidence:
                    kept[key] = track, grey
            pairs = []
            if len(kept) > MAX_VIEWS:
                pairs, kept, step = list(kept.values()), {}, 1.15 * step
                pairs.sort(key=lambda pair: -pair[0].confidence)
                del pairs[MAX_VIEWS:]
    templates = {target: Template(target) for target in {track.target for track, _ in kept.values()}}
    return [View(grey, templates[track.target], track.model) for track, grey in kept.values()]


def _check_enough(views: list[View]) -> None:
    if len(views) < MIN_VIEWS:
        raise ArFeaturesError(
            f"calibrating needs at least {MIN_VIEWS} different views of a target, and the frames have {len(views)}"
        )


def _advice(camera: Camera, views: list[View]) -> tuple[str, ...]:
    points = np.concatenate([view.patches.points for view in views if view.patches])
    edges = [np.array([0, 0.2, 0.8, 1]) * side for side in camera.size[::-1]]
    counts, advice = np.histogram2d(points["y"], points["x"], edges)[0], []
    if unseen := list(itertools.compress(REGIONS, counts.ravel() < 5)):
        advice.append(f"Show the target at the frame's {', '.join(unseen)}: the distortion there is a guess.")
    tilts = sorted(math.acos(min(abs(view.model.placement[2, 2]), 1)) for view in views)
    if tilts[-MIN_VIEWS] < GOOD_TILT or camera.focal_error > GOOD_FOCAL_ERROR:
        advice.append(
            "Tilt the target by 30 degrees or more, in several directions: "
            f"the focal length is good only to {camera.focal_error:.1%}."
        )
    return tuple(advice)
