"""From pictures to targets."""

from __future__ import annotations

import io
import math
import os
import pickle
import subprocess
import sys
import unicodedata
import warnings
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from arfeatures import images as imaging
from arfeatures.catalogue.face import Face
from arfeatures.catalogue.picture import MAX_SIDE, Picture, signature
from arfeatures.catalogue.quality import Quality, is_blank, rate
from arfeatures.catalogue.shapes import Box, Group, Panel, Shape, Source, check_length, wrapping
from arfeatures.catalogue.target import MAX_NAME_LENGTH, Target
from arfeatures.catalogue.target_set import TargetSet
from arfeatures.catalogue.views import DETECTOR_FEATURES, FEATURE, describe_views
from arfeatures.detect.backend import BackendName, choose
from arfeatures.detect.detector import Detector
from arfeatures.errors import ArFeaturesError, BackendError, InputWarning
from arfeatures.gl.context import forked_from_gl
from arfeatures.images import Color, Size
from arfeatures.io import folders, pictures
from arfeatures.io.pictures import ImageLike
from arfeatures.io.records import check_count
from arfeatures.names import as_listed
from arfeatures.progress import progress_bar

MIN_FEATURES = 12
MAX_STRETCH = 0.15  # relative, of a picture over a box's face, before there is a warning
TASK_PICTURES = 16  # at most, in one executor task: each task opens its own detector
MIN_TASKS = 16  # so that few pictures still spread over the workers
NAMED_PAIRS = 20  # look-alikes spelled out in the warning

T = TypeVar("T")
Sources = Mapping[str, Source] | Iterable[str | os.PathLike] | str | os.PathLike


class CompileError(ArFeaturesError):
    """Some pictures failed. `targets` holds the others, and `failures` the reason for each failed name."""

    def __init__(self, targets: TargetSet, failures: dict[str, str]) -> None:
        super().__init__(targets, failures)
        self.targets, self.failures = targets, failures

    def __str__(self) -> str:
        kept = f" (the other {len(self.targets)} compiled, and are in this error's .targets)" * bool(self.targets)
        return "; ".join(self.failures.values()) + kept


class LookalikeWarning(UserWarning):
    """Targets share much of their layout. They are told apart only while a part that differs is in view."""


class Job(NamedTuple):
    name: str
    shape: str
    panels: list[Panel]
    color: Color
    strict: bool


def compile_targets(
    images: Sources,
    widths: Mapping[str, float] | float | None = None,
    backend: BackendName = "auto",
    *,
    masks: Mapping[str, ImageLike] | None = None,
    strict: Collection[str] | bool = False,
    color: Color = "bgr",
    executor: Executor | None = None,
    progress: bool | None = None,
) -> TargetSet:
    """Compile a mapping of name to image or shape, or a path, folder or list of paths, whose stems are the names.

    `widths` are printed widths, by name or one for all. `masks` are zero where a picture is not part of its target.
    `strict` names the targets, or is True for all, that are refused with a small patch changed, as by a sticker.
    `progress` forces the bar on or off; by default it shows in a terminal or notebook when the work takes a while.
    """
    jobs = _jobs(images, widths, {} if masks is None else masks, strict, color)
    choose("cpu" if backend == "auto" else backend)  # a bad name fails here; "auto" is each worker's to resolve
    if executor is None:
        outcomes = compile_each(jobs, backend)
    else:
        step = min(TASK_PICTURES, math.ceil(len(jobs) / MIN_TASKS))
        tasks = [executor.submit(_compile_all, jobs[i : i + step], backend) for i in range(0, len(jobs), step)]
        outcomes = (outcome for task in tasks for outcome in task.result())
    results = list(progress_bar(outcomes, len(jobs), "picture", progress))
    targets = TargetSet(result for result in results if isinstance(result, Target))
    _warn_of_stretching(targets)
    if pairs := targets.lookalikes():
        named = ", ".join(f"{first!r} and {second!r}" for first, second in pairs[:NAMED_PAIRS])
        more = f", and {len(pairs) - NAMED_PAIRS} more pairs" * (len(pairs) > NAMED_PAIRS)
        warnings.warn(f"these targets look alike: {named}{more}", LookalikeWarning, stacklevel=2)
    if failures := {job.name: result for job, result in zip(jobs, results, strict=True) if isinstance(result, str)}:
        raise CompileError(targets, failures)
    return targets


