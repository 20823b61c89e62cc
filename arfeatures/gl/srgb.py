"""Whether a host's texture is sRGB, so that shaders read it as linear light. moderngl does not keep that."""

import ctypes
import functools
from collections.abc import Callable

import moderngl

_TEXTURE_2D, _INTERNAL_FORMAT = 0x0DE1, 0x1003
# The plain formats, those compressed with S3TC and BPTC, and the one-channel one.
_SRGB_FORMATS = {*range(0x8C40, 0x8C50), 0x8E8D, 0x8FBD}


def is_srgb(texture: moderngl.Texture) -> bool:
    """Binds it to unit 0."""
    texture.use(0)
    found = ctypes.c_int()
    _get_level_parameter()(_TEXTURE_2D, 0, _INTERNAL_FORMAT, ctypes.byref(found))
    return found.value in _SRGB_FORMATS


@functools.cache
def _get_level_parameter() -> Callable[..., None]:
    from _moderngl import DefaultLoader  # what moderngl.get_context() finds the current context's functions with

    prototype = getattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE)
    signature = prototype(None, ctypes.c_uint, ctypes.c_int, ctypes.c_uint, ctypes.POINTER(ctypes.c_int))
    return signature(DefaultLoader().load_opengl_function("glGetTexLevelParameteriv"))
