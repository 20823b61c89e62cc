"""Generated pictures, and frames of them with exact ground truth."""

import cv2
import numpy as np

from arfeatures import demo, geometry, images
from benchmarks.scenes import CAMERA, artwork, degrees_between, pose, truth

__all__ = ["CAMERA", "artwork", "degrees_between", "pose", "truth"]


def lettering(text, ink=(255, 255, 255), ground=(90, 40, 20), size=(480, 300)):
    canvas = np.full((size[1], size[0], len(ground)), ground, np.uint8)
    for row, line in enumerate(text.split()):
        cv2.putText(canvas, line, (25, 115 + 125 * row), cv2.FONT_HERSHEY_DUPLEX, 3, ink, 7, cv2.LINE_AA)
    return canvas


def shoot(*placed, camera=CAMERA, ground=None, seed=0, **exposure):
    """A frame of (picture, pose) pairs on a desk."""
    frame = demo.desk(camera.size) if ground is None else np.full((*camera.size[::-1], 3), ground, np.uint8)
    for picture, at in placed:
        frame = demo.paste(frame, picture, truth(picture, at, camera))
    return demo.expose(frame, np.random.default_rng(seed), **exposure)


def corner_error(track, picture, at, camera=CAMERA):
    corners = geometry.transform(truth(picture, at, camera), geometry.outer_corners(images.size_of(picture)))
    return np.linalg.norm(track.corners - corners, axis=1).max()


def names(tracks):
    return sorted(track.name for track in tracks)


def texture_of(ctx, bgr, components=3, bottom_up=False):
    pixels = cv2.cvtColor(bgr[::-1] if bottom_up else bgr, cv2.COLOR_BGR2RGB if components == 3 else cv2.COLOR_BGR2RGBA)
    return ctx.texture(images.size_of(bgr), components, pixels.tobytes())
