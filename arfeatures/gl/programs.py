"""Turns a file of glsl/ into a fragment or a compute program.

A kernel file defines `vec4 kernel(ivec2 at)`, the value of one output texel, and is a Jinja template.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable, Mapping
from importlib import resources
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import moderngl

from arfeatures.errors import BackendError
from arfeatures.gl.context import COMPUTE_VERSION, is_hardware
from arfeatures.gl.surface import Surface

if TYPE_CHECKING:
    import jinja2

Form: TypeAlias = Literal["fragment", "compute"]
Rectangle: TypeAlias = tuple[int, int, int, int]  # left, top, width, height

WORK_GROUP = (16, 8)  # texels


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
    """A compiled kernel. Call it with the surface to write and the values of its uniforms."""

    def __init__(self, ctx: moderngl.Context, form: Form, name: str, constants: Mapping[str, Hashable]) -> None:
        self.ctx, self.name = ctx, name
        self.source = source(f"as_{form}", kernel=name, work_group=WORK_GROUP, **constants)
        self.program: Any
        if form == "compute":
            self.program, self._triangle = ctx.compute_shader(self.source), None
        else:
            self.program = ctx.program(vertex_shader=source("cover_viewport"), fragment_shader=self.source)
            self._triangle = ctx.vertex_array(self.program, [])
        self._uniforms: dict[str, Any] = {}

    def __call__(self, output: Surface, region: Rectangle | None = None, /, **inputs: Any) -> None:
        region = region or (0, 0, *output.size)
        self._set("region", region)
        unit = 0
        for name, value in inputs.items():
            if isinstance(value, moderngl.Texture):
                value.use(unit)
                value, unit = unit, unit + 1
            self._set(name, value)
        if self._triangle is None:
            output.texture.bind_to_image(0, read=False)
            self.program.run(-(-region[2] // WORK_GROUP[0]), -(-region[3] // WORK_GROUP[1]))
            self.ctx.memory_barrier()
        else:
            output.framebuffer.viewport = region
            output.framebuffer.use()
            self._triangle.render(vertices=3)

    def _set(self, name: str, value: Any) -> None:
        if self._uniforms.get(name) != value:
            self.program[name].value = self._uniforms[name] = value

    def release(self) -> None:
        if self._triangle is not None:
            self._triangle.release()
        self.program.release()


class Kernels:
    """The kernels of one context, each compiled once and cached by its name and constants."""

    def __init__(self, ctx: moderngl.Context, form: Form | None = None) -> None:
        has_compute = ctx.version_code >= COMPUTE_VERSION
        if form == "compute" and not has_compute:
            raise BackendError(f"compute shaders need OpenGL 4.3, and this context has {ctx.version_code / 100:.1f}")
        self.ctx = ctx
        self.form: Form = form or ("compute" if has_compute and is_hardware(ctx.info["GL_RENDERER"]) else "fragment")
        self._compiled: dict[Hashable, Kernel] = {}

    def get(self, name: str, **constants: Hashable) -> Kernel:
        key = (name, *constants.items())
        if key not in self._compiled:
            self._compiled[key] = Kernel(self.ctx, self.form, name, constants)
        return self._compiled[key]

    def release(self) -> None:
        while self._compiled:
            self._compiled.popitem()[1].release()
