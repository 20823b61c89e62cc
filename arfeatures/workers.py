"""Threads that run jobs in order."""

import atexit
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from arfeatures.errors import ArFeaturesError


class Job[T]:
    """Like a Future, which Ctrl-C can leave locked for good, and which costs several times as much."""

    def __init__(self) -> None:
        self.ended: float | None = None  #: by `time.perf_counter`
        self._value: T
        self._error: BaseException | None = None
        self._running = threading.Lock()
        self._running.acquire()

    def wait(self, seconds: float = -1) -> None:
        if self.ended is None and self._running.acquire(timeout=seconds):
            self._running.release()

    def result(self) -> T:
        self.wait()
        if self._error:
            raise self._error
        return self._value

    def run(self, work: Callable[..., T], arguments: tuple[Any, ...]) -> None:
        _unfinished.add(self)
        try:
            self._value = work(*arguments)
        except BaseException as error:
            self._error = error
        _unfinished.discard(self)
        self.ended = time.perf_counter()
        self._running.release()


_unfinished: set[Job] = set()


class Workers:
    """Like ThreadPoolExecutor, which refuses all work once the main thread has ended. These serve to the end."""

    def __init__(self, name: str, count: int = 1) -> None:
        self._jobs: queue.SimpleQueue = queue.SimpleQueue()
        self._threads = [threading.Thread(None, _serve, name, (self._jobs,), daemon=True) for _ in range(count)]
        self._lock, self._closed = threading.RLock(), False
        for thread in self._threads:
            thread.start()
        weakref.finalize(self, self._jobs.put, None).atexit = False

    def submit[T](self, work: Callable[..., T], *arguments: Any) -> Job[T]:
        job: Job[T] = Job()
        with self._lock:
            if self._closed:
                raise ArFeaturesError("this tracker, detector or compositor is closed")
            self._jobs.put((job, work, arguments))
        return job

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
        Job.run(*job)
        del job  # an idle thread must keep nothing alive
    jobs.put(None)  # for the next thread


@atexit.register
def _wait_for_jobs() -> None:
    """Python would unload a driver under a running job. A job may leave another behind, hence the rounds."""
    for _ in range(3):
        for job in _unfinished.copy():
            job.wait()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unfinished.clear)