def assess(image: ImageLike, mask: ImageLike | None = None, color: Color = "bgr") -> Quality:
    """The quality that a picture would have as a target, even if it is too poor to compile."""
    return rate(*read_picture(image, mask, color))


def compile_each(jobs: list[Job], backend: BackendName) -> Iterator[Target | str]:
    """For each job its target, or why there is none."""
    if forked_from_gl() and choose(backend, in_new_process=True) == "gl":
        yield from _compile_in_new_process(jobs)
        return
    with Detector(backend, DETECTOR_FEATURES) as detector:
        for job in jobs:
            try:
                faces = tuple(_compile_face(panel, job.color, detector) for panel in job.panels)
                yield _checked(Target(job.name, faces, job.shape, job.strict))
            except ArFeaturesError as error:
                yield f"target {job.name!r}: {error}"


def read_picture(
    image: ImageLike, mask: ImageLike | None, color: Color, aspect: float | None = None
) -> tuple[Picture, Size]:
    """The picture to keep, and the size of its source. It is stretched if its height is to be `aspect` widths."""
    pixels, size = pictures.load_reduced(image, color, MAX_SIDE)
    if aspect:
        long = min(max(pixels.shape[:2]), MAX_SIDE)
        pixels = imaging.resize(pixels, (max(round(long / max(aspect, 1)), 1), max(round(long * min(aspect, 1)), 1)))
    if mask is None:
        return Picture.encode(pixels), size
    opacity = imaging.to_mask(pictures.load(mask))
    if imaging.size_of(opacity) != size:
        raise ArFeaturesError(f"its mask is {imaging.size_of(opacity)} pixels, and its picture is {size}")
    return Picture.encode(pixels, opacity), size


def _compile_face(panel: Panel, color: Color, detector: Detector) -> Face:
    try:
        picture, size = read_picture(panel.image, panel.mask, color, panel.height and panel.height / panel.width)
    except ArFeaturesError as error:
        raise ArFeaturesError(f"{panel.name}: {error}" if panel.name else str(error)) from error
    height = panel.height or panel.width * size[1] / size[0]
    radius, taper = wrapping(panel.diameters, panel.width, height, picture.mask()) if panel.diameters else (0.0, 0.0)
    features = np.empty(0, FEATURE) if is_blank(picture) else describe_views(picture, detector)
    return Face(
        panel.name,
        size,
        panel.width,
        height,
        picture,
        features,
        signature(picture.grey()),
        panel.pose,
        radius,
        taper,
        panel.depth,
    )


def _checked(target: Target) -> Target:
    """A solid may have blank faces, as long as one is not."""
    if max(len(face.features) for face in target.faces) < MIN_FEATURES:
        raise ArFeaturesError(
            f"the picture is blank or nearly so (score {target.quality.score}). {' '.join(target.quality.advice)}"
        )
    return target


def _warn_of_stretching(targets: TargetSet) -> None:
    for target in targets.values():
        for face in target.faces:
            if abs(math.log(face.size[0] * face.height / (face.size[1] * face.width))) > MAX_STRETCH:
                sizes = "a picture of {}x{} pixels is stretched over a face of {:g}x{:g}".format(
                    *face.size, face.width, face.height
                )
                warnings.warn(
                    f"target {target.name!r}, {face.name}: {sizes}. Is it turned, or another face's?",
                    InputWarning,
                    stacklevel=3,
                )


def _compile_all(jobs: list[Job], backend: BackendName) -> list[Target | str]:
    return list(compile_each(jobs, backend))


