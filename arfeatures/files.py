"""Reading and writing files, with errors that name them."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from arfeatures.errors import ArFeaturesError


@contextlib.contextmanager
def named_errors(path: str | os.PathLike) -> Iterator[None]:
    """Turn the system's errors into ours, and put the file's name in front."""
    if not isinstance(path, str | os.PathLike):
        raise ArFeaturesError(f"a path is needed, not {type(path).__name__}")
    try:
        yield
    except (OSError, ArFeaturesError) as error:
        reason = getattr(error, "strerror", None)
        raise ArFeaturesError(f"{path}: {reason.lower() if reason else error}") from error


@contextlib.contextmanager
def replacing(path: str | os.PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    with named_errors(path):
        final = Path(path).resolve()
        draft = final.with_name(f".{secrets.token_hex(6)}.part")
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if final.exists():
                shutil.copymode(final, draft)
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
