"""Descriptors as they are stored: four bits for each value."""

import numpy as np

from arfeatures.detect.describe import DESCRIPTOR_LENGTH

DESCRIPTOR_SCALE = 127  # the length of an int8 descriptor; a dot product of two fits 16 bits
STEP, OFFSET = 8, -60  # four bits n stand for STEP * n + OFFSET, which suits a value's spread of 22
CODE_BYTES = DESCRIPTOR_LENGTH // 2  # byte k has value k in its low bits, and value k + 16 in its high ones


def encode(descriptors: np.ndarray) -> np.ndarray:
    """Codes (n, CODE_BYTES) of unit descriptors. What clipping takes off one's length is given back to the rest."""
    scale = np.full((len(descriptors), 1), DESCRIPTOR_SCALE, np.float32)
    for _ in range(2):
        levels = np.rint((descriptors * scale - OFFSET) / STEP).clip(0, 15)
        scale *= DESCRIPTOR_SCALE / (((STEP * levels + OFFSET) * descriptors).sum(axis=1, keepdims=True) + 1e-3)
    return (levels[:, :CODE_BYTES] + 16 * levels[:, CODE_BYTES:]).astype(np.uint8)


def decode(codes: np.ndarray) -> np.ndarray:
    """int8 (n, DESCRIPTOR_LENGTH)."""
    return np.hstack([codes & 15, codes >> 4]).view(np.int8) * np.int8(STEP) + np.int8(OFFSET)