def _compile_in_new_process(jobs: list[Job]) -> list[Target | str]:
    """A forked child cannot start OpenGL, and a pool's worker may not start a multiprocessing child."""
    script = (
        "import pickle, sys; sys.path[:], jobs = pickle.load(sys.stdin.buffer);"
        "from arfeatures.catalogue.compile import _compile_all;"
        "pickle.dump(_compile_all(pickle.loads(jobs), 'gl'), sys.stdout.buffer)"
    )
    request = pickle.dumps((sys.path, pickle.dumps(jobs)))
    done = subprocess.run([sys.executable, "-c", script], input=request, capture_output=True)
    if done.returncode:
        raise BackendError(f"compiling in a new process failed: {done.stderr.decode(errors='replace')[-300:]}")
    return pickle.loads(done.stdout)


def _jobs(
    images: Sources,
    widths: Mapping[str, float] | float | None,
    masks: Mapping[str, ImageLike],
    strict: Collection[str] | bool,
    color: Color,
) -> list[Job]:
    named = dict(images) if isinstance(images, Mapping) else by_stem(images)
    if not named:
        raise ArFeaturesError("there are no pictures to compile")
    check_count(len(named))
    if not isinstance(widths, Mapping):
        widths = {
            name: 1.0 if widths is None else widths for name, source in named.items() if not isinstance(source, Shape)
        }
    for name in named:
        if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_LENGTH:
            raise ArFeaturesError(f"a target's name is a string of 1 to {MAX_NAME_LENGTH} characters, not {name!r:.80}")
    sizes = check_widths(widths, named)
    masks = {name: pictures.portable(mask) for name, mask in _by_target("masks", masks, named).items()}
    strict = check_strict(strict, named)
    jobs = []
    for name, source in named.items():
        if isinstance(source, Shape) and name in sizes:
            raise ArFeaturesError(f"widths names {name!r}, but a {type(source).__name__} has its own size")
        if isinstance(source, Box | Group) and name in masks:
            raise ArFeaturesError(
                f"masks names {name!r}, which has several pictures: make parts of them transparent instead"
            )
        shape, panels = (
            (type(source).__name__.lower(), source.panels())
            if isinstance(source, Shape)
            else ("flat", [Panel("", source, sizes.get(name, 1.0))])
        )
        panels = [panel._replace(image=pictures.portable(panel.image), mask=masks.get(name)) for panel in panels]
        jobs.append(Job(name, shape, panels, color, name in strict))
    return jobs


def check_widths(widths: Mapping[str, float], names: Container[str]) -> dict[str, float]:
    return {
        name: check_length(f"the width of {name!r}", width)
        for name, width in _by_target("widths", widths, names).items()
    }


def check_strict(strict: Collection[str] | bool, names: Collection[str]) -> set[str]:
    if isinstance(strict, bool):
        return set(names) if strict else set()
    return set(_by_target("strict", dict.fromkeys([strict] if isinstance(strict, str) else strict), names))


def _by_target(option: str, values: Mapping[str, T], names: Container[str]) -> dict[str, T]:
    if not isinstance(values, Mapping):
        raise ArFeaturesError(f"{option} maps the names of targets to their {option}")
    values = {as_listed(name, names): value for name, value in values.items()}
    if unknown := [name for name in values if name not in names]:
        raise ArFeaturesError(f"{option} names {unknown[0]!r}, which is not among the targets")
    return values


def by_stem(sources: Iterable[str | os.PathLike] | str | os.PathLike) -> dict[str, Path]:
    if isinstance(sources, str | bytes | np.ndarray | io.IOBase) or not isinstance(sources, Iterable):
        sources = [sources]  # type: ignore[list-item]
    named: dict[str, Path] = {}
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            raise ArFeaturesError(f"a {type(source).__name__} has no name: pass a mapping, such as {{'poster': image}}")
        for path in folders.pictures_in(Path(source)) if Path(source).is_dir() else [Path(source)]:
            # macOS saves accents as separate characters, which a typed name would not match.
            name = unicodedata.normalize("NFC", os.fsencode(path.stem).decode(errors="replace"))
            if name in named:
                raise ArFeaturesError(f"{named[name]} and {path} would both be named {name!r}: rename one")
            named[name] = path
    return named
