"""Lets Jupyter show our results. `render.notebook` registers how, so that the core does not depend on drawing."""

import functools
from typing import Any

import numpy as np


@functools.singledispatch
def to_html(result: object) -> str | None:
    raise NotImplementedError(type(result))


class Displayable:
    def _repr_html_(self) -> str | None:
        return to_html(self)


class Drawn(np.ndarray, Displayable):
    """A BGR array that shows as a picture. What is computed from it is a plain array."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array
