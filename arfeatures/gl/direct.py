"""Calls that go past moderngl, which holds the GIL while the GPU works and transfers. ctypes lets other threads run."""

import ctypes
import weakref
from ctypes import c_int, c_uint, c_void_p
from typing import Any

import moderngl
import numpy as np

_TEXTURE_2D, _INTERNAL_FORMAT = 0x0DE1, 0x1003
_FRAMEBUFFER, _READ_FRAMEBUFFER, _DRAW_FRAMEBUFFER = 0x8D40, 0x8CA8, 0x8CA9
_READ_BINDING, _DRAW_BINDING, _PACK_ALIGNMENT = 0x8CAA, 0x8CA6, 0x0D05
_FORMATS = {1: 0x1903, 2: 0x8227, 4: 0x1908}  # by components
_TYPES = {"B": 0x1401, "e": 0x140B, "f": 0x1406}  # by NumPy's codes
# The plain formats, those compressed with S3TC and BPTC, and the one-channel one.
_SRGB_FORMATS = {*range(0x8C40, 0x8C50), 0x8E8D, 0x8FBD}


class Functions:
    def __init__(self, ctx: Any) -> None:
        prototype = getattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE)

        def load(name: str, *parameters: type) -> Any:
            return prototype(None, *parameters)(ctx.mglo._context.load_opengl_function(name))

        self.bind_framebuffer = load("glBindFramebuffer", c_uint, c_uint)
        self.finish = load("glFinish")
        self.get_integer = load("glGetIntegerv", c_uint, ctypes.POINTER(c_int))
        self.get_level_parameter = load("glGetTexLevelParameteriv", c_uint, c_int, c_uint, ctypes.POINTER(c_int))
        self.pixel_store = load("glPixelStorei", c_uint, c_int)
        self.read_pixels = load("glReadPixels", c_int, c_int, c_int, c_int, c_uint, c_uint, c_void_p)


_loaded: weakref.WeakKeyDictionary[moderngl.Context, Functions] = weakref.WeakKeyDictionary()


def functions_of(ctx: moderngl.Context) -> Functions:
    return _loaded.get(ctx) or _loaded.setdefault(ctx, Functions(ctx))


def read_pixels(framebuffer: moderngl.Framebuffer, values: np.ndarray, left: int = 0, top: int = 0) -> None:
    """Fill a contiguous (rows, columns, components) from that pixel on."""
    gl, (rows, columns, components) = functions_of(framebuffer.ctx), values.shape
    gl.get_integer(_READ_BINDING, reading := c_int())
    gl.get_integer(_DRAW_BINDING, drawing := c_int())
    gl.bind_framebuffer(_FRAMEBUFFER, framebuffer.glo)  # both ways, as moderngl does
    gl.pixel_store(_PACK_ALIGNMENT, 1)
    gl.read_pixels(left, top, columns, rows, _FORMATS[components], _TYPES[values.dtype.char], values.ctypes.data)
    gl.bind_framebuffer(_READ_FRAMEBUFFER, reading.value)
    gl.bind_framebuffer(_DRAW_FRAMEBUFFER, drawing.value)


def is_srgb(texture: moderngl.Texture) -> bool:
    """Whether shaders read it as linear light, which moderngl does not keep. Binds it to unit 0."""
    texture.use(0)
    functions_of(texture.ctx).get_level_parameter(_TEXTURE_2D, 0, _INTERNAL_FORMAT, found := c_int())
    return found.value in _SRGB_FORMATS
