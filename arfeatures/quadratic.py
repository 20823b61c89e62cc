"""The quadratic through a row-major 3x3 block: nine numbers in compiled loops, or nine arrays in Python."""

from typing import Any

from numba.extending import register_jitable


@register_jitable
def derivatives(block: Any) -> tuple[Any, ...]:
    """At its centre: x, y, xx, yy and xy."""
    x, y, xy = (block[5] - block[3]) / 2, (block[7] - block[1]) / 2, (block[0] - block[2] - block[6] + block[8]) / 4
    return x, y, block[3] + block[5] - 2 * block[4], block[1] + block[7] - 2 * block[4], xy


@register_jitable
def quadratic_peak(block: Any) -> tuple[Any, Any]:
    """The offset in x and y of its stationary point; 0 if there is none."""
    x, y, xx, yy, xy = derivatives(block)
    determinant = xx * yy - xy * xy
    scale = (determinant != 0) / (determinant + (determinant == 0))
    return scale * (xy * y - yy * x), scale * (xy * x - xx * y)
