"""Timing, and Markdown tables."""

import resource
import sys
import time
from collections.abc import Callable, Iterable, Mapping

import numpy as np

#: The tables of this run.
printed: list[list[Mapping[str, object]]] = []


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - start)


def typical(work: Callable[[], object], seconds: float = 1.0) -> float:
    """The median in milliseconds, after one run to warm up, over at least three runs."""
    work()
    times: list[float] = []
    while len(times) < 3 or sum(times) < 1e3 * seconds:
        times.append(milliseconds(work))
    return float(np.median(times))


def peak_megabytes() -> float:
    if sys.platform == "linux":  # there, getrusage also counts the parent's peak
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def private_megabytes() -> float:
    """In use now, without the pages of mapped files, which processes share. Only Linux says."""
    if sys.platform != "linux":
        return np.nan
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("RssAnon")) / 1e3


def table(rows: Iterable[Mapping[str, object]]) -> None:
    rows = list(rows)
    printed.append(rows)
    heads = list(dict.fromkeys(head for row in rows for head in row))
    for cells in (heads, ["---"] * len(heads), *([_cell(row.get(head, "")) for head in heads] for row in rows)):
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return "" if np.isnan(value) else f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
