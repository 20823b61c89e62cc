"""Takes a target's picture from a frame."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from arfeatures import geometry, images
from arfeatures.detect.cpu_backend import CpuBackend
from arfeatures.detect.region import Sampling
from arfeatures.errors import ArFeaturesError
from arfeatures.geometry.camera import TYPICAL_FOCAL, Camera
from arfeatures.io import pictures
from arfeatures.io.pictures import ImageLike

MIN_SIDE = 16  # pixels


def rectify(image: ImageLike, corners: ArrayLike, camera: Camera | None = None) -> np.ndarray:
    """A rectangle that an image shows, as if seen head-on, to compile as a target.

    Parameters
    ----------
    image
        A frame or a photo.
    corners
        (4, 2) pixels: the rectangle's top left, top right, bottom right and bottom left.
    camera
        Its focal length gives the rectangle's true shape. Without one, a typical one is assumed.

    Returns
    -------
    A BGR array (height, width, 3), with about as many pixels as the rectangle has in the image.
    """
    pixels, outline = pictures.load(image), np.asarray(corners, np.float32)
    size = images.size_of(pixels)
    if outline.shape != (4, 2) or not ((outline >= -1) & (outline <= size)).all():
        raise ArFeaturesError("a region is four corners (x, y) within the {}x{} frame".format(*size))
    if not cv2.isContourConvex(outline) or (area := cv2.contourArea(outline, oriented=True)) < MIN_SIDE**2:
        raise ArFeaturesError("a region's corners go clockwise from its top left, around more than a few pixels")
    camera = camera.scaled_to(size) if camera else Camera.from_focal(TYPICAL_FOCAL * max(size), size)
    to_rays = geometry.homography_between(geometry.outer_corners((1, 1)), camera.rays(outline.astype(float)))
    sides = np.linalg.norm(to_rays[:, :2], axis=0)
    width, height = np.rint(sides * np.sqrt(area / sides.prod())).clip(1, 2 * max(size)).astype(int).tolist()
    to_frame = geometry.homography_between(geometry.outer_corners((width, height)), outline)
    return CpuBackend().ingest(pixels, Sampling((width, height), to_frame, grey=False))
