"""What a backend does, and which one to use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

import moderngl
import numpy as np

from arfeatures.detect.layout import Layout
from arfeatures.detect.region import Sampling
from arfeatures.errors import ArFeaturesError, BackendError
from arfeatures.gl.context import best_driver, forked_from_gl

T = TypeVar("T")
BackendName: TypeAlias = Literal["auto", "gl", "cpu"]
Frame: TypeAlias = np.ndarray | moderngl.Texture
KEPT_PYRAMIDS = 4  # frame sizes whose memory is held at once


class Backend(Protocol):
    """The dense image passes. `localize`, `patches` and `pyramid` read what the last `extrema` built."""

    def run(self, work: Callable[[], T]) -> T:
        """Do work that calls several passes, in one visit to wherever they run."""

    def ingest(self, frame: Frame, sampling: Sampling) -> np.ndarray:
        """A resampled region: (h, w) grey or (h, w, 3) BGR."""

    def extrema(self, frame: Frame, sampling: Sampling, layout: Layout) -> np.ndarray:
        """The cell table (cells, 2): the strongest response, or 0, and its index within the cell."""

    def localize(self, listed: np.ndarray) -> np.ndarray:
        """For rows that start x, y, layer, octave: their 27 neighbours (n, 27), less the centre."""

    def patches(self, listed: np.ndarray) -> np.ndarray:
        """For rows of x, y, level, octave, sigma, gain, sorted by octave: their rings (n, PATCH_SAMPLES), uint8."""

    def pyramid(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Each octave's Gaussians and differences, (levels, height, width)."""

    def close(self) -> None: ...


def choose(name: BackendName, ctx: Any = None, in_new_process: bool = False) -> Literal["gl", "cpu"]:
    """Resolve "auto": a host's context or a hardware GPU, else the CPU, which is faster than software OpenGL."""
    if name not in ("auto", "gl", "cpu"):
        raise ArFeaturesError(f"backend must be 'auto', 'gl' or 'cpu', not {name!r}")
    if ctx is not None:
        if name == "cpu":
            raise ArFeaturesError("ctx= runs in OpenGL, so it cannot go with backend='cpu'")
        return "gl"
    if name != "auto":
        return name
    try:
        return "gl" if best_driver().hardware and (in_new_process or not forked_from_gl()) else "cpu"
    except BackendError:
        return "cpu"
