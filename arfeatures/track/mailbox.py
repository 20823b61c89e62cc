"""A worker that only ever takes the newest job."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

from arfeatures.workers import Workers


class Mailbox[T]:
    """At most one job runs and one waits. A newer job replaces the waiting one, whose future gets the newer result.

    Cancelling that future instead would raise CancelledError in whichever asyncio task awaits it.
    """

    def __init__(self) -> None:
        self._thread = Workers("arfeatures-tracker")
        self._lock = threading.Lock()
        self._job: Callable[[], T] | None = None
        self._futures: list[Future[T]] = []

    def post(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            if self._job is None:
                self._thread.submit(self._run_newest)  # raises once closed
            self._job = job
            self._futures.append(future)
        return future

    def close(self, wait: bool) -> None:
        """Finish what was posted. A job's own callback may call this too."""
        self._thread.close(wait)

    def _run_newest(self) -> None:
        with self._lock:
            job, posted, self._job, self._futures = self._job, self._futures, None, []
        futures = [future for future in posted if future.set_running_or_notify_cancel()]
        if job is None or not futures:
            return
        try:
            result = job()
        except BaseException as error:
            for future in futures:
                future.set_exception(error)
        else:
            for future in futures:
                future.set_result(result)
