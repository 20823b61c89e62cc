"""The pixels of a level around one patch, as grey floats. A colour frame is converted only there."""

import numpy as np

from arfeatures.luma import load_luma
from arfeatures.native import helper, inlined
from arfeatures.register.frame import Level
from arfeatures.simd import LANES, load, local, prefetch, store

WINDOW = LANES  # pixels a side
WINDOW_AREA = WINDOW * WINDOW
_ROW_BYTES = 3 * WINDOW


@helper
def read(level: Level, left: int, top: int, first_row: int, end_row: int, window: np.ndarray) -> None:
    """Some rows of the window whose corner that is. The level's edges repeat."""
    (height, width, channels), edge = level.pixels.shape, local(_ROW_BYTES, np.uint8)
    for row in range(first_row, end_row):
        line = level.pixels[np.uint64(min(max(top + row, 0), height - 1))]
        if 0 <= left <= width - WINDOW:
            _convert(line, left * channels, channels, window, row)
        else:
            for column in range(WINDOW):
                for k in (0, channels // 2, channels - 1):
                    edge[column * channels + k] = line[min(max(left + column, 0), width - 1), k]
            _convert(edge, 0, channels, window, row)


@inlined
def _convert(line: np.ndarray, start: int, channels: int, window: np.ndarray, row: int) -> None:
    store(window, row * WINDOW, load(line, start) if channels == 1 else load_luma(line, start))


@helper
def request(level: Level, point: np.void, rows: int) -> None:
    """Have so many rows around a point fetched from memory, while other work goes on."""
    _, width, channels = level.pixels.shape
    x, y = int((point["x"] - level.left) / level.step), int((point["y"] - level.top) / level.step)
    for row in range(y + 1 - rows // 2, y + 1 + rows // 2):
        prefetch(level.pixels, (row * width + x - WINDOW // 2) * channels)
        prefetch(level.pixels, (row * width + x + WINDOW // 2) * channels)
