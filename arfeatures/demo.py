"""The bundled picture as a poster, a bent page, a can and a box, and a rendered hand-held clip of each."""

import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from arfeatures import images
from arfeatures.catalogue.compile import compile_targets
from arfeatures.catalogue.shapes import Box, Cylinder
from arfeatures.catalogue.target import Target
from arfeatures.detect.backend import BackendName
from arfeatures.geometry.camera import Camera
from arfeatures.geometry.pose import Pose
from arfeatures.io import pictures
from arfeatures.io.video import NOMINAL_INTERVAL
from arfeatures.render.synthetic import SHARES, desk, expose, homography_of, paste, paste_mesh

#: A collage of public-domain and CC0 photographs; the README credits them.
POSTER = Path(__file__).with_name("poster.jpg")
POSTER_WIDTH = 0.2  # metres
CAMERA = Camera.from_fov(45, (640, 480))
FRAMES = 120
THINGS = ("poster", "page", "can", "box")
CAN_DIAMETER, BOX_SIZE = 0.07, (0.105, 0.15, 0.041)  # metres


def pose_at(phase: float) -> Pose:
    """The poster's true pose. The path closes as `phase` goes from 0 to 1."""
    angle = 2 * math.pi * phase
    tilt = cv2.Rodrigues(np.array([-0.6 + 0.2 * math.sin(2 * angle), 0.45 * math.sin(angle), 0]))[0]
    roll = cv2.Rodrigues(np.array([0, 0, 0.5 * math.sin(angle + 0.6)]))[0]
    position = [0.04 * math.sin(angle), 0.012 * math.cos(2 * angle), 0.36 - 0.06 * math.cos(angle)]
    return Pose(tilt @ roll @ np.diag([1.0, -1, -1]), np.array(position))


def target_of(thing: str, backend: BackendName = "auto") -> Target:
    if thing in ("poster", "page"):
        return compile_targets({thing: POSTER}, POSTER_WIDTH, backend)[thing]
    poster = pictures.load(POSTER)
    faces = {"front": poster[:, :420], "back": poster[:, 380:], "top": poster[420:585, 380:]}
    faces |= {"left": np.rot90(poster[:165, :600]), "right": np.rot90(poster[-165:, 200:], -1)}
    shapes = {"can": Cylinder(poster, math.pi * CAN_DIAMETER, CAN_DIAMETER), "box": Box(BOX_SIZE, **faces)}
    return compile_targets({thing: shapes[thing]}, backend=backend)[thing]


def clip(count: int = FRAMES, camera: Camera = CAMERA, thing: str = "poster") -> Iterator[tuple[np.ndarray, float]]:
    """Frames with their times in seconds. Frame n shows the thing at `pose_at(n / FRAMES)`. A solid also turns."""
    solid = target_of(thing) if thing in ("can", "box") else None
    poster, rng, wood = pictures.load(POSTER), np.random.default_rng(0), desk((900, 900))
    for n in range(count):
        pose = pose_at(n / FRAMES)
        to_frame = homography_of(pose, images.size_of(wood), 4 * POSTER_WIDTH, camera)
        frame = cv2.warpPerspective(wood, to_frame, camera.size, borderMode=cv2.BORDER_REFLECT)
        if solid:
            frame = _with_solid(frame, solid, pose, 2 * math.pi * n / FRAMES, camera)
        elif thing == "page":
            points = _curled(6 + 3 * math.sin(4 * math.pi * n / FRAMES)) @ pose.rotation.T + pose.translation
            frame = paste_mesh(frame, poster, camera.project(points).reshape(SHARES.shape))
        else:
            frame = paste(frame, poster, homography_of(pose, images.size_of(poster), POSTER_WIDTH, camera))
        yield expose(frame, rng), n * NOMINAL_INTERVAL


def _curled(curvature: float) -> np.ndarray:
    """The poster's mesh, with its sides turning up so many radians a metre."""
    x, y = ((SHARES.reshape(-1, 2) - 0.5) * (POSTER_WIDTH, -0.75 * POSTER_WIDTH)).T
    return np.column_stack([np.sin(curvature * x) / curvature, y, (1 - np.cos(curvature * x)) / curvature])


def _with_solid(frame: np.ndarray, solid: Target, pose: Pose, spin: float, camera: Camera) -> np.ndarray:
    """Leaning back, and turned about its own axis."""
    surfaces, radius = [(face.picture.bgr(), face.points(SHARES)) for face in solid.faces], solid.faces[0].radius
    if radius:
        rim, centre = surfaces[0][1][:1], np.array([0, solid.height / 2, -radius])
        surfaces.append((np.full((8, 8, 3), 190, np.uint8), centre + (rim - centre) * SHARES[..., 1:]))
    turn = pose.rotation @ cv2.Rodrigues(np.array([1.0, 0, 0]))[0] @ cv2.Rodrigues(np.array([0, spin, 0]))[0]
    for picture, points in surfaces:
        seen = (points.reshape(-1, 3) + np.array([0, 0, radius])) @ turn.T + pose.translation
        frame = paste_mesh(frame, picture, camera.project(seen).reshape(SHARES.shape))
    return frame
