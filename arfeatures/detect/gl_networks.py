"""The networks of describe.py as shaders, with the same weights."""

import math

import numpy as np

from arfeatures.detect.describe import DESCRIPTOR_LENGTH, networks, store_unit
from arfeatures.detect.layout import QUAD, SPOKES
from arfeatures.gl.programs import Kernels, Pipeline
from arfeatures.gl.surface import Surface
from arfeatures.native import jit
from arfeatures.simd import LANES, load


@jit
def _unpack(rows: np.ndarray, angles: np.ndarray, descriptors: np.ndarray) -> None:
    """The bytes of glsl/descriptor.glsl."""
    for i, row in enumerate(rows):
        store_unit(descriptors[i], load(row, 0) - 127.5, load(row, LANES) - 127.5)
        angles[i] = (row[DESCRIPTOR_LENGTH] + row[DESCRIPTOR_LENGTH + 1] / 255) * (2 * math.pi / SPOKES)


class GlNetworks(Pipeline):
    """Describes the rows of `rings`."""

    def __init__(self, kernels: Kernels, constants: dict, rings: Surface) -> None:
        super().__init__(kernels, constants)
        self._rows, (orientation, descriptor) = rings.size[1], networks()
        hidden = self._add_layer("first_layer", orientation[0], rings, {"upright": False})
        votes = self._add_layer("layer", orientation[1], hidden, {"rectified": False})
        hidden = self._add_layer("first_layer", descriptor[0], rings, {"upright": True}, votes=votes)
        hidden = self._add_layer("layer", descriptor[1], hidden, {"rectified": True})
        self._result = self.surface(DESCRIPTOR_LENGTH // QUAD + 1, self._rows, "f1")
        self._add_layer("descriptor", descriptor[2], hidden, {}, self._result, votes=votes)

    def describe(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        for draw in self.draws:
            draw.run_rows(0, count)
        rows = self._result.read((0, 0, self._result.size[0], count)).reshape(count, -1)
        angles, descriptors = np.empty(count, np.float32), np.empty((count, DESCRIPTOR_LENGTH), np.float32)
        _unpack(rows, angles, descriptors)
        return angles, descriptors

    def _add_layer(
        self,
        name: str,
        layer: np.ndarray,
        inputs: Surface,
        constants: dict,
        outputs: Surface | None = None,
        **more: Surface,
    ) -> Surface:
        weights = self.surface(layer.shape[1] // QUAD, len(layer), "f2")
        weights.texture.write(np.ascontiguousarray(layer, np.float16))
        outputs = outputs or self.surface(weights.size[0], self._rows)
        self.add(name, outputs, constants | {"input_count": len(layer) - 1}, inputs=inputs, layer=weights, **more)
        return outputs
