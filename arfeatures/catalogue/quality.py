"""How well a picture will track, and what would improve it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np

from arfeatures import images
from arfeatures.catalogue.picture import Picture
from arfeatures.catalogue.repeats import REPETITIVE, find_repeats
from arfeatures.images import Size

SIDES = (20, 40, 160)  # pixels: sides of squares with the picture's area, as seen from far to near
SIDE_WEIGHTS = (0.55, 0.3, 0.15)  # bold shapes are what outlasts distance, blur and noise
HALF_SLOPE = 15.0  # grey levels per pixel, along a corner's weakest direction, that count as half of full detail
BLANK_SLOPE = 0.35  # the same measure: below it, at every distance, there is nothing to follow
FULL_DETAIL = 0.42  # the mean detail that scores 100
SPARSE_EXPONENT = 0.7  # below 1, because a few strong marks, such as lettering, already track well
PLAIN_SCORE = 40
LOPSIDED = 0.2  # the share of detail in the poorer half below which that half is named
SEEN_ARC = 2.0  # radians of a wrapped label that one view shows well
SMALL = 200  # pixels along the side of a square with the source's area


@dataclass(frozen=True, eq=False)
class Quality:
    """How well a picture will track."""

    score: int  #: from 0 to 100; aim for 50 or more
    advice: tuple[str, ...]  #: a reason and its remedy for each weakness
    heatmap: np.ndarray = field(repr=False)  #: float32 from 0 to 1, in the picture's shape: where it has usable detail


def is_blank(greys: list[np.ndarray]) -> bool:
    """Of a picture on each of its grounds."""
    return all(slopes.max() < BLANK_SLOPE for grey in greys for slopes in _slopes(grey))


def combined(faces: dict[str, Quality]) -> Quality:
    """Of a target: its faces' mean score, their advice under their names, and the first one's heatmap."""
    advice = (f"{name}: {line}" if name else line for name, own in faces.items() for line in own.advice)
    return Quality(
        round(np.mean([own.score for own in faces.values()])), tuple(advice), next(iter(faces.values())).heatmap
    )


def rate(picture: Picture, size: Size, wrapped: float = 0.0) -> Quality:
    """`size` is the source image's. The picture goes so many radians around an axis."""
    grey = max((picture.grey(ground) for ground in picture.grounds), key=np.std)
    slopes = list(_slopes(grey))
    details = [images.resize(each / (each + HALF_SLOPE), images.size_of(slopes[-1])) for each in slopes]
    heatmap = np.average(details, axis=0, weights=SIDE_WEIGHTS).astype(np.float32).clip(0, 1)
    total, (height, width) = heatmap.sum() + 1e-6, heatmap.shape
    left, top = heatmap[:, : width // 2].sum() / total, heatmap[: height // 2].sum() / total
    poorest, side = min((left, "left"), (1 - left, "right"), (top, "top"), (1 - top, "bottom"))
    repetition = max((repeat.correlation for repeat in find_repeats(grey)), default=0.0)
    source_side = (size[0] * size[1]) ** 0.5
    richness = 100 * min(heatmap.mean() / FULL_DETAIL, 1) ** SPARSE_EXPONENT
    factors = (
        np.interp(poorest, (0, 1.5 * LOPSIDED), (0.6, 1)),
        np.interp(repetition, (REPETITIVE, 1.8 * REPETITIVE), (1, 0.15)),
        np.interp(source_side, (0, SMALL), (0, 1)),
    )
    weaknesses = {
        "Too plain: add contrasting detail, such as a photo, lettering or line art.": richness < PLAIN_SCORE,
        "Repetitive: its parts can be mistaken for each other, so add irregular, unique detail.": repetition
        > REPETITIVE,
        f"The features are on one side: add detail to the {side} half, or crop it.": poorest < LOPSIDED
        and richness > 5,
        f"Too small: compile a source of at least {SMALL}x{SMALL} pixels, better twice that.": source_side < SMALL,
    }
    if wrapped > SEEN_ARC:  # each side must do alone
        columns = heatmap.mean(axis=0)
        sides = np.convolve(columns, np.ones(span := max(int(len(columns) * SEEN_ARC / wrapped), 1)) / span, "valid")
        start, end = (sides.argmin() + np.array([0, span])) / len(columns)
        weak = sides.min() < min(2 * LOPSIDED * sides.max(), FULL_DETAIL / 2)
        weaknesses[f"One side is weak: add detail between {start:.0%} and {end:.0%} of the label's width."] = weak
    return Quality(
        round(richness * np.prod(factors)), tuple(text for text, found in weaknesses.items() if found), heatmap
    )


def _slopes(grey: np.ndarray) -> Iterator[np.ndarray]:
    size = images.size_of(grey)
    views = (
        images.resize(grey, images.scaled_size(size, min(side / grey.size**0.5, 4 * side / max(size))))
        for side in SIDES
    )
    # OpenCV divides gradients by 255, and its Sobel filter doubles them.
    return (127.5 * np.sqrt(cv2.cornerMinEigenVal(view, 5).clip(0)) for view in views)
