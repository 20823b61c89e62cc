"""Recall against time, for the descriptors that our detector could have."""

from collections.abc import Callable

import click
import cv2
import numpy as np

import arfeatures as ar
from arfeatures import geometry, images
from arfeatures.detect.describe import describe
from benchmarks import scenes
from benchmarks.report import milliseconds, table

TOLERANCE = 3.0  # pixels


def _root_sift(found: ar.Inspection) -> np.ndarray:
    keypoints = found.features.keypoints()
    for keypoint in keypoints:  # tell OpenCV which of its levels to sample
        octave, layer = divmod(max(0, round(3 * np.log2(keypoint.size / 3.2))), 3)
        keypoint.octave = octave | layer << 8
    raw = cv2.SIFT_create().compute(found.features.image, keypoints)[1]
    return np.sqrt(raw / raw.sum(axis=1, keepdims=True).clip(1))


def _rings(found: ar.Inspection) -> np.ndarray:
    spokes = found.patches.shape[2]
    turned = (np.arange(spokes) + np.rint(found.features.angle * spokes / 360).astype(int)[:, None, None]) % spokes
    values = np.take_along_axis(found.patches, turned, 2).reshape(len(turned), -1).astype(np.float32)
    values -= values.mean(axis=1, keepdims=True)
    return values / np.linalg.norm(values, axis=1, keepdims=True) * np.sign(found.neighbourhoods[:, 1, 1, 1:2])


def _network(found: ar.Inspection) -> np.ndarray:
    return describe(found.patches.reshape(len(found.patches), -1))[1] * np.sign(found.neighbourhoods[:, 1, 1, 1:2])


DESCRIPTORS: dict[str, Callable[[ar.Inspection], np.ndarray]] = {
    "network, 32": _network,
    "RootSIFT, 128": _root_sift,
    "plain rings, 144": _rings,
}


@click.command()
def descriptors() -> None:
    """Of the frame features that lie on a target feature, the share whose nearest descriptor is there."""
    detector, kinds = ar.Detector("cpu"), [kind for kind in scenes.STILLS if kind != "absent"]
    right, times = {name: {kind: [] for kind in kinds} for name in DESCRIPTORS}, {name: [] for name in DESCRIPTORS}
    for kind in kinds:
        for case in scenes.cases(kind, False, 12):
            small = images.resize(
                case.target, images.scaled_size(images.size_of(case.target), 400 / max(case.target.shape))
            )
            target, frame = detector.inspect(small), detector.inspect(case.frames[0])
            to_frame = scenes.truth(small, case.poses[0])
            near = (
                np.linalg.norm(frame.features.xy[:, None] - geometry.transform(to_frame, target.features.xy), axis=2)
                < TOLERANCE
            )
            for name, compute in DESCRIPTORS.items():
                nearest = (compute(frame) @ compute(target).T).argmax(axis=1)
                right[name][kind] += near[np.arange(len(near)), nearest][near.any(axis=1)].tolist()
                times[name].append(milliseconds(lambda: compute(frame)) * 1000 / len(near))  # noqa: B023
    table(
        {"recall, %": name}
        | {kind: 100 * np.mean(hits) for kind, hits in own.items()}
        | {"ms per 1000": np.median(times[name])}
        for name, own in right.items()
    )
