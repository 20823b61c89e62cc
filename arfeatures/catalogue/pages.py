"""Arrays in a file that is read only where it is used. Each page is checked the first time that it is."""

import mmap
import os
import zlib
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from arfeatures.errors import ArFeaturesError
from arfeatures.io.files import FileError
from arfeatures.io.records import require
from arfeatures.native import helper, jit

PAGE = 1024  # bytes under one checksum
ALIGNMENT = 64  # bytes
MAPPED_BYTES = 2_000_000  # a smaller file is read and checked whole, and so is independent of what becomes of it
_CHUNK = 4096 * PAGE


class Contents:
    """A file's bytes."""

    def __init__(self, file: BinaryIO) -> None:
        self.path, self._status = Path(file.name).absolute(), os.fstat(file.fileno())
        self.is_mapped = self._status.st_size >= MAPPED_BYTES
        file.seek(0)
        self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if self.is_mapped else file.read()

    def lies_at(self, path: str | os.PathLike) -> bool:
        return self.is_mapped and os.path.exists(path) and os.path.samestat(self._status, os.stat(path))

    def size(self) -> int:
        """As it is now. Reading a map past that would crash the process."""
        return self.data.size() if isinstance(self.data, mmap.mmap) else len(self.data)


class Pages:
    """So many pages from `start`. A checksum for each follows them, and then the `seal`: the CRC-32 of those."""

    def __init__(self, contents: Contents, start: int, count: int, seal: bytes) -> None:
        self.contents, self._start, self._seal = contents, start, seal
        self._end = start + count * (PAGE + 4) + len(seal)
        require(start >= 0 and count > 0 and not start % ALIGNMENT, "a segment is out of place")
        self._check_seal()
        self._words = np.frombuffer(contents.data, "<u4", count * (PAGE + 4) // 4, start)
        self._checked = np.zeros(count, np.uint8)

    def __len__(self) -> int:
        return len(self._checked)

    def table(self, offset: int, count: int, dtype: DTypeLike) -> Table:
        size = count * np.dtype(dtype).itemsize
        require(0 <= offset <= offset + size <= len(self) * PAGE and not offset % ALIGNMENT, "a table is out of place")
        return Table(np.frombuffer(self.contents.data, dtype, count, self._start + offset), self, offset)

    def check(self, spans: np.ndarray) -> None:
        """Those that hold any of these bytes: rows of start and stop."""
        self._check_seal()
        if not _check(self._words, self._checked, spans):
            raise self.corrupt("a checksum does not match")

    def corrupt(self, problem: str) -> ArFeaturesError:
        return FileError(f"{self.contents.path}: the file is corrupt: {problem}")

    def _check_seal(self) -> None:
        if self.contents.size() < self._end or self.contents.data[self._end - 4 : self._end] != self._seal:
            raise self.corrupt("it has been overwritten since it was opened, or is damaged. Open it again")


class Table:
    """An array, whose `rows` may be read only once they are checked. One in memory has no `pages`."""

    def __init__(self, rows: np.ndarray, pages: Pages | None = None, offset: int = 0) -> None:
        self.rows, self._pages, self._offset = rows.view(), pages, offset
        self.rows.flags.writeable = False  # so that a loop is compiled once for both kinds

    def __len__(self) -> int:
        return len(self.rows)

    def check(self, spans: ArrayLike) -> None:
        """Pairs of start and stop."""
        if self._pages and (spans := np.reshape(spans, (-1, 2)).astype(np.int64)).size:
            if spans.min() < 0 or spans.max() > len(self):
                raise self._pages.corrupt("it refers past the end of a table")
            self._pages.check(spans * (self.rows.nbytes // max(len(self), 1)) + self._offset)

    def take(self, indices: np.ndarray) -> np.ndarray:
        if self._pages:
            self.check(np.add.outer(indices, (0, 1)))
        return self.rows.take(indices, axis=0)

    def span(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        self.check((start, len(self) if stop is None else stop))
        return self.rows[start:stop]


class PageWriter:
    def __init__(self, file: BinaryIO) -> None:
        file.write(bytes(-file.tell() % ALIGNMENT))
        self.start, self.length = file.tell(), 0
        self._file, self._pending, self._sums = file, bytearray(), bytearray()

    def write(self, data: bytes | np.ndarray) -> None:
        raw = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else data.reshape(-1).view(np.uint8)
        for start in range(0, len(raw), _CHUNK):
            self._pending += raw[start : start + _CHUNK].data
            whole = bytes(self._pending[: len(self._pending) // PAGE * PAGE])
            del self._pending[: len(whole)]
            _fill_sums(np.frombuffer(whole, "<u4"), sums := np.empty(len(whole) // PAGE, "<u4"))
            self._file.write(whole)
            self._sums += sums.data
        self.length += len(raw)

    def align(self, multiple: int = ALIGNMENT) -> int:
        """Gives the offset reached."""
        self.write(bytes(-self.length % multiple))
        return self.length

    def finish(self) -> tuple[int, bytes]:
        """The number of pages, and their seal."""
        count, seal = self.align(PAGE) // PAGE, zlib.crc32(self._sums).to_bytes(4, "little")
        self._file.write(self._sums + seal)
        return count, seal


@helper
def _checksum(words: np.ndarray, page: int) -> int:
    """A search meets thousands of pages, so this is cheaper than a CRC. No change to a single word escapes it."""
    own, total = words[page * (PAGE // 4) :], np.uint32(1)
    for k in range(PAGE // 4):
        total = np.uint32(total + np.uint32(own[k] ^ own[k] >> 16) * np.uint32(2 * k + 1))
    return int(total)


@jit
def _fill_sums(words: np.ndarray, sums: np.ndarray) -> None:
    for page in range(len(sums)):
        sums[page] = _checksum(words, page)


@jit
def _check(words: np.ndarray, checked: np.ndarray, spans: np.ndarray) -> bool:
    for span in range(len(spans)):
        for page in range(spans[span, 0] // PAGE, (spans[span, 1] + PAGE - 1) // PAGE):
            if not checked[page]:
                if _checksum(words, page) != words[len(checked) * (PAGE // 4) + page]:
                    return False
                checked[page] = 1
    return True
