"""Bilinear interpolation for compiled loops, a vector of places at a time."""

import numpy as np

from arfeatures.native import inlined
from arfeatures.simd import Vector, floor, load_squares, maximum, minimum


@inlined
def split(places: Vector, side: int) -> tuple[Vector, Vector]:
    """Along one axis of an image: the pixel before each place, and the way from there to the next. Edges repeat."""
    inside = minimum(maximum(places, 0.0), side - 1)
    whole = minimum(floor(inside), max(side - 2, 0))
    return whole, inside - whole


@inlined
def interpolated(image: np.ndarray, stride: int, left: Vector, right: Vector, top: Vector, down: Vector) -> Vector:
    """From both axes' `split`. After the image there must be a row and four bytes to spare."""
    square = load_squares(image, stride, left, top)
    upper, lower = square[0] + right * (square[1] - square[0]), square[2] + right * (square[3] - square[2])
    return upper + down * (lower - upper)
