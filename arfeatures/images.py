"""Every kind of image that users pass, as an 8-bit array in OpenCV's channel order."""

from __future__ import annotations

import contextlib
import io
import os
import re
import warnings
from pathlib import Path
from typing import Literal, TypeAlias

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps

from arfeatures.errors import ArFeaturesError
from arfeatures.files import replacing

ImageLike: TypeAlias = str | os.PathLike | Image.Image | np.ndarray
Color: TypeAlias = Literal["bgr", "rgb"]
Size: TypeAlias = tuple[int, int]  # width, height

MAX_PIXELS = 170_000_000  # an A0 poster at 300 dpi has 139 million
SUFFIXES = {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
_QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations that swap width and height


def load(image: ImageLike, color: Color = "bgr", to_srgb: bool = True) -> np.ndarray:
    """The image as uint8 grey (h, w), BGR (h, w, 3) or BGRA (h, w, 4). An array in that form is not copied.

    `to_srgb` applies a file's colour profile, which tracking has no use for.
    """
    return load_reduced(image, color, None, to_srgb)[0]


def load_reduced(
    image: ImageLike, color: Color, needed_side: int | None, to_srgb: bool = True
) -> tuple[np.ndarray, Size]:
    """Like `load`, but a file may come at a fraction of its size, down to `needed_side`. Also gives the full size."""
    if color not in ("bgr", "rgb"):
        raise ArFeaturesError(f"color must be 'bgr' or 'rgb', not {color!r}")
    if isinstance(image, np.ndarray):
        pixels = _from_array(image, color)
        return pixels, size_of(pixels)
    if not isinstance(image, str | os.PathLike | Image.Image):
        raise ArFeaturesError(f"an image is a path, a Pillow image or a NumPy array, not {type(image).__name__}")
    try:
        if isinstance(image, Image.Image):
            return _from_pillow(image, None, to_srgb)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # MAX_PIXELS is the limit here
            opened = Image.open(image)
        with opened:
            return _from_pillow(opened, needed_side, to_srgb)
    except FileNotFoundError:
        raise ArFeaturesError(f"{image}: no such file") from None
    except Image.UnidentifiedImageError:
        raise ArFeaturesError(f"{image}: not an image, or not in a format that Pillow reads") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError, ArFeaturesError) as error:
        raise ArFeaturesError(f"{image}: cannot read the image: {error}") from error


def save(bgr: np.ndarray, path: Path) -> None:
    kind = Image.registered_extensions().get(path.suffix.lower())
    if path.suffix.lower() not in SUFFIXES or kind is None:
        raise ArFeaturesError(f"{path}: a picture's name ends in .png, .jpg or the like")
    with replacing(path) as file:
        Image.fromarray(bgr[..., ::-1]).save(file, kind)


def files_in(folder: Path) -> list[Path]:
    """A folder's pictures, with frame2 before frame10. Hidden files, such as macOS's `._` twins, are left out."""
    found = [p for p in folder.iterdir() if p.suffix.lower() in SUFFIXES and not p.name.startswith(".")]
    if not found:
        raise ArFeaturesError(f"{folder}: no pictures in this folder")
    return sorted(found, key=lambda path: (re.sub(r"\d+", lambda n: n[0].zfill(20), path.name.lower()), path.name))


def size_of(pixels: np.ndarray) -> Size:
    return pixels.shape[1], pixels.shape[0]


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """The luma of a result of `load`, contiguous and writable, so that one compiled form of each loop serves."""
    return np.require(pixels, requirements=("C", "W")) if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)


def to_bgr(pixels: np.ndarray) -> np.ndarray:
    """A three-channel copy of a result of `load`."""
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR if pixels.ndim == 2 else cv2.COLOR_BGRA2BGR)


def to_mask(pixels: np.ndarray) -> np.ndarray:
    """A result of `load` as a grey mask from 0 to 255. One that holds only 0 and 1 is taken as labels."""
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


def _check_pixel_count(size: Size) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise ArFeaturesError(f"{size[0]}x{size[1]} is over the limit of {MAX_PIXELS // 10**6} megapixels")


def _from_pillow(image: Image.Image, needed_side: int | None, to_srgb: bool) -> tuple[np.ndarray, Size]:
    size, profile = image.size, image.info.get("icc_profile")
    _check_pixel_count(size)
    if needed_side:
        image.draft(None, scaled_size(size, needed_side / max(size)))
    if orientation := image.getexif().get(ExifTags.Base.Orientation):
        image, size = ImageOps.exif_transpose(image), size[::-1] if orientation in _QUARTER_TURNS else size
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
        return _from_array(np.asarray(image).astype(np.uint16), "rgb"), size
    if image.mode == "F":
        return _from_array(np.asarray(image), "rgb"), size
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    if image.mode not in (mode, "CMYK"):
        image = image.convert(mode)
    if to_srgb and profile and mode != "L":
        if needed_side and max(image.size) > needed_side:  # colour management costs more than decoding
            image = image.resize(scaled_size(size, needed_side / max(size)), Image.Resampling.HAMMING, reducing_gap=2)
        with contextlib.suppress(ImageCms.PyCMSError):  # as in browsers, a broken profile is ignored
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode=mode)
                or image
            )
    return _from_array(np.asarray(image if image.mode == mode else image.convert(mode)), "rgb"), size


def _from_array(pixels: np.ndarray, color: Color) -> np.ndarray:
    if pixels.size == 0:
        raise ArFeaturesError(f"the image is empty: its shape is {pixels.shape}")
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.ndim != 2 and (pixels.ndim != 3 or pixels.shape[2] not in (3, 4)):
        raise ArFeaturesError(f"an image has the shape (height, width) or (height, width, 3 or 4), not {pixels.shape}")
    _check_pixel_count(size_of(pixels))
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
