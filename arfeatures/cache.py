"""A cache that is bounded in bytes."""

import threading
from collections.abc import Callable, Hashable
from typing import Protocol


class Weighed(Protocol):
    @property
    def nbytes(self) -> int: ...


ENTRY_BYTES = 4000  # counted for each entry, so that empty ones are bounded too


class Cache[K: Hashable, V: Weighed]:
    """Keeps what was used last. Threads may share it; two that miss together both do the work."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._bytes, self._lock = capacity, 0, threading.Lock()
        self._entries: dict[K, tuple[V, int]] = {}

    def get(self, key: K, make: Callable[[], V]) -> V:
        with self._lock:
            if entry := self._entries.pop(key, None):
                self._entries[key] = entry
                return entry[0]
        value = make()
        with self._lock:
            if key not in self._entries:
                self._entries[key] = value, (size := value.nbytes + ENTRY_BYTES)
                self._bytes += size
            while self._bytes > self._capacity and len(self._entries) > 1:
                self._drop(next(iter(self._entries)))
        return value

    def keep_only(self, is_wanted: Callable[[K], bool]) -> None:
        with self._lock:
            for key in [key for key in self._entries if not is_wanted(key)]:
                self._drop(key)

    def _drop(self, key: K) -> None:
        self._bytes -= self._entries.pop(key)[1]
