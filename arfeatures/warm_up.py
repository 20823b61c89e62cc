"""Compiles the loops of alignment and pose into the disk cache, while another process compiles the detector's."""

import numpy as np

from arfeatures.match import patches
from arfeatures.match.evidence import SHARP, trust, weigh
from arfeatures.match.plane import PINHOLE, step_between, stepped, survey
from arfeatures.track.pose import fit_both

if __name__ == "__main__":
    found, identity, unsure = np.empty((0, patches.COLUMNS)), np.eye(3), np.eye(8)
    stepped(identity, step_between(identity, identity))
    survey(identity, unsure, PINHOLE, np.ones(2), (1, 1))
    pixels, table = np.zeros((1, 1), np.uint8), np.empty((0, 7))
    patches.measure(
        pixels, (0.0, 0.0, 1.0), pixels[0], table, np.ones(2), table, identity, unsure, PINHOLE, SHARP, found
    )
    trust(found, 1.0)
    weigh(found, np.empty(0), np.zeros(8), SHARP.copy(), 1.0)
    fit_both(identity, unsure, identity, 0.0)
