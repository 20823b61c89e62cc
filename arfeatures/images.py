"""Images as 8-bit arrays in OpenCV's channel order: grey (h, w), BGR (h, w, 3) or BGRA (h, w, 4)."""

from typing import Literal

import cv2
import numpy as np

from arfeatures.errors import ArFeaturesError

type Color = Literal["bgr", "rgb"]
type Size = tuple[int, int]  # width, height
type PixelBox = tuple[int, int, int, int]  # left, top, and the first column and row beyond it

MAX_PIXELS = 170_000_000  # an A0 poster at 300 dpi has 139 million


def size_of(pixels: np.ndarray) -> Size:
    return pixels.shape[1], pixels.shape[0]


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """The luma, contiguous and writable, so that one compiled form of each loop serves."""
    return np.require(pixels, requirements=("C", "W")) if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)


def to_bgr(pixels: np.ndarray) -> np.ndarray:
    """A three-channel copy."""
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR if pixels.ndim == 2 else cv2.COLOR_BGRA2BGR)


def to_bgra(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 3 and pixels.shape[2] == 4:
        return np.ascontiguousarray(pixels)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGRA if pixels.ndim == 2 else cv2.COLOR_BGR2BGRA)


def to_linear(srgb: np.ndarray) -> np.ndarray:
    """From sRGB levels, 0 to 255, to light, 0 to 1."""
    value = srgb / 255
    return np.where(value < 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)


def to_mask(pixels: np.ndarray) -> np.ndarray:
    """A grey mask from 0 to 255. One that holds only 0 and 1 is taken as labels."""
    grey = to_grey(pixels)
    return grey * np.uint8(255) if grey.max() == 1 else grey


def resize(pixels: np.ndarray, size: Size) -> np.ndarray:
    """Resample without aliasing. `geometry.rescaling` maps the old pixels to the new."""
    while pixels.shape[1] >= 4 * size[0] and pixels.shape[0] >= 4 * size[1]:
        half = (pixels.shape[1] // 2, pixels.shape[0] // 2)
        pixels = cv2.resize(pixels, half, interpolation=cv2.INTER_LINEAR)  # as good as INTER_AREA here, and faster
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if size[0] <= pixels.shape[1] else cv2.INTER_CUBIC)


def scaled_size(size: Size, factor: float) -> Size:
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def check_pixel_count(size: Size) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise ArFeaturesError(f"{size[0]}x{size[1]} is over the limit of {MAX_PIXELS // 10**6} megapixels")


def from_array(pixels: np.ndarray, color: Color) -> np.ndarray:
    """An array of any numeric type as such an image. One that already is, is not copied."""
    if pixels.size == 0:
        raise ArFeaturesError(f"the image is empty: its shape is {pixels.shape}")
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.ndim != 2 and (pixels.ndim != 3 or pixels.shape[2] not in (3, 4)):
        raise ArFeaturesError(f"an image has the shape (height, width) or (height, width, 3 or 4), not {pixels.shape}")
    check_pixel_count(size_of(pixels))
    if pixels.dtype != np.uint8:
        pixels = np.rint(pixels * np.float32(255 / _white_level(pixels))).clip(0, 255).astype(np.uint8)
    if color == "rgb" and pixels.ndim == 3:
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
    return pixels


def _white_level(pixels: np.ndarray) -> int:
    if pixels.dtype.kind not in "buif":
        raise ArFeaturesError(f"an image holds numbers, not {pixels.dtype}")
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite([low, high]).all():
        raise ArFeaturesError("the image holds NaN or infinite values")
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize == 2:
        return 65535
    white = 1 if pixels.dtype.kind in "bf" and high <= 1.5 else 255
    if low < -0.25 * white or high > 1.5 * white:  # resampling overshoots a little
        raise ArFeaturesError(f"the image's values run from {low:g} to {high:g}; scale them to 0..1 or 0..255")
    return white
