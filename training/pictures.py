"""Training pictures: public-domain and CC0 photographs that ship with scikit-image, and generated artwork."""

import functools
import string

import cv2
import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageFont

SIDE = 448  # pixels
PHOTOGRAPHS = (
    *("astronaut", "camera", "chelsea", "coffee", "rocket") * 3,
    *("brick", "coins", "grass", "gravel", "hubble_deep_field", "immunohistochemistry", "retina", "text"),
)


@functools.cache
def _photograph(name: str) -> np.ndarray:
    return np.atleast_3d(getattr(skimage.data, name)()).astype(np.float32)


def _ripple(rng: np.random.Generator, cells: int) -> np.ndarray:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def photograph(rng: np.random.Generator) -> np.ndarray:
    """A photograph, bent and recoloured so that no patch is seen twice."""
    colour = _photograph(rng.choice(PHOTOGRAPHS))
    grey = colour @ rng.dirichlet([0.6] * colour.shape[2]).astype(np.float32)
    y, x = np.mgrid[:SIDE, :SIDE].astype(np.float32) * rng.uniform(0.7, 1.6, (2, 1, 1)).astype(np.float32)
    x, y = (at + int(rng.integers(1000)) + 8 * _ripple(rng, 6) + _ripple(rng, 24) for at in (x, y))
    bent = 255 * (cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) / 255) ** rng.uniform(0.6, 1.6)
    return 255 - bent if rng.random() < 0.3 else bent


def leaves(rng: np.random.Generator) -> np.ndarray:
    """Overlapping shapes and strokes, whose sizes follow a power law as in nature."""
    canvas = np.full((SIDE, SIDE), rng.integers(256), np.uint8)
    radii = rng.uniform(2, 8) / np.sqrt(rng.uniform(0.002, 1, rng.integers(100, 1500)))
    for radius in np.sort(radii)[::-1]:
        corners = rng.uniform(0, SIDE, 2) + radius * rng.normal(size=(rng.integers(3, 7), 2)) * rng.uniform(0.3, 1, 2)
        points, shade, kind = corners.astype(np.int32), int(rng.integers(256)), rng.random()
        if kind < 0.45:
            cv2.fillPoly(canvas, [points], shade, cv2.LINE_AA)
        elif kind < 0.85:
            axes = (int(radius), int(radius * rng.uniform(0.2, 1)))
            cv2.ellipse(canvas, points[0].tolist(), axes, rng.uniform(0, 180), 0, 360, shade, -1, cv2.LINE_AA)
        else:
            cv2.polylines(canvas, [points], False, shade, int(rng.integers(1, 4)), cv2.LINE_AA)
    clouds = sum(_ripple(rng, cells) * cells ** -rng.uniform(0.2, 0.6) for cells in (4, 9, 20, 45, 100, 220))
    return canvas * rng.uniform(0.3, 0.9) + 30 + rng.uniform(0, 50) * clouds


def picture(rng: np.random.Generator) -> np.ndarray:
    """A float32 grey picture: a photograph, shapes or a collage, sometimes lettered."""
    result = photograph(rng) if rng.random() < 0.65 else leaves(rng)
    if rng.random() < 0.4:
        share = (0.5 + rng.uniform(0.3, 20) * _ripple(rng, rng.integers(3, 12))).clip(0, 1)
        result = share * result + (1 - share) * photograph(rng)
    if rng.random() < 0.3:
        contrast = rng.uniform(0, 1)
        page = Image.fromarray((contrast * result + (1 - contrast) * rng.uniform(0, 255)).clip(0, 255).astype(np.uint8))
        top, draw = 0, ImageDraw.Draw(page)
        while top < SIDE:
            height = int(np.exp(rng.uniform(2.4, 4.4)))
            words = "".join(rng.choice(list(rng.choice([string.ascii_lowercase, string.ascii_uppercase]) + "   "), 40))
            font, stroke = ImageFont.load_default(height), int(rng.integers(1 + height // 18))
            draw.text((rng.uniform(-20, 150), top), words, int(rng.integers(256)), font, stroke_width=stroke)
            top += int(height * rng.uniform(1, 2.2))
        result = np.asarray(page)
    return result.clip(0, 255).astype(np.float32)
