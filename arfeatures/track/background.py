"""A search that runs beside the frames that follow it."""

import time

from arfeatures.verify.verdict import Candidate
from arfeatures.workers import Job

SHORTEST = 1e-3  # seconds; doubling must get somewhere


class BackgroundSearch:
    """It is collected a fixed number of frames later, so that results never depend on timing.

    A caller that outruns it waits a little in each of those frames, not for all of it in the last.
    """

    def __init__(self, job: Job[list[Candidate]], frames: int, expected: float) -> None:
        """`expected` is how many seconds the last one took."""
        self._job, self._frames, self._passed = job, frames, 0
        self._started, self._expected = time.perf_counter(), expected

    @property
    def seconds(self) -> float:
        """That the next may be expected to take. One slow search is no rule."""
        return min(max((self._job.ended or time.perf_counter()) - self._started, SHORTEST), 2 * self._expected)

    def advance(self) -> list[Candidate] | None:
        """Call it once a frame, until it gives what was found."""
        self._passed += 1
        if self._passed == self._frames:
            return self._job.result()
        due = self._started + self._expected * self._passed / (self._frames - 1)
        self._job.wait(max(due - time.perf_counter(), 0))
        return None
