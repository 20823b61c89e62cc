"""A search that runs beside the frames that follow it."""

import time
from concurrent import futures

from arfeatures.verify.verdict import Candidate


class BackgroundSearch:
    """It is collected a fixed number of frames later, so that results never depend on timing.

    A caller that outruns it waits a little in each of those frames, not for all of it in the last.
    """

    def __init__(self, result: futures.Future[list[Candidate]], frames: int, expected: float) -> None:
        """`expected` is how many seconds the last one took."""
        self._result, self._frames, self._passed = result, frames, 0
        self._started = time.perf_counter()
        self._expected = self.seconds = expected
        result.add_done_callback(self._note_time)

    def advance(self) -> list[Candidate] | None:
        """Call it once a frame, until it gives what was found."""
        self._passed += 1
        if self._passed == self._frames:
            return self._result.result()
        due = self._started + self._expected * self._passed / (self._frames - 1)
        futures.wait([self._result], max(due - time.perf_counter(), 0))
        return None

    def _note_time(self, _: object) -> None:
        self.seconds = min(time.perf_counter() - self._started, 2 * self._expected)  # one slow search is no rule
