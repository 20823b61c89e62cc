"""Targets' names, which macOS spells with separate accents and keyboards with joined ones."""

import unicodedata
from collections.abc import Container
from typing import Any


def as_listed(name: str, names: Container[Any]) -> str:
    """The spelling of `name` that is among `names`, or else `name` itself."""
    if name in names or not isinstance(name, str):
        return name
    spellings = unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)
    return next((spelling for spelling in spellings if spelling in names), name)
