"""Turns a file of glsl/ into a fragment or a compute program.

A kernel file is a Jinja template of `void kernel(ivec2 at)`, which EMITs one texel of each output, or SKIPs it.
One whose texels are too few to keep a GPU busy splits each into `part_count()` parts. `part(at, n)` gives one of them,
`merged` folds them in order, starting from zero, and `kernel(at, whole)` gets the result. Compute shaders run the parts
side by side.
"""

import contextlib
import functools
import struct
from collections.abc import Callable, Hashable, Iterator, Mapping
from importlib import resources
from typing import TYPE_CHECKING, Any, Literal

import moderngl
import numpy as np

from arfeatures.errors import BackendError
from arfeatures.gl.context import COMPUTE_VERSION, is_hardware
from arfeatures.gl.direct import functions_of
from arfeatures.gl.surface import Rectangle, Releasable, Surface

if TYPE_CHECKING:
    import jinja2

type Form = Literal["fragment", "compute"]

WORK_GROUP, WORK_GROUP_IN_PARTS = (16, 8, 1), (16, 1, 8)  # texels across and down, and the most parts of one


@functools.cache
def _templates() -> jinja2.Environment:
    import jinja2  # the CPU backend starts without it

    folder = resources.files("arfeatures.glsl")
    loader = jinja2.FunctionLoader(lambda name: folder.joinpath(name).read_text("utf-8"))
    return jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)


@functools.lru_cache(256)
def source(name: str, **constants: Hashable) -> str:
    """The GLSL that a template gives for these constants."""
    return _templates().get_template(f"{name}.glsl").render(constants)


class Kernel:
    def __init__(self, ctx: moderngl.Context, form: Form, name: str, constants: Mapping[str, Hashable]) -> None:
        self.ctx, self.name = ctx, name
        # A software renderer would otherwise wait in the next draw, which holds the GIL.
        self.finish = None if is_hardware(ctx.info["GL_RENDERER"]) else functions_of(ctx).finish
        in_parts = "part_count()" in source(name, **constants)
        self.work_group = WORK_GROUP_IN_PARTS if in_parts else WORK_GROUP
        text = source(f"as_{form}", kernel=name, in_parts=in_parts, work_group=self.work_group, **constants)
        self.program: Any
        if form == "compute":
            self.program, self.triangle = ctx.compute_shader(text), None
        else:
            self.program = ctx.program(vertex_shader=source("cover_viewport"), fragment_shader=text)
            self.triangle = ctx.vertex_array(self.program, [])

    def release(self) -> None:
        if self.triangle is not None:
            self.triangle.release()
        self.program.release()


