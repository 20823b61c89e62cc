"""Lets Jupyter show our results."""

from __future__ import annotations


class Displayable:
    def _repr_html_(self) -> str:
        from arfeatures.render.notebook import to_html  # only on display: the core does not depend on drawing

        return to_html(self)
