"""Tries a driver's shaders against the CPU on a small picture, before they are trusted; and times both."""

import contextlib
import hashlib
import json
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from arfeatures.compiling import source_digest
from arfeatures.detect import layout, stages
from arfeatures.detect.backend import Backend
from arfeatures.detect.cpu_backend import CpuBackend
from arfeatures.detect.features import Features
from arfeatures.detect.gl_backend import MIN_CAPACITY, GlBackend
from arfeatures.detect.region import Sampling
from arfeatures.errors import ArFeaturesError
from arfeatures.images import Size
from arfeatures.io.files import replacing

SIZE = (130, 97)  # pixels: three octaves, and rows that do not fill their last texel
MIN_AGREEMENT = 0.9  # share of the CPU's features; rounding may tip a few the other way
MAX_SHIFT = 0.1  # pixels
MIN_SIMILARITY = 0.98  # of descriptors
COUNT = 100  # features: fewer than the picture has, so that selection is tried too
TIMED_SIZE = (1280, 720)
TIMED_RUNS = 5


class Outcome(NamedTuple):
    fault: str  # empty if the driver passed
    slower: bool  # than the CPU


_outcomes: dict[str, Outcome] = {}  # by driver, in this process


def outcome_of(passes: GlBackend, recall: bool) -> Outcome:
    """With `recall`, an earlier process's outcome serves. Only hardware is timed."""
    driver = passes.driver
    if driver not in _outcomes:
        note = _note_for(driver)
        if recall:
            with contextlib.suppress(OSError, ValueError, TypeError):
                return Outcome(*json.loads(note.read_bytes()))
        fault = _compare(passes)
        slower = not fault and passes.kernels.hardware and _seconds(passes) > _seconds(CpuBackend())
        _outcomes[driver] = Outcome(fault, slower)
        with contextlib.suppress(OSError, ArFeaturesError):  # without a home, it is checked in each process
            note.parent.mkdir(parents=True, exist_ok=True)
            with replacing(note) as file:
                file.write(json.dumps(_outcomes[driver]).encode())
    return _outcomes[driver]


def _note_for(driver: str) -> Path:
    import platformdirs

    key = hashlib.sha256(driver.encode() + source_digest()).hexdigest()[:16]
    return platformdirs.user_cache_path("arfeatures") / f"driver-{key}.json"


def _detection(passes: Backend, size: Size, count: int) -> Callable[[], Features]:
    noise = np.random.default_rng(0).integers(0, 256, (size[1] // 5, size[0] // 5), np.uint8)
    arguments = (
        cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC),
        Sampling(size, np.eye(3)),
        layout.plan(size, count),
    )
    return lambda: passes.run(lambda: stages.run(passes, *arguments, count).features())


def _seconds(passes: Backend) -> float:
    return min(timeit.repeat(_detection(passes, TIMED_SIZE, MIN_CAPACITY), number=1, repeat=TIMED_RUNS))


def _compare(passes: GlBackend) -> str:
    expected = _detection(CpuBackend(), SIZE, COUNT)()
    try:
        with np.errstate(all="ignore"):
            found = _detection(passes, SIZE, COUNT)()
    except Exception as error:  # a wrong result can break any later step
        return " ".join(str(error).split())
    near = np.abs(expected.xy[:, None] - found.xy).max(axis=2) < MAX_SHIFT
    alike = np.count_nonzero(near & (expected.descriptors @ found.descriptors.T > MIN_SIMILARITY))
    if alike < MIN_AGREEMENT * max(near.shape):
        return f"its shaders gave only {alike} of the {len(expected)} features that the CPU finds"
    return ""
