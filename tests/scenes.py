"""Generated pictures, and frames of them with exact ground truth."""

import cv2
import numpy as np

import arfeatures as ar
from arfeatures import demo, geometry, images

CAMERA = ar.Camera.from_fov(45, (640, 480))
WIDTH = 0.2


def artwork(seed, size=(400, 300)):
    rng = np.random.default_rng(seed)
    canvas = cv2.resize(rng.integers(0, 256, (5, 6, 3), np.uint8), size, interpolation=cv2.INTER_CUBIC)
    for radius in np.sort(max(size) / 110 / np.sqrt(rng.uniform(0.008, 1, 260)))[::-1]:
        corners = rng.uniform(0, size) + radius * rng.normal(size=(rng.integers(3, 6), 2))
        cv2.fillPoly(canvas, [corners.astype(np.int32)], rng.integers(0, 256, 3).tolist(), cv2.LINE_AA)
    return canvas


def lettering(text, ink=(255, 255, 255), ground=(90, 40, 20), size=(480, 300)):
    canvas = np.full((size[1], size[0], len(ground)), ground, np.uint8)
    for row, line in enumerate(text.split()):
        cv2.putText(canvas, line, (25, 115 + 125 * row), cv2.FONT_HERSHEY_DUPLEX, 3, ink, 7, cv2.LINE_AA)
    return canvas


def pose(distance=0.45, x=0.0, y=0.0, tilt=20.0, axis=30.0, roll=10.0):
    direction = np.array([np.cos(np.radians(axis)), np.sin(np.radians(axis)), 0])
    turn = cv2.Rodrigues(np.radians(tilt) * direction)[0] @ cv2.Rodrigues(np.array([0, 0, np.radians(roll)]))[0]
    return ar.Pose(turn @ np.diag([1.0, -1, -1]), np.array([x, y, distance]))


def truth(picture, at, camera=CAMERA):
    return demo.homography_of(at, images.size_of(picture), WIDTH, camera)


def shoot(*placed, camera=CAMERA, ground=None, seed=0, **exposure):
    """A frame of (picture, pose) pairs on a desk."""
    frame = demo.desk(camera.size) if ground is None else np.full((*camera.size[::-1], 3), ground, np.uint8)
    for picture, at in placed:
        frame = demo.paste(frame, picture, truth(picture, at, camera))
    return demo.expose(frame, np.random.default_rng(seed), **exposure)


def corner_error(track, picture, at, camera=CAMERA):
    corners = geometry.transform(truth(picture, at, camera), geometry.outer_corners(images.size_of(picture)))
    return np.linalg.norm(track.corners - corners, axis=1).max()


def degrees_between(first, second):
    return np.degrees(np.linalg.norm(cv2.Rodrigues(first.rotation @ second.rotation.T)[0]))


def names(tracks):
    return sorted(track.name for track in tracks)


def texture_of(ctx, bgr, components=3, bottom_up=False):
    pixels = cv2.cvtColor(bgr[::-1] if bottom_up else bgr, cv2.COLOR_BGR2RGB if components == 3 else cv2.COLOR_BGR2RGBA)
    return ctx.texture(images.size_of(bgr), components, pixels.tobytes())
