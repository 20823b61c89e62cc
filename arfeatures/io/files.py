"""Reading and writing files, with errors that name them."""

import contextlib
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from arfeatures.errors import ArFeaturesError


class FileError(ArFeaturesError):
    """One that already names its file."""


@contextlib.contextmanager
def named_errors(path: str | os.PathLike) -> Iterator[None]:
    """Turn the system's errors into ours, and put the file's name in front."""
    if not isinstance(path, str | os.PathLike):
        raise ArFeaturesError(f"a path is needed, not {type(path).__name__}")
    try:
        yield
    except FileError:
        raise
    except (OSError, ArFeaturesError) as error:
        reason = getattr(error, "strerror", None)
        raise ArFeaturesError(f"{path}: {reason.lower() if reason else error}") from error


def partial_name(path: Path) -> Path:
    """A free name beside `path`, for incomplete work that must not take its place."""
    candidate, number = path.with_stem(f"{path.stem}.partial"), 1
    while os.path.lexists(candidate):
        number += 1
        candidate = path.with_stem(f"{path.stem}.partial{number}")
    return candidate


class Draft:
    """An empty file at `.path`, which takes the place of `final` on `commit`.

    A `live` draft is written at the final name when that costs no earlier file, so that it can be watched as it grows.
    """

    def __init__(self, final: str | os.PathLike, live: bool = False) -> None:
        self.final = Path(final).resolve()
        self._earlier = self.final.stat() if self.final.exists() else None
        self._is_pipe = self.final.is_fifo() or self.final.is_char_device()
        in_place = self._is_pipe or (live and not self._earlier)
        self.path = self.final if in_place else self.final.with_name(f".{secrets.token_hex(6)}.part")
        if not self._is_pipe:
            self.path.touch(0o600 if self._earlier else 0o666, exist_ok=False)

    def commit(self, complete: bool = True) -> Path:
        """Give the draft its name. One that is not `complete` goes beside an earlier file, and not over it."""
        if self.path == self.final:
            return self.final
        with self.path.open("r+b") as file:
            os.fsync(file.fileno())
        if self._earlier:
            self._copy_access(self._earlier)
        return self.path.replace(self.final if complete else partial_name(self.final))

    def discard(self) -> None:
        if not self._is_pipe:
            self.path.unlink(missing_ok=True)

    def _copy_access(self, earlier: os.stat_result) -> None:
        mode = stat.S_IMODE(earlier.st_mode)
        if earlier.st_gid != self.path.stat().st_gid:
            try:
                os.chown(self.path, -1, earlier.st_gid)
            except PermissionError:
                mode &= ~stat.S_IRWXG  # those rights were another group's
        self.path.chmod(mode)


@contextlib.contextmanager
def replacing(path: str | os.PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    with named_errors(path):
        draft = Draft(path)
        try:
            with draft.path.open("wb") as file:
                yield file
            draft.commit()
        except BaseException:
            draft.discard()
            raise
