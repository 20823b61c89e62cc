"""The copy of its picture that a target carries, to verify and follow it by."""

import io
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from arfeatures import images
from arfeatures.errors import ArFeaturesError
from arfeatures.images import Size

MAX_SIDE = 1024  # pixels kept of the long side
LARGE_SIDE = 2560  # the same, of large artwork: a source at least that long, with detail that MAX_SIDE would lose
LOST_DETAIL = 4.0  # grey levels, as a root mean square, in half of such a source's parts
JPEG_QUALITY = 72
LIGHT_GROUND, DARK_GROUND = 235, 20  # grey levels on which a transparent picture is described


@dataclass(frozen=True)
class Picture:
    """Encoded, so that a large catalogue stays small in memory."""

    size: Size
    colour: bytes  # JPEG
    opacity: bytes = b""  # grey PNG; empty when all of the picture counts

    @classmethod
    def encode(cls, pixels: np.ndarray, mask: np.ndarray | None = None) -> Picture:
        """From an 8-bit image, and a grey mask that is 0 outside the target."""
        size = images.scaled_size(images.size_of(pixels), min(1, _side_to_keep(pixels) / max(pixels.shape[:2])))
        if pixels.ndim == 3 and pixels.shape[2] == 4 and pixels[..., 3].min() < 255:
            alpha = pixels[..., 3]
            mask = alpha if mask is None else np.minimum(alpha, images.resize(mask, images.size_of(alpha)))
        opacity = b""
        if mask is not None and mask.min() < 255:
            # Premultiplied, so that whatever colour hides under transparent pixels never bleeds out.
            pixels = images.to_bgr(pixels)
            pixels = cv2.multiply(pixels, images.to_bgr(images.resize(mask, images.size_of(pixels))), scale=1 / 255)
            opacity = cv2.imencode(".png", images.resize(mask, size), [cv2.IMWRITE_PNG_COMPRESSION, 6])[1].tobytes()
        options = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
        return cls(
            size, cv2.imencode(".jpg", images.to_bgr(images.resize(pixels, size)), options)[1].tobytes(), opacity
        )

    @property
    def grounds(self) -> tuple[int, ...]:
        """The greys that this picture may be printed on. Its outline looks different on each."""
        return (LIGHT_GROUND, DARK_GROUND) if self.opacity else (LIGHT_GROUND,)

    def mask(self) -> np.ndarray | None:
        return self._decode(self.opacity, "PNG", "L") if self.opacity else None

    def grey(self, ground: int = LIGHT_GROUND) -> np.ndarray:
        return self._on(ground, self._decode(self.colour, "JPEG", "L"))

    def bgr(self, ground: int = LIGHT_GROUND, side: int | None = None) -> np.ndarray:
        """With a `side`, it may come reduced, as long as both sides are twice that."""
        return self._on(ground, cv2.cvtColor(self._decode(self.colour, "JPEG", "RGB", side), cv2.COLOR_RGB2BGR))

    def _on(self, ground: int, pixels: np.ndarray) -> np.ndarray:
        if (mask := self.mask()) is None:
            return pixels
        mask = images.resize(mask, images.size_of(pixels))
        return cv2.addWeighted(pixels, 1, 255 - (images.to_bgr(mask) if pixels.ndim == 3 else mask), ground / 255, 0)

    def _decode(self, data: bytes, kind: str, mode: str, side: int | None = None) -> np.ndarray:
        try:
            with Image.open(io.BytesIO(data), formats=[kind]) as image:
                if image.size != self.size:
                    raise ValueError("it has the wrong size")
                image.draft(mode, (2 * side, 2 * side) if side else None)  # a JPEG's luma needs no colour conversion
                return np.array(image.convert(mode))
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise ArFeaturesError(f"a target's stored picture is corrupt: {error}") from error


def _side_to_keep(pixels: np.ndarray) -> int:
    if max(size := images.size_of(pixels)) < LARGE_SIDE:
        return MAX_SIDE
    side = min(round(max(size) / 24), *size)
    corners = np.rint((np.indices((5, 5)).reshape(2, -1).T + 0.5) / 5 * np.subtract(size, side)).astype(int)
    losses = []
    for left, top in corners.tolist():
        part = images.resize(
            images.to_grey(pixels[top : top + side, left : left + side]), (max(side * LARGE_SIDE // max(size), 1),) * 2
        )
        reduced = images.resize(part, images.scaled_size(images.size_of(part), MAX_SIDE / LARGE_SIDE))
        losses.append(cv2.norm(part, cv2.resize(reduced, part.shape, interpolation=cv2.INTER_CUBIC)) / len(part))
    return LARGE_SIDE if np.median(losses) > LOST_DETAIL else MAX_SIDE


def band_pass(grey: np.ndarray, fine: float, coarse: float) -> np.ndarray:
    """The detail between two blurs, given as sigmas in pixels."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), fine)
    return smooth - cv2.blur(smooth, (2 * round(1.7 * coarse) + 1,) * 2)
