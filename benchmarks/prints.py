"""Generated prints. Those of one `layout` seed are twins: they differ only in what their `content` seed decides."""

import itertools
from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from arfeatures import images

Rng = np.random.Generator
type Art = Callable[[Rng, images.Size], np.ndarray]  # gives a BGR picture of that size

LETTERS = list("eeeetttaaaoooiiinnnsssrrhhldcumfpgwybvk")
FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_COMPLEX, cv2.FONT_HERSHEY_TRIPLEX)


def words(rng: Rng, length: int) -> str:
    return " ".join("".join(rng.choice(LETTERS, rng.integers(1, 10))) for _ in range(length // 3 + 1))[:length]


def write(sheet: np.ndarray, box: tuple[float, ...], height: float, style: Rng, rng: Rng, ink: int = 25) -> None:
    """Fill a box (left, top, right, bottom, as shares of the sheet) with lines of that height in pixels."""
    left, top, right, bottom = (np.array(box) * (images.size_of(sheet) * 2)).astype(int)
    area, font, pitch = sheet[top:bottom, left:right], style.integers(len(FONTS) + 2), height * style.uniform(1.1, 1.6)
    weight, case = (
        int(style.integers(1, 2 + height // 16)),
        (str.lower, str.lower, str.title, str.upper)[style.integers(4)],
    )
    mask = Image.new("L", images.size_of(area))
    letters = np.zeros(area.shape[:2], np.uint8)
    for base in np.arange(0.8 * height, max(len(area) - 0.2 * height, height), pitch):
        line = case(words(rng, int(rng.uniform(1.6, 2.6) * area.shape[1] / height) + 2))
        if font < len(FONTS):
            cv2.putText(letters, line, (0, int(base)), FONTS[font], height / 32, 255, weight, cv2.LINE_AA)
        else:
            ImageDraw.Draw(mask).text(
                (0, base), line, 255, ImageFont.load_default(height), "ls", stroke_width=weight // 2
            )
    cover = np.maximum(letters, mask)[..., None] / np.float32(255)
    area[:] = area * (1 - cover) + ink * cover


def blank(layout: Rng, long: int, aspects: tuple[float, float]) -> np.ndarray:
    return np.full((long, int(long * layout.uniform(*aspects)), 3), layout.integers(232, 256), np.uint8)


def inset(sheet: np.ndarray, box: tuple[float, ...], art: Art, rng: Rng) -> None:
    left, top, right, bottom = (np.array(box) * (images.size_of(sheet) * 2)).astype(int)
    sheet[top:bottom, left:right] = art(rng, (right - left, bottom - top))


def photo(layout: Rng, content: Rng, art: Art) -> np.ndarray:
    size = (int(layout.integers(400, 800)), int(layout.integers(320, 700)))
    return art(content, size)


def page(layout: Rng, content: Rng, art: Art) -> np.ndarray:
    sheet, margin, height = blank(layout, 900, (0.65, 0.8)), layout.uniform(0.04, 0.12), layout.uniform(14, 34)
    write(sheet, (layout.uniform(margin, 0.3), 0.04, 0.8, 0.09), layout.uniform(20, 40), layout, layout)
    top = layout.uniform(0.11, 0.16)
    if layout.random() < 0.2:
        inset(sheet, (margin, top, 1 - margin, top := top + layout.uniform(0.1, 0.25)), art, layout)
    write(sheet, (margin, top + 0.01, 1 - margin, layout.uniform(0.8, 0.96)), height, layout, content)
    return sheet


def card(layout: Rng, content: Rng, art: Art) -> np.ndarray:
    """A trading card: a border, a name, a window and a box of text."""
    size, side = (int(layout.integers(440, 560)), 700), layout.uniform(0.04, 0.16)
    sheet, paper = art(layout, size), layout.integers(200, 250)
    if layout.random() < 0.25:
        sheet[:] = 0.15 * sheet + 0.85 * layout.integers(0, 256, 3)
    top, middle = layout.uniform(0.11, 0.2), layout.uniform(0.5, 0.7)
    inset(sheet, (side, top, 1 - side, middle), art, content)
    for box, height in (((side, top - 0.085, 1 - side, top - 0.015), 36), ((side, middle + 0.02, 1 - side, 0.95), 24)):
        inset(sheet, box, lambda *_: paper, layout)
        rng = content if layout.random() < 0.8 else layout
        write(
            sheet,
            np.add(box, (0.02, 0.01, -layout.uniform(0.02, 0.3), 0)),
            height * layout.uniform(0.7, 1.2),
            layout,
            rng,
        )
    return sheet


def cover(layout: Rng, content: Rng, art: Art) -> np.ndarray:
    """One of a series: its picture runs to the edges, and its masthead stays."""
    sheet, split = photo(layout, layout, art), layout.uniform(0.25, 0.55)
    write(sheet, (0.05, 0.04, 0.95, split - 0.03), layout.uniform(30, 70), layout, layout, layout.choice([10, 245]))
    inset(sheet, (0, split, 1, layout.choice([1, 0.88])), art, content)
    return sheet


def sign(layout: Rng, content: Rng, _art: Art) -> np.ndarray:
    """A business card or a notice: an emblem and a few words on plain paper."""
    sheet = np.ascontiguousarray(blank(layout, 700, (0.5, 0.9)).swapaxes(0, 1))
    corners = (layout.uniform((0.04, 0.06), (0.33, 0.55), (layout.integers(3, 8), 2)) * images.size_of(sheet)).astype(
        np.int32
    )
    cv2.fillPoly(sheet, [corners], layout.integers(0, 170, 3).tolist(), cv2.LINE_AA)
    write(sheet, (0.36, 0.15, layout.uniform(0.7, 0.96), 0.36), layout.uniform(40, 64), layout, content)
    write(
        sheet,
        (layout.uniform(0.05, 0.4), 0.58, 0.9, layout.uniform(0.7, 0.95)),
        layout.uniform(18, 40),
        layout,
        content,
    )
    return 255 - sheet if layout.random() < 0.25 else sheet


def emblem(layout: Rng, content: Rng, _art: Art) -> np.ndarray:
    """A few plain shapes: about the least that can be tracked."""
    sheet = blank(layout, 500, (0.7, 1.3))
    for _ in range(layout.integers(2, 7)):
        corners = (content.uniform(0.08, 0.92, (content.integers(3, 6), 2)) * images.size_of(sheet)).astype(np.int32)
        cv2.fillPoly(sheet, [cv2.convexHull(corners)], content.integers(0, 220, 3).tolist(), cv2.LINE_AA)
    return sheet


def _framed(layout: Rng, modules: np.ndarray, quiet: float) -> np.ndarray:
    border = int(480 * layout.uniform(0.2, 1) * quiet)
    return images.to_bgr(
        np.pad(cv2.resize(modules, (480, 480), interpolation=cv2.INTER_NEAREST), border, constant_values=255)
    )


def qr(layout: Rng, content: Rng, _art: Art) -> np.ndarray:
    text = words(layout, layout.integers(4, 45)) + "".join(
        content.choice(list("0123456789abcdef"), layout.integers(3, 14))
    )
    return _framed(layout, cv2.QRCodeEncoder.create().encode(text), 0.08)


def marker(layout: Rng, content: Rng, _art: Art) -> np.ndarray:
    bits = content.integers(0, 2, [layout.integers(4, 8)] * 2, np.uint8) * 255
    return _framed(layout, np.pad(bits, 1), 0.2)


def form(layout: Rng, content: Rng, _art: Art) -> np.ndarray:
    """Thin rules, boxes and small labels."""
    sheet, rows, weight = blank(layout, 1000, (0.68, 0.78)), layout.integers(12, 30), int(layout.integers(1, 3))
    write(sheet, (0.06, 0.03, layout.uniform(0.4, 0.9), 0.08), layout.uniform(28, 44), layout, layout)
    edges, (width, height) = np.linspace(0.11, 0.95, rows + 1), images.size_of(sheet)
    for top, bottom in itertools.pairwise(edges):
        cuts = [0.06, *np.sort(content.uniform(0.25, 0.8, content.integers(3))), 0.94]
        for left, right in itertools.pairwise(cuts):
            corners = (int(left * width), int(top * height)), (int(right * width), int(bottom * height))
            cv2.rectangle(sheet, *corners, (40, 40, 40), weight)
            write(
                sheet,
                (left + 0.008, top + 0.004, left + content.uniform(0.05, 0.18), top + 0.022),
                15,
                np.random.default_rng(rows),
                content,
            )
    return sheet


def drawing(layout: Rng, content: Rng, _art: Art) -> np.ndarray:
    """A colouring page."""
    sheet, weight = blank(layout, 800, (0.7, 1)), int(layout.integers(2, 6))
    for radius in np.sort(content.uniform(15, 150, layout.integers(15, 60)))[::-1]:
        shape = (
            content.uniform(0.12, 0.88, 2) * images.size_of(sheet),
            2 * radius * content.uniform(0.4, 1, 2),
            content.uniform(0, 180),
        )
        cv2.ellipse(sheet, shape, (250, 250, 250), -1)
        cv2.ellipse(sheet, shape, (20, 20, 20), weight, cv2.LINE_AA)
    return sheet


def mirror(layout: Rng, content: Rng, art: Art) -> np.ndarray:
    """A picture with something symmetric in it, as a face or a building is, either way round."""
    sheet = photo(layout, layout, art)
    top, bottom, half = (
        np.array([*np.sort(layout.uniform(0, 1, 2)), layout.uniform(0.05, 0.25)])
        * (len(sheet), len(sheet), sheet.shape[1])
    ).astype(int)
    middle = sheet.shape[1] // 2
    sheet[top:bottom, middle - half : middle] = sheet[top:bottom, ::-1][:, middle - half : middle]
    return np.ascontiguousarray(sheet[:, ::-1]) if content.bit_generator.seed_seq.entropy[-1] % 2 else sheet


KINDS = {kind.__name__: kind for kind in (photo, page, card, cover, sign, emblem, qr, marker, form, drawing, mirror)}


def make(kind: str, layout: int, content: int, art: Art) -> np.ndarray:
    return KINDS[kind](np.random.default_rng([layout]), np.random.default_rng([layout, 1, content]), art)
