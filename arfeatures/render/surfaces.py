"""Meshes of a target itself: its faces, for pictures to lie on, and its body, to hide what is behind it."""

import numpy as np

from arfeatures.catalogue.face import Face
from arfeatures.geometry.surfaces import FLIP
from arfeatures.register.projection import to_camera
from arfeatures.track.track import Track

COLUMNS, ROWS = 48, 16  # of a face's mesh, so that a lens, a cone or the paper can bend it
HULL_INSET = 0.01  # of a face's long side, so that what lies on the face is not hidden
_BOX = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
_HALVES = [[0, 1, 2], [0, 2, 3]]  # of a quadrilateral

#: The places on a picture of its mesh's vertices, from 0 to 1, and for each triangle the indices of its three.
PLACES = np.indices((COLUMNS + 1, ROWS + 1)).reshape(2, -1).T / (COLUMNS, ROWS)
_CELLS = np.arange(len(PLACES)).reshape(COLUMNS + 1, -1)[:-1, :-1].reshape(-1, 1) + np.array([0, 1, ROWS + 2, ROWS + 1])
TRIANGLES = _CELLS[:, _HALVES].reshape(-1, 3)


def surface_points(track: Track, face: Face, places: np.ndarray) -> np.ndarray:
    """(n, 3) in the target's frame, bent as the paper is."""
    points = face.points(places)
    if len(track.model.bend):
        points = to_camera(track.model._replace(placement=np.eye(3, 4)), points * FLIP / face.unit) * FLIP * face.unit
    return points


def hull_triangles(faces: tuple[Face, ...]) -> np.ndarray:
    """Those of the boxes and the whole cones that faces lie on. Flat pictures have none."""
    parts = [np.empty((0, 3, 3))]
    for face in faces:
        inset = 2 * HULL_INSET * face.unit
        if face.depth:
            corners = (np.indices((2, 2, 2)).reshape(3, -1).T - (0.5, 0.5, 1)) * np.subtract(
                (face.width, face.height, face.depth), 2 * inset
            )
            triangles = (corners - (0, 0, inset))[_BOX[:, _HALVES].reshape(-1, 3)]
        elif face.radius:
            triangles = _cone(face, inset)
        else:
            continue
        parts.append(triangles @ face.pose.rotation.T + face.pose.translation)
    return np.concatenate(parts)


def _cone(face: Face, inset: float) -> np.ndarray:
    """Closed at both ends of the picture's centre line."""
    cosine, angle = np.sqrt(1 - face.taper**2), 2 * np.pi * PLACES[:, 0]
    along = (0.5 - np.clip((PLACES[:, 1] * ROWS - 1) / (ROWS - 2), 0, 1)) * face.height
    ring = np.maximum(face.radius + face.taper * along - inset, 0) * (PLACES[:, 1] % 1 > 0)
    up, out = along * cosine, ring * np.cos(angle) - face.radius
    return np.column_stack([ring * np.sin(angle), up * cosine + out * face.taper, out * cosine - up * face.taper])[
        TRIANGLES
    ]
