"""Lets Jupyter show our results. `render.notebook` registers how, so that the core does not depend on drawing."""

from __future__ import annotations

import functools


@functools.singledispatch
def to_html(result: object) -> str:
    raise NotImplementedError(type(result))


class Displayable:
    def _repr_html_(self) -> str:
        return to_html(self)
