"""Every kind of image that users pass, as an 8-bit array in OpenCV's channel order."""

import codecs
import contextlib
import functools
import io
import os
import warnings
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, ImageSequence

from arfeatures import images
from arfeatures.errors import ArFeaturesError, InputWarning
from arfeatures.images import Color, Size
from arfeatures.io import vector
from arfeatures.io.files import replacing

type Encoded = str | os.PathLike | bytes | bytearray | memoryview | BinaryIO
type ImageLike = Encoded | Image.Image | np.ndarray

WRITABLE_SUFFIXES = {
    ".avif",
    ".bmp",
    ".gif",
    ".jfif",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
}
SUFFIXES = WRITABLE_SUFFIXES | {".heic", ".heif", ".hif", ".pdf", ".svg"}
_SEQUENCES = ("AVIF", "GIF", "PNG", "TIFF", "WEBP")  # in other formats, further images are previews and depth maps
_XML_STARTS = (b"<", codecs.BOM_UTF16_LE + b"<", codecs.BOM_UTF16_BE + b"\0<")
FILM_DIAGONAL = 43.27  # millimetres
_QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations that swap width and height


class Page(NamedTuple):
    """One picture of a file that may hold several."""

    pixels: np.ndarray
    size: Size  # upright, before any reduction
    total: int = 1  # pictures in the file
    seconds: float | None = None  # for which an animation shows it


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
        pixels = images.from_array(image, color)
        return pixels, images.size_of(pixels)
    if isinstance(image, Image.Image):
        with _decoding(image):
            return _from_pillow(image, None, to_srgb)
    with contextlib.closing(pages(image, needed_side, to_srgb)) as opened:
        first = next(opened)
    if first.total > 1 and not first.seconds:
        warnings.warn(f"{_name(image)}: only the first of its {first.total} pages is used", InputWarning, stacklevel=2)
    return first.pixels, first.size


def pages(source: Encoded, needed_side: int | None = None, to_srgb: bool = True) -> Generator[Page]:
    """The pages of a PDF or TIFF, the frames of an animation, or the one picture of any other file."""
    with _decoding(source), _opened(source) as file:
        start = file.read(64).removeprefix(codecs.BOM_UTF8).lstrip()
        file.seek(0)
        if start.startswith(b"%PDF-"):
            for image, total in vector.pdf_pages(file):
                yield Page(*_from_pillow(image, None, False), total)
        elif start.startswith(_XML_STARTS):
            folder = Path(source).parent if isinstance(source, str | os.PathLike) else None
            yield Page(*_from_pillow(vector.draw_svg(file, folder), None, False))
        else:
            yield from _raster_pages(file, needed_side, to_srgb)


def portable(image: ImageLike) -> ImageLike:
    """The image in a form that can be sent to another process."""
    return _bytes_of(image) if isinstance(image, memoryview) or hasattr(image, "read") else image  # type: ignore[arg-type]


def focal_length(image: object) -> float | None:
    """In pixels per pixel of the diagonal, if a photo's EXIF gives its 35 mm equivalent."""
    if not isinstance(image, str | os.PathLike | bytes | bytearray | Image.Image):
        return None
    with contextlib.ExitStack() as stack, contextlib.suppress(OSError, ValueError, TypeError, SyntaxError):
        photo = (
            image
            if isinstance(image, Image.Image)
            else stack.enter_context(Image.open(stack.enter_context(_opened(image))))
        )
        millimetres = float(photo.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm, 0))
        return millimetres / FILM_DIAGONAL if 5 <= millimetres <= 2000 else None
    return None


def save(bgr: np.ndarray, path: Path) -> None:
    if path.suffix.lower() not in WRITABLE_SUFFIXES:
        raise ArFeaturesError(f"{path}: a picture's name ends in .png, .jpg or the like")
    with replacing(path) as file:
        Image.fromarray(bgr[..., ::-1]).save(file, Image.registered_extensions()[path.suffix.lower()])


def _name(source: object) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else f"the {type(source).__name__} given"


def _opened(source: Encoded) -> BinaryIO:
    return open(source, "rb") if isinstance(source, str | os.PathLike) else io.BytesIO(_bytes_of(source))


def _bytes_of(source: bytes | bytearray | memoryview | BinaryIO) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if not hasattr(source, "read") or isinstance(source, io.TextIOBase):
        raise ArFeaturesError("an image is a path, bytes, a binary file, a Pillow image or a NumPy array")
    with contextlib.suppress(AttributeError, OSError):
        source.seek(0)  # as Pillow does: a buffer that was just written stands at its end
    return source.read()


@contextlib.contextmanager
def _decoding(source: object) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise ArFeaturesError(f"{source}: no such file") from None
    except Image.UnidentifiedImageError:
        raise ArFeaturesError(f"{_name(source)}: not an image, or not in a format that arfeatures reads") from None
    except Exception as error:  # decoders raise whatever they meet
        raise ArFeaturesError(f"{_name(source)}: cannot read the image: {error}") from error


@functools.cache
def _register_heif() -> None:
    import pi_heif

    pi_heif.register_heif_opener()


def _raster_pages(file: BinaryIO, needed_side: int | None, to_srgb: bool) -> Iterator[Page]:
    _register_heif()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # images.MAX_PIXELS is the limit here
        opened = Image.open(file)
    with opened:
        total = getattr(opened, "n_frames", 1) if opened.format in _SEQUENCES else 1
        for image in ImageSequence.Iterator(opened) if total > 1 else [opened]:
            yield Page(*_from_pillow(image, needed_side, to_srgb), total, image.info.get("duration", 0) / 1000 or None)


def _from_pillow(image: Image.Image, needed_side: int | None, to_srgb: bool) -> tuple[np.ndarray, Size]:
    size, profile = image.size, image.info.get("icc_profile")
    images.check_pixel_count(size)
    drafted = needed_side and image.draft(None, images.scaled_size(size, needed_side / max(size)))
    image.load()  # some decoders turn the picture upright themselves, and then drop the tag
    if orientation := image.getexif().get(ExifTags.Base.Orientation):
        image, size = ImageOps.exif_transpose(image), size[::-1] if orientation in _QUARTER_TURNS else size
    size = size if drafted else image.size
    if image.mode.startswith("I"):  # Pillow would clip these, and the mode does not say how many bits are in use
        values = np.asarray(image).clip(0)
        white = next(2**bits - 1 for bits in (8, 16, 31) if values.max() < 2**bits)
        return images.from_array(values * np.float32(1 / white), "rgb"), size
    if image.mode == "F":
        return images.from_array(np.asarray(image), "rgb"), size
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    if image.mode not in (mode, "CMYK"):
        image = image.convert(mode)
    if to_srgb and profile and mode != "L":
        if needed_side and max(image.size) > needed_side:  # colour management costs more than decoding
            reduced = images.scaled_size(size, needed_side / max(size))
            image = image.resize(reduced, Image.Resampling.HAMMING, reducing_gap=2)
        with contextlib.suppress(ImageCms.PyCMSError):  # as in browsers, a broken profile is ignored
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode=mode) or image
    return images.from_array(np.asarray(image if image.mode == mode else image.convert(mode)), "rgb"), size
