"""Draws PDF pages with PDFium, and SVG with resvg."""

import contextlib
import io
import threading
from collections.abc import Generator
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote
from xml.etree import ElementTree

from PIL import Image

from arfeatures.errors import ArFeaturesError

SIDE = 2048  # pixels along the long side
CSS_DPI = 96

_pdfium = threading.Lock()  # it is not thread-safe


def pdf_pages(file: BinaryIO) -> Generator[tuple[Image.Image, int]]:
    """Each page as it is trimmed after printing, on white, with the number of pages."""
    import pypdfium2

    document = None
    try:
        with _pdfium:
            document = pypdfium2.PdfDocument(file.read())
            document.init_forms()
            count = len(document)
        for number in range(count):
            with _pdfium, contextlib.closing(document[number]) as page:
                page.set_cropbox(*page.get_trimbox())
            # A page's size is worked out as it loads. Sizes are rounded up, so the scale stays just short.
            with _pdfium, contextlib.closing(document[number]) as page:
                bitmap = page.render((SIDE - 1e-3) / max(page.get_size()))
                image = bitmap.to_pil().copy()
                bitmap.close()
            yield image, count
    except pypdfium2.PdfiumError as error:
        raise ArFeaturesError(f"not a readable PDF ({error})") from error
    finally:
        if document is not None:
            with _pdfium:
                document.close()


def draw_svg(file: BinaryIO, folder: Path | None) -> Image.Image:
    """The drawing, transparent where nothing is painted. Pictures that it links to must lie in `folder`."""
    import resvg_py

    try:
        root = ElementTree.parse(file).getroot()
    except (ElementTree.ParseError, LookupError) as error:
        raise ArFeaturesError(f"not an image, or a damaged SVG ({error})") from error
    for element in root.iter():
        for key, link in element.items() if element.tag.endswith(("image", "feImage")) else ():
            if key.endswith("href") and not link.lstrip().startswith(("data:", "#")):
                element.set(key, str(_linked_file(link, folder)))
    text = ElementTree.tostring(root, "unicode")
    return Image.open(io.BytesIO(bytes(resvg_py.svg_to_bytes(text, width=SIDE, height=SIDE, dpi=CSS_DPI))))


def _linked_file(link: str, folder: Path | None) -> Path:
    """resvg would leave a missing picture out without a word, and copy in any file that a stranger's SVG names."""
    if folder is not None:
        path = (folder / unquote(link.removeprefix("file://"))).resolve()
        if path.is_relative_to(folder.resolve()) and path.is_file():
            return path
    raise ArFeaturesError(f"the SVG links to {link!r:.200}, which is not a file in its folder: embed that picture")
