"""Compiles loops into the disk cache, while another process does those that a first result needs before them.

It goes on to those that only a video needs, so that they seldom stall one.
"""

import gc

import numpy as np

from arfeatures import demo, images
from arfeatures.catalogue.face import Face
from arfeatures.catalogue.picture import Picture
from arfeatures.catalogue.target import Target
from arfeatures.geometry.camera import Camera
from arfeatures.io.pictures import load
from arfeatures.register.blur import SHARP
from arfeatures.register.estimate import Estimate
from arfeatures.register.frame import FramePyramid
from arfeatures.register.model import MOTIONS, Model
from arfeatures.register.refit import normal_equations, refit
from arfeatures.register.round import prepare_round
from arfeatures.register.selection import EVERYWHERE
from arfeatures.register.solver import OBSERVATION
from arfeatures.register.template import Template
from arfeatures.register.visibility import WINDOW, Visibility
from arfeatures.track.filter import Filter
from arfeatures.track.motion import Motion
from arfeatures.verify.residuals import compare

SIZE = WIDTH, HEIGHT = 200.0, 150.0  # pixels


def _filling(grey: np.ndarray) -> Estimate:
    """A picture in the frame that is that picture. What is in view is stated: the other process compiles that loop."""
    size, nothing, exact, area = images.size_of(grey), np.empty(0), np.eye(MOTIONS), WIDTH * HEIGHT
    template = Template(Target("", (Face("", size, 2.0, 1.5, Picture.encode(grey), nothing, nothing, nothing),)))
    model = Model(template.surfaces, np.eye(3)[:, [0, 1, 2, 2]].copy(), Camera.from_focal(WIDTH / 2, size).lens)
    windows = np.array([(-1, -0.75, 1, 0.75, area, 3)], WINDOW)
    seen = Visibility(0.0, windows, exact, area, 1.0, WIDTH / 2, HEIGHT, 0.0, 0.0, *SIZE, (0, 0, 0))
    return Estimate(template, model, 1e-6 * exact, SHARP, seen, information=1e6 * exact)


if __name__ == "__main__":
    gc.disable()
    frame = FramePyramid(images.resize(images.to_grey(load(demo.POSTER)), (int(WIDTH), int(HEIGHT))))
    normal_equations(np.empty(0, OBSERVATION), np.empty((0, 2, 1)), np.empty((1, 2)))  # the other finds anchors now
    guess = _filling(frame.pixels)
    patches = prepare_round(guess, frame, 0, MOTIONS, EVERYWHERE)().patches
    compare(guess, frame)  # next, since it shares most of its helpers with a round
    Filter().update(guess, 1.0)
    refit(guess.model, None, patches)
    Motion().update(guess, guess._replace(model=guess.model.stepped(np.full(MOTIONS, 0.1)), patches=patches), 1.0)
