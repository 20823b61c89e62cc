"""Generated pictures, and frames of them with exact ground truth."""

import os
import subprocess
import sys

import cv2
import numpy as np
from matplotlib import cbook

from arfeatures import geometry, images
from arfeatures.render import synthetic
from benchmarks.scenes import CAMERA, artwork, covered, degrees_between, pose, truth

__all__ = ["CAMERA", "artwork", "degrees_between", "pose", "truth"]


def lettering(text, ink=(255, 255, 255), ground=(90, 40, 20), size=(480, 300)):
    canvas = np.full((size[1], size[0], len(ground)), ground, np.uint8)
    for row, line in enumerate(text.split()):
        cv2.putText(canvas, line, (25, 115 + 125 * row), cv2.FONT_HERSHEY_DUPLEX, 3, ink, 7, cv2.LINE_AA)
    return canvas


def portrait_poster():
    """800x600, with nothing that the descriptor was trained on. The portrait is Matplotlib's public-domain sample."""
    poster = artwork(77, (800, 600))
    poster[:, :512] = cv2.imread(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))
    poster[430:580, 530:785] = cv2.resize(lettering("Navy 1984"), (255, 150), interpolation=cv2.INTER_AREA)
    return poster


def run_python(script, *arguments, **environment):
    command = [sys.executable, "-X", "dev", "-c", script, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=240)


def shoot(*placed, camera=CAMERA, ground=None, seed=0, cover=0, **exposure):
    """A frame of (picture, pose) pairs on a desk. Another sheet covers that share of each."""
    frame = synthetic.desk(camera.size) if ground is None else np.full((*camera.size[::-1], 3), ground, np.uint8)
    for picture, at in placed:
        frame = synthetic.paste(frame, picture, truth(picture, at, camera))
        if cover:
            frame = covered(frame, artwork(9), truth(picture, at, camera), images.size_of(picture), cover)
    return synthetic.expose(frame, np.random.default_rng(seed), **exposure)


def corner_error(track, picture, at, camera=CAMERA):
    corners = geometry.transform(truth(picture, at, camera), geometry.outer_corners(images.size_of(picture)))
    return np.linalg.norm(track.corners - corners, axis=1).max()


def names(tracks):
    return sorted(track.name for track in tracks)


def texture_of(ctx, bgr, components=3, bottom_up=False):
    pixels = cv2.cvtColor(bgr[::-1] if bottom_up else bgr, cv2.COLOR_BGR2RGB if components == 3 else cv2.COLOR_BGR2RGBA)
    return ctx.texture(images.size_of(bgr), components, pixels.tobytes())
