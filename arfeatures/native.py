"""How hot loops are compiled, and spread over cores."""

import contextlib
import functools
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numba

from arfeatures.compiling import Compiler, for_any_constant, keep_on_disk
from arfeatures.workers import Workers

MAX_THREADS = 8  # beyond this, waking a thread costs more than its share of a frame
CORES = min(MAX_THREADS, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


_njit: Any = numba.njit
_OPTIONS = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": Compiler}
type Loop = Callable[..., Any]


def allocating(loop: Loop, **options: bool) -> Loop:
    """A helper that only other compiled loops call. Leaving out its Python wrapper shortens the first start."""
    return for_any_constant(_njit(no_cpython_wrapper=True, **options, **_OPTIONS)(loop))


def helper(loop: Loop) -> Loop:
    """One that cannot allocate, and so keeps no reference counts, over which threads would contend."""
    return allocating(loop, _nrt=False)


def inlined(loop: Loop) -> Loop:
    """A helper for inner loops, which becomes part of its caller."""
    return allocating(loop, _nrt=False, forceinline=True)


def jit(loop: Loop) -> Loop:
    """A loop that Python calls. It releases the GIL, and is cached on disk if any place is writable.

    It must return numbers only: Numba runs Python code to return an array, and turns a Ctrl-C there into SystemError.
    """
    compiled = _njit(nogil=True, **_OPTIONS)(loop)
    keep_on_disk(compiled)
    return compiled


@functools.cache
def _pool() -> Workers:
    # Numba's own thread pools are not safe under both threads and fork, and BLAS's spin after each job.
    return Workers("arfeatures", CORES)


def use_one_core() -> None:
    """For one of several worker processes. It also ends with its parent, even if that is killed."""
    global CORES
    CORES = 1
    cv2.setNumThreads(1)
    if parent := multiprocessing.parent_process():
        threading.Thread(target=lambda: parent.join() or os._exit(1), daemon=True).start()  # type: ignore[func-returns-value]


class _Share(threading.local):
    spared = 0  # cores that this thread's work leaves alone


_share = _Share()


@contextlib.contextmanager
def sparing(cores: int) -> Iterator[None]:
    """Work in the background must not take the core of the caller, who would then wait out a whole time slice."""
    _share.spared = cores
    try:
        yield
    finally:
        _share.spared = 0


def in_bands(loop: Callable[..., None], count: int, min_band: int, *arguments: Any) -> None:
    """Call `loop(start, stop, *arguments)` over `range(count)`, a band of at least `min_band` items per core."""
    bands = max(1, min(CORES - _share.spared, count // max(min_band, 1)))
    edges = [count * band // bands for band in range(bands + 1)]
    others = [_pool().submit(loop, edges[band], edges[band + 1], *arguments) for band in range(1, bands)]
    try:
        loop(0, edges[1], *arguments)
        for other in others:
            other.result()
    finally:
        for other in others:
            other.wait()  # after Ctrl-C, they must not write into the next frame's work


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork
