"""Where content lies on a target's picture."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from arfeatures.errors import ArFeaturesError
from arfeatures.io.pictures import ImageLike
from arfeatures.render.content import Model

type Fit = Literal["contain", "cover", "stretch"]
FITS = get_args(Fit.__value__)


@dataclass(frozen=True, eq=False)
class Layer:
    """Content in a box on a target, for `Compositor.place`.

    Parameters
    ----------
    content
        An image; the path of a video, an animation or a model; or a `Model`. Transparency is kept.
    offset
        (right, up) from the picture's centre to the box's, as shares of its width and height. The box may overhang.
    size
        The box's (width, height) as such shares, or one number for both. A model is scaled by the smaller.
    fit
        "contain" shows all of the content and "cover" fills the box, both in its own shape; "stretch" distorts it.
    """

    content: ImageLike | Model
    offset: tuple[float, float] = (0.0, 0.0)
    size: float | tuple[float, float] = 1.0
    fit: Fit = "contain"

    def __post_init__(self) -> None:
        if self.fit not in FITS:
            raise ArFeaturesError(f"fit is one of {', '.join(FITS)}, not {self.fit!r}")
        try:
            valid = np.shape(self.offset) == (2,) and np.isfinite([*self.offset, *self.extent]).all()
        except TypeError, ValueError:
            valid = False
        if not (valid and self.extent.min() > 0):
            raise ArFeaturesError(
                f"offset is two numbers and size one or two above 0, not {self.offset} and {self.size}"
            )

    @property
    def extent(self) -> np.ndarray:
        return np.broadcast_to(np.asarray(self.size, float), 2)

    def rectangles(self, content_aspect: float, face_aspect: float) -> tuple[np.ndarray, np.ndarray]:
        """Where all of the content would lie, and the part of that which is shown.

        Each is a top left and a bottom right corner, from 0 to 1 over the picture.
        """
        whole, shape = self.extent, np.array([content_aspect / face_aspect, 1])
        if self.fit != "stretch":
            whole = shape * (min if self.fit == "contain" else max)(self.extent / shape)
        centre = 0.5 + np.multiply(self.offset, (1, -1))
        return centre + np.outer((-0.5, 0.5), whole), centre + np.outer((-0.5, 0.5), np.minimum(whole, self.extent))
