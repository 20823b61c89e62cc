"""How Numba is made to compile our loops sooner, and to keep them. All that leans on its internals is here."""

import atexit
import contextlib
import functools
import gc
import hashlib
import logging
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib import resources
from pathlib import Path
from typing import Any

import numba
import portalocker
from numba.core import caching, codegen, compiler, event
from numba.core.runtime import rtsys
from numba.core.types.functions import BaseFunction

MAX_WAIT = 60.0  # seconds for another process that is compiling the same loop; it may have been suspended
UNUSED_PASSES = ("InlineClosureLikes", "NopythonRewrites", "WithLifting")  # no loop has closures or array expressions


@functools.cache
def source_digest() -> bytes:
    """Changes whenever any of the package's code or shaders do."""
    shaders = Path(str(resources.files("arfeatures.glsl")))
    files = sorted(Path(__file__).parent.rglob("*.py")) + sorted(shaders.glob("*.glsl"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """As Numba does, but without setting up passes for each of the many that are only declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _HelperLibrary(_Library):
    """Numba would optimize a helper and emit its code, and then do both again for each caller. Here only loops do."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        _set_linkage(self._shared_module, ("external",), "linkonce_odr")
        _set_linkage(self._final_module, ("external", "linkonce_odr"), "available_externally")


class _LoopLibrary(_Library):
    def add_ir_module(self, module: Any) -> None:
        """The wrapper that Python calls is long, and spends its time in Python's own code."""
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):
                function.attributes.update(("noinline", "optnone"))
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        """Its helpers are its own, so that LLVM may drop the many arguments that they do not read."""
        _set_linkage(self._final_module, ("linkonce_odr",), "internal")
        super()._optimize_final_module()


def _set_linkage(module: Any, old: tuple[str, ...], new: str) -> None:
    for function in module.functions:
        if not function.is_declaration and function.linkage.name in old:
            function.linkage = new


class Compiler(compiler.Compiler):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes[:] = [each for each in pipeline.passes if each[0].__name__ not in UNUSED_PASSES]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        kind = _HelperLibrary if self.state.flags.no_cpython_wrapper else _LoopLibrary
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        with _remembering_types():
            return super().compile_extra(function)


_type_call = BaseFunction.get_call_type
_typed_calls: dict[tuple[Any, ...], tuple[Any, Any]] = {}


@contextlib.contextmanager
def _remembering_types() -> Iterator[None]:
    """Numba tries every overload of `+` for each `+`. Its own lock keeps others from compiling meanwhile."""

    def type_call(function: Any, context: Any, kinds: Any, named: Any) -> Any:
        if (key := (function, *kinds, *dict(named).items())) not in _typed_calls:
            signature = _type_call(function, context, kinds, named)
            _typed_calls[key] = signature, function.get_impl_key(signature)
        signature, function._impl_keys[signature.args] = _typed_calls[key]
        return signature

    before, BaseFunction.get_call_type = BaseFunction.get_call_type, type_call  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        BaseFunction.get_call_type = before  # type: ignore[method-assign]


def for_any_constant(helper: Any) -> Any:
    """Numba would compile a helper anew for each constant that it is called with. LLVM folds them in anyway."""
    template_for = helper.get_call_template
    helper.get_call_template = lambda kinds, named: template_for(tuple(map(numba.types.unliteral, kinds)), named)
    return helper


class _Cache(caching.FunctionCache):
    """Numba watches only a loop's own file, yet compiles in the helpers and constants of others."""

    def __init__(self, loop: Callable[..., Any]) -> None:
        super().__init__(loop)
        self._cache_file._source_stamp = source_digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # Numba would also import all that it needs to compile, and SciPy
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk only costs the next start its time
            super().save_overload(signature, compiled)


def keep_on_disk(loop: Any) -> None:
    """If any place is writable. A process then waits for another that is compiling the loop, and takes its result."""

    def compile_alone(signature: Any) -> Any:
        path = f"{loop._cache._cache_file._index_path}.lock"
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError, portalocker.LockException):
                stack.enter_context(portalocker.Lock(path, timeout=MAX_WAIT, check_interval=0.02))
            if gc.isenabled():  # it would comb through Numba's many live objects again and again
                stack.callback(gc.enable)
                gc.disable()
            return compile_anyhow(signature)

    with contextlib.suppress(RuntimeError):
        loop._cache, compile_anyhow, loop.compile = _Cache(loop.py_func), loop.compile, compile_alone


class _FirstStart(event.Listener):
    """Compiling every loop takes a while, once. When that begins, a second process takes on the later half."""

    helped = False

    def on_start(self, compiling: event.Event) -> None:
        loop = compiling.data["dispatcher"]
        if not isinstance(loop._cache, _Cache) or loop.overloads or multiprocessing.parent_process():
            return
        if loop.py_func.__module__ == "arfeatures.detect.cpu_pyramid":  # every first start needs it
            logging.getLogger(__name__).warning(
                "arfeatures is compiling its loops for this machine. That happens once."
            )
        if not self.helped:
            self.helped = True
            _start_warm_up()

    def on_end(self, compiling: event.Event) -> None:
        pass


def _start_warm_up() -> None:
    is_python = Path(sys.executable or "").name.lower().startswith("python")  # and not an application's own
    if numba.config.NUMBA_NUM_THREADS > 1 and is_python:  # type: ignore[attr-defined]
        command, quiet = [sys.executable, "-m", "arfeatures.warm_up"], subprocess.DEVNULL
        alone = os.environ | {"NUMBA_NUM_THREADS": "1"}  # or it would start another
        with contextlib.suppress(OSError):  # then this process compiles it all
            helping = subprocess.Popen(
                command, stdin=quiet, stdout=quiet, stderr=quiet, cwd=Path(__file__).parents[1], env=alone
            )
            atexit.register(lambda: helping.terminate() or helping.wait())  # type: ignore[func-returns-value]


event.register("numba:compile", _FirstStart())
