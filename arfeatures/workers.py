"""Threads that run jobs in order."""

import atexit
import os
import queue
import threading
import weakref
from collections.abc import Callable
from concurrent import futures
from typing import Any

from arfeatures.errors import ArFeaturesError

_unfinished: set[futures.Future] = set()


class Workers:
    """Like ThreadPoolExecutor, which refuses all work once the main thread has ended. These serve to the end."""

    def __init__(self, name: str, count: int = 1) -> None:
        self._jobs: queue.SimpleQueue = queue.SimpleQueue()
        self._threads = [threading.Thread(None, _serve, name, (self._jobs,), daemon=True) for _ in range(count)]
        self._lock, self._closed = threading.RLock(), False
        for thread in self._threads:
            thread.start()
        weakref.finalize(self, self._jobs.put, None).atexit = False

    def submit[T](self, work: Callable[..., T], *arguments: Any) -> futures.Future[T]:
        future: futures.Future[T] = futures.Future()
        with self._lock:
            if self._closed:
                raise ArFeaturesError("this tracker, detector or compositor is closed")
            self._jobs.put((future, work, arguments))
        return future

    def close(self, wait: bool = True) -> None:
        """Finish the jobs submitted, and take no more. A job may call this too."""
        with self._lock:
            self._closed = True
            self._jobs.put(None)
        if wait and threading.current_thread() not in self._threads:
            for thread in self._threads:
                thread.join()


def _serve(jobs: queue.SimpleQueue) -> None:
    while job := jobs.get():
        _run(*job)
        del job  # an idle thread must keep nothing alive
    jobs.put(None)  # for the next thread


def _run(future: futures.Future, work: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    _unfinished.add(future)
    try:
        future.set_result(work(*arguments))
    except BaseException as error:
        future.set_exception(error)
    finally:
        _unfinished.discard(future)


@atexit.register
def _wait_for_jobs() -> None:
    """Python would unload a driver under a running job. A job may leave another behind, hence the rounds."""
    for _ in range(3):
        futures.wait(_unfinished.copy())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unfinished.clear)
