"""How hot loops are compiled, and spread over cores."""

import atexit
import contextlib
import functools
import hashlib
import logging
import multiprocessing
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from importlib import resources
from pathlib import Path
from typing import Any

import cv2
import numba
from numba.core import caching, codegen, compiler, event

from arfeatures.workers import Workers

MAX_THREADS = 8  # beyond this, waking a thread costs more than its share of a frame
CORES = min(MAX_THREADS, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


class _HelperLibrary(codegen.JITCodeLibrary):
    """Numba would optimize a helper and emit its code, and then do both again for each caller. Here only loops do."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        _set_linkage(self._shared_module, "external", "linkonce_odr")
        _set_linkage(self._final_module, "external", "available_externally")
        _set_linkage(self._final_module, "linkonce_odr", "available_externally")


class _LoopLibrary(codegen.JITCodeLibrary):
    """Its helpers are its own, so that LLVM may drop the many arguments that they do not read."""

    def _optimize_final_module(self) -> None:
        _set_linkage(self._final_module, "linkonce_odr", "internal")
        super()._optimize_final_module()


def _set_linkage(module: Any, old: str, new: str) -> None:
    for function in module.functions:
        if not function.is_declaration and function.linkage.name == old:
            function.linkage = new


class _Compiler(compiler.Compiler):
    def compile_extra(self, function: Loop) -> Any:
        kind = _HelperLibrary if self.state.flags.no_cpython_wrapper else _LoopLibrary
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


_njit: Any = numba.njit
_OPTIONS = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": _Compiler}
type Loop = Callable[..., Any]

#: A helper that only other compiled loops call. It cannot allocate, and so keeps no reference counts, over which
#: threads would contend. Leaving out its Python wrapper shortens the first start.
helper: Callable[[Loop], Loop] = _njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)
#: One that can.
allocating: Callable[[Loop], Loop] = _njit(no_cpython_wrapper=True, **_OPTIONS)
#: A helper for inner loops, which becomes part of its caller.
inlined: Callable[[Loop], Loop] = _njit(no_cpython_wrapper=True, _nrt=False, forceinline=True, **_OPTIONS)


@functools.cache
def source_digest() -> bytes:
    """Changes whenever any of the package's code or shaders do."""
    shaders = Path(str(resources.files("arfeatures.glsl")))
    files = sorted(Path(__file__).parent.rglob("*.py")) + sorted(shaders.glob("*.glsl"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()


class _Cache(caching.FunctionCache):
    """Numba watches only a loop's own file, yet compiles in the helpers and constants of others."""

    def __init__(self, loop: Loop) -> None:
        super().__init__(loop)
        self._cache_file._source_stamp = source_digest()

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk only costs the next start its time
            super().save_overload(signature, compiled)


def jit(loop: Loop) -> Loop:
    """A loop that Python calls. It releases the GIL, and is cached on disk if any place is writable.

    It must return numbers only: Numba runs Python code to return an array, and turns a Ctrl-C there into SystemError.
    """
    compiled = _njit(nogil=True, **_OPTIONS)(loop)
    with contextlib.suppress(RuntimeError):
        compiled._cache = _Cache(loop)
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


class _FirstStart(event.Listener):
    """Compiling every loop takes a while, once. When that begins, a second process takes on the later half."""

    begun = False

    def on_start(self, compiling: event.Event) -> None:
        loop = compiling.data["dispatcher"]
        ours = isinstance(loop._cache, _Cache) and loop.py_func.__module__.startswith("arfeatures.detect")
        if self.begun or not ours or multiprocessing.parent_process():
            return
        self.begun = True
        logging.getLogger(__name__).warning("arfeatures is compiling its loops for this machine. That happens once.")
        if CORES > 1 and Path(sys.executable or "").name.lower().startswith("python"):  # not an application's own
            command, quiet = [sys.executable, "-m", "arfeatures.warm_up"], subprocess.DEVNULL
            with contextlib.suppress(OSError):  # then this process compiles it all
                helping = subprocess.Popen(
                    command, stdin=quiet, stdout=quiet, stderr=quiet, cwd=Path(__file__).parents[1]
                )
                atexit.register(lambda: helping.terminate() or helping.wait())  # type: ignore[func-returns-value]

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _FirstStart())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork
