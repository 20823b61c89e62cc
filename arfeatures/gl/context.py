"""Opening OpenGL contexts, and making every call under the right one."""

import contextlib
import itertools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import moderngl

from arfeatures.errors import ArFeaturesError, BackendError
from arfeatures.gl.surface import Surface
from arfeatures.workers import Workers

BASELINE_VERSION, COMPUTE_VERSION = 330, 430
MAX_EGL_DEVICES = 16
TEXTURE_UNITS = 16  # that our programs use, at most: what OpenGL 3.3 promises
_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swiftshader", "software", "gdi generic", "basic render")
_REMEDY = (
    "On Debian or Ubuntu: apt-get install libegl1 libgl1 libgl1-mesa-dri. On Fedora: dnf install mesa-libEGL "
    "mesa-libGL mesa-dri-drivers. Elsewhere, install the graphics driver. The 'cpu' backend needs none of this."
)


@dataclass(frozen=True)
class Driver:
    """One way of opening a context."""

    renderer: str
    version: int
    settings: dict[str, Any]

    @property
    def hardware(self) -> bool:
        return is_hardware(self.renderer)


def is_hardware(renderer: str) -> bool:
    return not any(name in renderer.lower() for name in _SOFTWARE_RENDERERS)


_probes: dict[int, Driver | str] = {}  # by process id: the best driver, or why there is none


def best_driver() -> Driver:
    """The first hardware driver, else a software one. Raises `BackendError` when there is neither."""
    if not _probes:
        with contextlib.closing(Workers("arfeatures-probe")) as thread:  # leaves the caller's current context alone
            _probes[os.getpid()] = thread.submit(_probe).result()
    (found,) = _probes.values()
    if isinstance(found, str):
        raise BackendError(f"no OpenGL 3.3 context could be opened ({found}). {_REMEDY}")
    return found


def forked_from_gl() -> bool:
    """Whether this process inherited a started driver. Its threads are gone, so opening a context would hang."""
    return any(pid != os.getpid() and isinstance(found, Driver) for pid, found in _probes.items())


def _probe() -> Driver | str:
    egl = [{"backend": "egl", "device_index": i} for i in range(MAX_EGL_DEVICES)] if sys.platform == "linux" else []
    software, reasons = None, []
    for settings in itertools.chain(egl, [{}]):
        try:
            driver = _try(settings | {"require": BASELINE_VERSION})
        except Exception as error:  # glcontext raises plain Exception
            reasons.append(" ".join(str(error).split()))
            continue
        # Some drivers give exactly the version asked for. One that gave more has given its best, and must not be
        # asked again: macOS would open another 4.1 context, which moderngl refuses and never frees.
        if driver.version == BASELINE_VERSION:
            with contextlib.suppress(Exception):
                driver = _try(settings | {"require": COMPUTE_VERSION})
        if driver.hardware:
            return driver
        software = software or driver
    return software or reasons[0]


def _try(settings: dict[str, Any]) -> Driver:
    ctx = _create(settings)
    driver = Driver(ctx.info["GL_RENDERER"], ctx.version_code, settings)
    _destroy(ctx)
    return driver


def _create(settings: dict[str, Any]) -> moderngl.Context:
    store = moderngl._store  # type: ignore[attr-defined]
    default = store.default_context
    try:
        return moderngl.create_context(standalone=True, **_libraries(settings), **settings)
    finally:
        store.default_context = default  # moderngl.get_context() must keep giving the host's


def _destroy(ctx: moderngl.Context) -> None:
    # EGL puts off freeing a context that is still current, and only leaving it makes it not so. The other systems
    # leave to whatever they noted on entering, which is garbage if they never entered.
    with ctx:
        pass
    ctx.release()


def _libraries(settings: dict[str, Any]) -> dict[str, Any]:
    """Naming the libraries spares glcontext two runs of ldconfig for every attempt."""
    if sys.platform != "linux":
        return {}
    return {"libgl": "libGL.so.1"} | ({"libegl": "libEGL.so.1"} if "backend" in settings else {"libx11": "libX11.so.6"})


def _stand_in(ctx: moderngl.Context) -> Surface:
    return Surface(ctx, (1, 1), 1, "f1")


class Device:
    """A context, and the one place where calls on it are made.

    Our own context lives on a thread of its own. So it is always current there, any thread may use it, and it
    never displaces another context. A host's context is used in the calling thread, where the host keeps it current.
    """

    def __init__(self, host: moderngl.Context | None = None) -> None:
        self._thread: Workers | None = None
        self._pid = os.getpid()
        self._working: int | None = None
        if host is not None:
            if not isinstance(host, moderngl.Context):
                raise ArFeaturesError(f"ctx must be a moderngl.Context, not {type(host).__name__}")
            self.ctx = host
            self._stand_in = _stand_in(host)  # a scope needs a framebuffer, and the host may have none
            return
        if forked_from_gl():
            raise BackendError(
                "OpenGL cannot start in a process forked from one that used it: "
                "use the 'spawn' start method, or the 'cpu' backend"
            )
        settings = best_driver().settings
        self._thread = Workers("arfeatures-gl")
        try:
            self.ctx = self._thread.submit(_create, settings).result()
        except Exception as error:
            raise BackendError(f"an OpenGL context could not be opened: {error}") from error
        # Compute shaders bind no framebuffer, and on one NVIDIA machine readbacks without one took 25 ms.
        self._stand_in = self.run(_stand_in, self.ctx)
        self.run(self._stand_in.framebuffer.use)

    def run[T](self, work: Callable[..., T], *arguments: Any) -> T:
        """`work(*arguments)` with the context current."""
        if os.getpid() != self._pid:
            raise BackendError("an OpenGL context does not survive a fork: make a new detector or tracker")
        if self._working == threading.get_ident():
            return work(*arguments)
        if self._thread:
            return self._thread.submit(self._work, work, arguments).result()
        with self._host_state_kept():
            return self._work(work, arguments)

    def close(self, release_objects: Callable[[], None]) -> None:
        """Free our objects, and the context if it is ours."""
        if os.getpid() != self._pid:
            return
        if self._thread is None:
            self.run(release_objects)
            self._stand_in.release()
            return
        steps = [self._thread.submit(self._work, release_objects, ()), self._thread.submit(_destroy, self.ctx)]
        self._thread.close()
        for step in steps:
            step.result()

    def _work[T](self, work: Callable[..., T], arguments: tuple[Any, ...]) -> T:
        self._working = threading.get_ident()  # calls made from within need no second hand-over
        try:
            return work(*arguments)
        except moderngl.Error as error:
            raise BackendError(f"the OpenGL driver failed: {' '.join(str(error).split())}") from error
        finally:
            self._working = None

    @contextlib.contextmanager
    def _host_state_kept(self) -> Iterator[None]:
        """Switch blending, culling and depth tests off, then give the host its flags and framebuffer back."""
        self.ctx.clear_samplers(0, TEXTURE_UNITS)  # they would override our textures' filters and edges
        framebuffer = self.ctx.fbo
        scope = self.ctx.scope(framebuffer or self._stand_in.framebuffer, enable_only=moderngl.NOTHING)
        try:
            with scope:
                yield
        finally:
            self.ctx.fbo = framebuffer
            scope.release()
