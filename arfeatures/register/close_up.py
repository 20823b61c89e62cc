"""In a close-up, what is expected of a homography holds for the part in view, which may be far from the centre."""

from typing import NamedTuple

import numpy as np

from arfeatures.geometry.linalg import inverse
from arfeatures.register.model import MOTIONS, ROLL, SHEAR, SHIFT_X, SHIFT_Y, SHIFT_Z, STRETCH, TILT_X, TILT_Y, Model

CLOSE = 1.5  # units between the camera and the picture; from there on, most of it is in view

#: A step multiplies the homography by the identity plus so much of each of these.
_GENERATORS = np.zeros((MOTIONS, 3, 3))
_GENERATORS[[SHIFT_X, SHIFT_Y, SHIFT_Z, TILT_X, TILT_Y], [0, 1, 2, 2, 2], [2, 2, 2, 0, 1]] = 1
_GENERATORS[[ROLL, STRETCH, SHEAR], :2, :2] = [[0, -1], [1, 0]], [[1, 0], [0, -1]], [[0, 1], [1, 0]]
_TO_STEP = np.linalg.inv(np.vstack([_GENERATORS.reshape(MOTIONS, 9), np.eye(3).ravel()]))[:, :MOTIONS]


class CloseUp(NamedTuple):
    radius: float  # of the part in view, in units
    to_step: np.ndarray  # from a step about that part, with its radius as the unit, to the model's own
    from_step: np.ndarray


def close_up(model: Model) -> CloseUp | None:
    """None if the model is no homography, or is seen from afar."""
    (a, b, _, x), (c, d, _, y), (e, f, _, z) = model.placement.tolist()
    facing = a * d - b * c
    determinant = abs(z * facing - x * (e * d - f * c) + y * (e * b - f * a))
    if model.spatial or abs(facing) < 1e-9 or not 0 < determinant**2 < (CLOSE**2 * abs(facing) ** 3):
        return None
    radius = max(determinant / abs(facing) ** 1.5 / CLOSE, 1e-3)
    u, v = ((b * y - d * x) / facing, (c * x - a * y) / facing)  # on the camera's axis
    part = np.array([[radius, 0, min(max(u, -1), 1)], [0, radius, min(max(v, -1), 1)], [0, 0, 1]])
    to_step = ((part @ _GENERATORS @ inverse(part)).reshape(MOTIONS, 9) @ _TO_STEP).T
    return CloseUp(radius, to_step, inverse(to_step))
