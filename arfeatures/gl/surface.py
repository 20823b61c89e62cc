"""Textures that kernels write, and a bounded store for them."""

from collections.abc import Callable, Hashable
from typing import Protocol

import moderngl
import numpy as np

from arfeatures.errors import BackendError
from arfeatures.gl.direct import read_pixels

type Rectangle = tuple[int, int, int, int]  # left, top, width, height
_NUMPY_TYPES = {"f1": np.uint8, "f2": np.float16, "f4": np.float32}


def check_size(ctx: moderngl.Context, size: tuple[int, int], purpose: str = "an image") -> None:
    if max(size) > (limit := ctx.info["GL_MAX_TEXTURE_SIZE"]):
        raise BackendError(f"{purpose} needs a texture of {size[0]}x{size[1]}, over this GPU's limit of {limit} a side")


class Surface:
    """A texture with its framebuffer. `dtype` is moderngl's: f1, f2, f4 or u4."""

    def __init__(self, ctx: moderngl.Context, size: tuple[int, int], components: int = 4, dtype: str = "f4") -> None:
        check_size(ctx, size)
        self.size, self.components, self.dtype = size, components, dtype
        self.texture = ctx.texture(size, components, dtype=dtype)
        self.texture.filter = moderngl.NEAREST, moderngl.NEAREST
        self.texture.repeat_x = self.texture.repeat_y = False
        self.framebuffer = ctx.framebuffer([self.texture])

    def read(self, region: Rectangle | None = None) -> np.ndarray:
        """As (height, width, components). Other threads run while it waits for the GPU."""
        left, top, width, height = region or (0, 0, *self.size)
        values = np.empty((height, width, self.components), _NUMPY_TYPES[self.dtype])
        read_pixels(self.framebuffer, values, left, top)
        return values

    def release(self) -> None:
        self.framebuffer.release()
        self.texture.release()


class Uploader:
    """Writes large textures through a pixel buffer, which NVIDIA's driver does three times as fast as from an array."""

    def __init__(self, ctx: moderngl.Context) -> None:
        self._buffer = ctx.buffer(reserve=1, dynamic=True)

    def write(self, texture: moderngl.Texture, pixels: np.ndarray) -> None:
        self._buffer.orphan(pixels.nbytes)  # so that it need not wait for the last upload
        self._buffer.write(pixels)
        texture.write(self._buffer)

    def release(self) -> None:
        self._buffer.release()


class Releasable(Protocol):
    def release(self) -> None: ...


class LruCache[T: Releasable]:
    """Keeps the GL objects used most recently, and releases the others."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._items: dict[Hashable, T] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        item = self._items[key] = self._items.pop(key, None) or make()
        if len(self._items) > self._capacity:
            self._items.pop(next(iter(self._items))).release()
        return item

    def release(self) -> None:
        while self._items:
            self._items.popitem()[1].release()
