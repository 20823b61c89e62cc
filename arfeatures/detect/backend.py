"""What a backend does, and which one to use."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol

import moderngl
import numpy as np

from arfeatures.detect.layout import Layout
from arfeatures.detect.region import Sampling
from arfeatures.errors import ArFeaturesError, BackendError
from arfeatures.gl.context import best_driver, forked_from_gl

type BackendName = Literal["auto", "gl", "cpu"]
type Frame = np.ndarray | moderngl.Texture
KEPT_PYRAMIDS = 4  # frame sizes whose memory is held at once
#: The columns of a table of extrema. Before them stands the 3x3x3 neighbourhood, less the response.
RESPONSE, X, Y, LAYER, OCTAVE = range(27, COLUMNS := 32)


class Extrema(NamedTuple):
    """Finest octave first."""

    table: np.ndarray  # (n, COLUMNS) float32

    @property
    def responses(self) -> np.ndarray:
        """Bright blobs are positive."""
        return self.table[:, RESPONSE]


class Backend(Protocol):
    """The dense image passes. `patches`, `describe` and `pyramid` read what the last `extrema` built."""

    def run[T](self, work: Callable[[], T]) -> T:
        """Do work that calls several passes, in one visit to wherever they run."""

    def ingest(self, frame: Frame, sampling: Sampling) -> np.ndarray:
        """A resampled region: (h, w) grey or (h, w, 3) BGR."""

    def extrema(self, frame: Frame, sampling: Sampling, layout: Layout, count: int, mask: np.ndarray | None) -> Extrema:
        """Up to `count`, well spread, and only where the mask is not zero."""

    def patches(self, listed: np.ndarray) -> np.ndarray:
        """For rows of x, y, level, octave, sigma, gain, sorted by octave: their rings (n, PATCH_SAMPLES), uint8."""

    def describe(self, listed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For such rows: their angles in radians, and their unit descriptors."""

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
