"""Compiles loops into the disk cache, while another process does those that a first result needs before them.

The patch aligner takes longest, so both loops that hold it come first. Empty input is enough to have them compiled.
"""

import numpy as np

from arfeatures import demo
from arfeatures.catalogue.face import Face
from arfeatures.catalogue.picture import Picture
from arfeatures.catalogue.target import Target
from arfeatures.register.blur import SHARP
from arfeatures.register.frame import FramePyramid
from arfeatures.register.lucas_kanade import make_scratch
from arfeatures.register.model import MOTIONS, Model
from arfeatures.register.patches import NO_SMEAR, measure
from arfeatures.register.planar import fit_poses
from arfeatures.register.projection import POINT
from arfeatures.register.template import Template
from arfeatures.verify import residuals

if __name__ == "__main__":
    grey, nothing, points = np.zeros((64, 64), np.uint8), np.empty(0), np.empty(0, POINT)
    template = Template(Target("", (Face("", (64, 64), 1.0, 1.0, Picture.encode(grey), nothing, nothing, nothing),)))
    model, level = (
        Model(template.surfaces, np.eye(3)[:, [0, 1, 2, 2]].copy(), demo.CAMERA.lens),
        FramePyramid(grey).level(0),
    )
    measure(level, template.atlas, points, SHARP, NO_SMEAR)
    found = np.empty(0, residuals.RESIDUAL)
    residuals._compare(model, level, template.atlas, SHARP, points, nothing > 0, False, make_scratch(), found)
    fit_poses(model.placement, np.eye(MOTIONS))
    residuals._outline(model, level, points, np.empty((0, 2)), np.empty((0, 3), np.float32))
