"""Tries a driver's shaders against the CPU on a small picture, before they are trusted."""

from __future__ import annotations

import contextlib
import hashlib
from pathlib import Path

import cv2
import numpy as np

from arfeatures.detect import layout, stages
from arfeatures.detect.cpu_backend import CpuBackend
from arfeatures.detect.gl_backend import GlBackend
from arfeatures.detect.region import Sampling
from arfeatures.errors import ArFeaturesError
from arfeatures.io.files import replacing
from arfeatures.native import source_digest

SIZE = (130, 97)  # pixels: three octaves, and rows that do not fill their last texel
MIN_AGREEMENT = 0.9  # share of the CPU's features; rounding may tip a few the other way
MAX_SHIFT = 0.1  # pixels
MAX_PATCH_ERROR = 2.0  # of 255, on average

_faults: dict[str, str] = {}  # by driver, in this process; empty if it passed


def fault_of(passes: GlBackend, recall: bool) -> str:
    """What is wrong with this backend's driver, if anything. With `recall`, an earlier process's outcome serves."""
    driver = passes.driver
    if driver not in _faults:
        note = _note_for(driver)
        if recall:
            with contextlib.suppress(OSError):
                return note.read_text("utf-8")
        _faults[driver] = _compare(passes)
        with contextlib.suppress(OSError, ArFeaturesError):  # without a home, it is checked in each process
            note.parent.mkdir(parents=True, exist_ok=True)
            with replacing(note) as file:
                file.write(_faults[driver].encode())
    return _faults[driver]


def _note_for(driver: str) -> Path:
    import platformdirs

    key = hashlib.sha256(driver.encode() + source_digest()).hexdigest()[:16]
    return platformdirs.user_cache_path("arfeatures") / f"driver-{key}.txt"


def _compare(passes: GlBackend) -> str:
    noise = np.random.default_rng(0).integers(0, 256, (SIZE[1] // 5, SIZE[0] // 5), np.uint8)
    picture = cv2.resize(noise, SIZE, interpolation=cv2.INTER_CUBIC)
    arguments = picture, Sampling(SIZE, np.eye(3), value_range=(0.0, 255.0)), layout.plan(SIZE, 100), passes.capacity
    expected = stages.run(CpuBackend(), *arguments)
    try:
        with np.errstate(all="ignore"):
            found = stages.run(passes, *arguments)
    except Exception as error:  # a wrong result can break any later step
        return " ".join(str(error).split())
    apart = np.abs(expected.xy[:, None] - found.xy).max(axis=2)
    ours, theirs = np.nonzero(apart < MAX_SHIFT)
    alike = np.abs(expected.rings[ours].astype(int) - found.rings[theirs]).mean(axis=1) < MAX_PATCH_ERROR
    if alike.sum() < MIN_AGREEMENT * max(apart.shape):
        return f"its shaders gave only {alike.sum()} of the {len(expected.xy)} features that the CPU finds"
    return ""
