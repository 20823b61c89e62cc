"""Compiles loops into the disk cache, while another process does those that a first result needs before them.

It goes on to those that only a video needs, so that they seldom stall one.
"""

import gc

import numpy as np

from arfeatures import demo, images
from arfeatures.catalogue.face import Face
from arfeatures.catalogue.picture import Picture
from arfeatures.catalogue.target import Target
from arfeatures.io.pictures import load
from arfeatures.register.frame import FramePyramid
from arfeatures.register.model import MOTIONS
from arfeatures.register.refit import refit
from arfeatures.register.template import Template
from arfeatures.track.filter import Filter
from arfeatures.track.motion import Motion
from arfeatures.verify.identity import registered
from arfeatures.verify.verdict import verify

if __name__ == "__main__":
    gc.disable()
    grey, nothing = images.resize(images.to_grey(load(demo.POSTER)), (200, 150)), np.empty(0)
    target = Target("", (Face("", (200, 150), 2.0, 1.5, Picture.encode(grey), nothing, nothing, nothing),))
    if (found := registered(Template(target), grey)) and found.patches:
        verify(found, FramePyramid(grey))  # first, since it shares most of its helpers with registration
        Filter().update(found, 1.0)
        refit(found.model, None, found.patches)
        Motion().update(found, found._replace(model=found.model.stepped(np.full(MOTIONS, 0.1))), 1.0)
