"""The networks of describe.py as shaders, with the same weights."""

from __future__ import annotations

import math

import numpy as np

from arfeatures.detect.describe import DESCRIPTOR_LENGTH, networks
from arfeatures.detect.layout import QUAD, SPOKES
from arfeatures.gl.programs import Kernels, Pipeline
from arfeatures.gl.surface import Surface

TURNS_WIDTH = 16  # features in a row of the table of directions: a work group's width


class GlNetworks(Pipeline):
    """Describes the rows of `rings`."""

    def __init__(self, kernels: Kernels, constants: dict, rings: Surface) -> None:
        super().__init__(kernels, constants)
        orientation, descriptor = ([self._upload(layer) for layer in layers] for layers in networks())
        rows = rings.size[1]
        turns, values = self.surface(TURNS_WIDTH, rows // TURNS_WIDTH), self.surface(*rings.size)
        self.add("orientation", turns, rings=rings, layers=orientation)
        self.add("upright", values, rings=rings, turns=turns)
        for layer in descriptor[:-1]:
            inputs, values = values, self.surface(layer.size[0], rows)
            self.add("hidden", values, inputs=inputs, layer=layer)
        self._result = self.surface(DESCRIPTOR_LENGTH // QUAD + 1, rows, "f1")
        self.add("descriptor", self._result, inputs=values, layer=descriptor[-1], turns=turns)

    def describe(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        self.draws[0].run_rows(0, -(-count // TURNS_WIDTH))
        for draw in self.draws[1:]:
            draw.run_rows(0, count)
        rows = self._result.read(count).reshape(count, -1).astype(np.float32)
        descriptors, (whole, part) = rows[:, :DESCRIPTOR_LENGTH] - 127.5, rows[:, DESCRIPTOR_LENGTH:][:, :2].T
        descriptors /= np.sqrt(np.einsum("ij,ij->i", descriptors, descriptors))[:, None]
        return (whole + part / 255) * (2 * math.pi / SPOKES), descriptors

    def _upload(self, layer: np.ndarray) -> Surface:
        surface = self.surface(layer.shape[1] // QUAD, len(layer), "f2")
        surface.texture.write(np.ascontiguousarray(layer, np.float16))
        return surface
