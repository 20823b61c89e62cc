"""Which of a folder's files are pictures, and their order."""

import re
import warnings
from decimal import Decimal
from pathlib import Path

from arfeatures.errors import ArFeaturesError, InputWarning
from arfeatures.io.files import named_errors
from arfeatures.io.pictures import SUFFIXES

NAMED_FILES = 20  # in one warning
_SYSTEM_FILES = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "icon\r", "$recycle.bin", "@eadir"}


def pictures_in(folder: Path) -> list[Path]:
    """A folder's pictures, in natural order. Whatever else it holds is named in a warning, unless it is hidden."""
    with named_errors(folder):
        visible = [p for p in folder.iterdir() if not p.name.startswith(".") and p.name.lower() not in _SYSTEM_FILES]
    found = [path for path in visible if path.suffix.lower() in SUFFIXES and not path.is_dir()]
    unused = sorted(path.name for path in {*visible} - {*found})
    listed = ", ".join(map(repr, unused[:NAMED_FILES])) + f" and {len(unused) - NAMED_FILES} more" * (
        len(unused) > NAMED_FILES
    )
    if not found:
        raise ArFeaturesError(f"{folder}: no pictures in this folder" + f", only {listed}" * bool(unused))
    if unused:
        warnings.warn(f"{folder}: not pictures, so not used: {listed}", InputWarning, stacklevel=2)
    return natural_order(found)


def natural_order(paths: list[Path]) -> list[Path]:
    """frame2 comes before frame10, and 10.05 before 10.1.

    Names such as take1.1 and take1.10 would be one decimal number, so there the dot separates two counters.
    """
    stems = {path.stem.lower() for path in paths}
    keys = {stem: _split(stem, r"(\d+(?:\.\d+)?)") for stem in stems}
    if len(set(keys.values())) < len(stems):
        keys = {stem: _split(stem, r"(\d+)") for stem in stems}
    return sorted(paths, key=lambda path: (keys[path.stem.lower()], path.name))


def _split(stem: str, number: str) -> tuple[str | Decimal, ...]:
    return tuple(Decimal(part) if index % 2 else part for index, part in enumerate(re.split(number, stem)))