class Draw:
    """A kernel with its outputs and uniforms. The calls that bind them are worked out once, and replayed.

    They go to moderngl's inner objects, which halves the calls into Python.
    """

    def __init__(
        self, kernel: Kernel, outputs: list[Surface], region: Rectangle | None, inputs: Mapping[str, Any]
    ) -> None:
        self.kernel, self.outputs, self._region = kernel, outputs, region or (0, 0, *outputs[0].size)
        self.awaited = True  # whether later work waits for what it writes
        self._bindings: list[tuple[Callable[..., None], tuple[Any, ...]]] = []
        textures: list[Any] = []
        for name, value in inputs.items():
            several, uniform = value if isinstance(value, list) else [value], kernel.program[name]
            if isinstance(several[0], Surface | moderngl.Texture):
                uniform.write(np.arange(len(textures), len(textures) + len(several), dtype=np.int32).tobytes())
                textures += [each.texture if isinstance(each, Surface) else each for each in several]
            else:
                values = np.asarray(value)
                self._bindings.append((uniform.write, (values.astype(f"{values.dtype.kind}4").tobytes(),)))
        self._bindings += [(texture.mglo.use, (unit,)) for unit, texture in enumerate(textures)]
        self._framebuffer, self._region_uniform = None, kernel.program.get("region", None)  # it may cancel out
        if kernel.triangle is None:
            self._bindings += [(each.texture.mglo.bind, (unit, False, True, 0, 0)) for unit, each in enumerate(outputs)]
        else:
            textures = [each.texture for each in outputs]
            self._framebuffer = kernel.ctx.framebuffer(textures) if len(outputs) > 1 else outputs[0].framebuffer
        self._packed = struct.pack("4i", *self._region)

    def run(self) -> None:
        for bind, arguments in self._bindings:
            bind(*arguments)
        if self._region_uniform:
            self._region_uniform.write(self._packed)
        kernel = self.kernel
        if kernel.triangle is None or self._framebuffer is None:
            across, down, _ = kernel.work_group
            kernel.program.mglo.run(-(-self._region[2] // across), -(-self._region[3] // down), 1)
            if self.awaited:
                kernel.ctx.memory_barrier()
        else:
            self._framebuffer.viewport = self._region
            self._framebuffer.use()
            kernel.triangle.render(vertices=3)
            if self.awaited and kernel.finish:
                kernel.finish()

    def run_rows(self, start: int, stop: int) -> None:
        self.run_over((0, start, self._region[2], stop - start))

    def run_over(self, region: Rectangle) -> None:
        self._region, self._packed = region, struct.pack("4i", *region)
        self.run()

    def release(self) -> None:
        if self._framebuffer and len(self.outputs) > 1:
            self._framebuffer.release()


class Kernels:
    """The kernels of one context, each compiled once and cached by its name and constants."""

    def __init__(self, ctx: moderngl.Context, form: Form | None = None) -> None:
        has_compute = ctx.version_code >= COMPUTE_VERSION
        if form == "compute" and not has_compute:
            raise BackendError(f"compute shaders need OpenGL 4.3, and this context has {ctx.version_code / 100:.1f}")
        self.ctx, self.hardware = ctx, is_hardware(ctx.info["GL_RENDERER"])
        self.form: Form = form or ("compute" if has_compute and self.hardware else "fragment")
        self._compiled: dict[Hashable, Kernel] = {}

    def get(self, name: str, **constants: Hashable) -> Kernel:
        key = (name, *constants.items())
        if key not in self._compiled:
            self._compiled[key] = Kernel(self.ctx, self.form, name, constants)
        return self._compiled[key]

    def release(self) -> None:
        while self._compiled:
            self._compiled.popitem()[1].release()


class Pipeline:
    """Draws that run in order, and the surfaces that they write. All their kernels may name the `constants`."""

    def __init__(self, kernels: Kernels, constants: Mapping[str, Hashable]) -> None:
        self.kernels, self._constants = kernels, constants
        self.draws: list[Draw] = []
        self._owned: list[Releasable] = []

    def own[R: Releasable](self, item: R) -> R:
        self._owned.append(item)
        return item

    def surface(self, width: int, height: int, dtype: str = "f4", components: int = 4) -> Surface:
        return self.own(Surface(self.kernels.ctx, (width, height), components, dtype))

    def add(
        self,
        name: str,
        outputs: Surface | list[Surface],
        constants: Mapping[str, Any] | None = None,
        region: Rectangle | None = None,
        /,
        **inputs: Any,
    ) -> Draw:
        outputs = outputs if isinstance(outputs, list) else [outputs]
        written = {"outputs": len(outputs), "integers": outputs[0].dtype == "u4"}
        kernel = self.kernels.get(name, **written, **self._constants, **(constants or {}))
        self.draws.append(self.own(Draw(kernel, outputs, region, inputs)))
        return self.draws[-1]

    @contextlib.contextmanager
    def side_by_side(self) -> Iterator[None]:
        """The draws added within do not read what each other writes, so the GPU may run them at once."""
        first = len(self.draws)
        yield
        for draw in self.draws[first:-1]:
            draw.awaited = False

    def run(self) -> None:
        for draw in self.draws:
            draw.run()

    def release(self) -> None:
        while self._owned:
            self._owned.pop().release()
