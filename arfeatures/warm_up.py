"""Compiles the loops of registration and verification into the disk cache, while another process does the detector's.

It registers the bundled picture with itself, which needs no features.
"""

import numpy as np

from arfeatures import demo
from arfeatures.catalogue.face import Face
from arfeatures.catalogue.picture import Picture
from arfeatures.catalogue.target import Target
from arfeatures.io import pictures
from arfeatures.register.frame import FramePyramid
from arfeatures.register.template import Template
from arfeatures.verify.identity import registered
from arfeatures.verify.verdict import verify

if __name__ == "__main__":
    picture, nothing = Picture.encode(pictures.load(demo.POSTER)), np.empty(0)
    template = Template(Target("", (Face("", picture.size, *picture.size, picture, nothing, nothing, nothing),)))
    if estimate := registered(template, template.greys[0]):
        verify(estimate, FramePyramid(template.greys[0]))
