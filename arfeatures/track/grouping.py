"""Learns where the parts of a group lie, from frames that show them together."""

import collections
import itertools
import os
from collections.abc import Iterable, Mapping

import cv2
import numpy as np

from arfeatures.catalogue.compile import compile_targets
from arfeatures.catalogue.shapes import Group, Shape, Source, check_length
from arfeatures.detect.backend import BackendName
from arfeatures.errors import ArFeaturesError
from arfeatures.geometry.camera import Camera
from arfeatures.geometry.pose import IDENTITY, Pose
from arfeatures.io.frames import each_image
from arfeatures.io.pictures import ImageLike
from arfeatures.track.tracker import Tracker

type Sightings = list[tuple[Pose, float]]  # one part's pose in another's frame, and its variance


def learn_group(
    parts: Mapping[str, Source],
    frames: Iterable[ImageLike] | str | os.PathLike,
    widths: Mapping[str, float] | None = None,
    camera: Camera | None = None,
    backend: BackendName = "auto",
) -> Group:
    """A `Group` in the frame of its first part, with poses that are learnt from views of the parts together.

    Parameters
    ----------
    parts, widths
        As for `Group`.
    frames
        A video, a folder or any images. Each part must be seen beside another that leads to the first.
    camera
        The poses are only as good as this and the widths.
    backend
        As for `Detector`.
    """
    widths = {
        name: check_length(f"the width of {name!r}", (widths or {}).get(name))
        for name, part in parts.items()
        if not isinstance(part, Shape)
    }
    pairs: dict[tuple[str, str], Sightings] = collections.defaultdict(list)
    with Tracker(compile_targets(parts, widths, backend), camera, backend) as tracker:
        for frame in each_image(frames):
            for base, part in itertools.permutations(tracker.process(frame), 2):
                variance = np.trace(base.pose.inverse().covariance[:3, :3] + part.pose.covariance[:3, :3])
                pairs[base.name, part.name].append((base.pose.inverse() @ part.pose, variance))
    poses = {next(iter(parts)): IDENTITY}
    while len(poses) < len(parts):  # a spanning tree of the best known links
        links = [pair for pair in pairs if pair[0] in poses and pair[1] not in poses]
        if not links:
            lonely = next(name for name in parts if name not in poses)
            raise ArFeaturesError(f"no frame shows {lonely!r} together with {' or '.join(map(repr, poses))}")
        base_name, name = max(links, key=lambda pair: sum(1 / variance for _, variance in pairs[pair]))
        poses[name] = poses[base_name] @ _typical(pairs[base_name, name])
    return Group(parts, poses, widths)


def _typical(sightings: Sightings) -> Pose:
    """The median of the better half, which a few flipped poses do not move."""
    better = sorted(sightings, key=lambda pair: pair[1])[: len(sightings) // 2 + 1]
    _, left, right = cv2.SVDecomp(np.median([pose.rotation for pose, _ in better], axis=0))
    return Pose(left @ right, np.median([pose.translation for pose, _ in better], axis=0))
