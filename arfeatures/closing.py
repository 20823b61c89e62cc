"""The life cycle of objects that hold a context, threads or files."""

import threading
import weakref
from collections.abc import Callable
from typing import Self

from arfeatures.errors import ArFeaturesError


class Closing:
    """Adds `close` and `with`. A subclass names its clean-up with `_close_with`."""

    _release: Callable[[], None] | None = None

    def close(self) -> None:
        """Free everything held. Closing twice does no harm."""
        release, self._release = self._release, None
        if release and self._finalizer.detach():  # only one of two racing threads gets it
            release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _close_with(self, release: Callable[[], None], when_collected: bool = False) -> None:
        """`release` must not refer to `self`. A host's context may be gone by collection time, so that is optional."""
        self._release = release
        self._finalizer = weakref.finalize(self, _release_elsewhere, release if when_collected else None)
        self._finalizer.atexit = False

    def _check_open(self) -> None:
        if self._release is None:
            raise ArFeaturesError(f"this {type(self).__name__} is closed")


def _release_elsewhere(release: Callable[[], None] | None) -> None:
    # The collector may run on the very thread that the release would wait for.
    if release and threading.main_thread().is_alive():
        threading.Thread(target=release).start()
