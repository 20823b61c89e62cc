"""From pictures to targets."""

import collections
import math
import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Executor, Future
from pathlib import Path

import numpy as np

from arfeatures import images as imaging
from arfeatures.catalogue.face import Face
from arfeatures.catalogue.jobs import Job, Sources, jobs_for
from arfeatures.catalogue.journal import compile_into, open_arf
from arfeatures.catalogue.picture import LARGE_SIDE, MAX_SIDE, Picture
from arfeatures.catalogue.quality import Quality, is_blank, rate
from arfeatures.catalogue.shapes import Panel, wrapping
from arfeatures.catalogue.signatures import THUMBNAIL_SIDE, signature, thumbnail
from arfeatures.catalogue.target import Target
from arfeatures.catalogue.target_set import TargetSet
from arfeatures.catalogue.views import DETECTOR_FEATURES, FEATURE, describe_views
from arfeatures.detect.backend import BackendName, choose
from arfeatures.detect.detector import Detector
from arfeatures.errors import ArFeaturesError, BackendError, InputWarning
from arfeatures.gl.context import forked_from_gl
from arfeatures.images import Color, Size
from arfeatures.io import pictures
from arfeatures.io.pictures import ImageLike
from arfeatures.progress import progress_bar

MIN_FEATURES = 12
MAX_STRETCH = 0.15  # relative, of a picture over a box's face, before there is a warning
TASK_PICTURES = 16  # at most, in one executor task: each task opens its own detector
MIN_TASKS, MAX_TASKS = 16, 128  # so that few pictures still spread over the workers; and at once
NAMED_PAIRS = 20  # look-alikes spelled out in the warning


class CompileError(ArFeaturesError):
    """Some pictures failed. `targets` holds the others, and `failures` the reason for each failed name.

    If there was an `output`, `path` is where the others were written.
    """

    def __init__(self, targets: TargetSet, failures: dict[str, str], path: Path | None = None) -> None:
        super().__init__(targets, failures, path)
        self.targets, self.failures, self.path = targets, failures, path

    def __str__(self) -> str:
        kept = f" (the other {len(self.targets)} compiled, and are in this error's .targets)" * bool(self.targets)
        return "; ".join(self.failures.values()) + kept


class LookalikeWarning(UserWarning):
    """Targets share much of their layout. They are told apart only while a part that differs is in view."""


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
    output: str | os.PathLike | None = None,
    update: bool = False,
) -> TargetSet:
    """Make a `TargetSet` of pictures and shapes. If some fail, `CompileError` is raised after the rest are done.

    Parameters
    ----------
    images
        A mapping of name to image or shape; or a path, a folder or a list of paths, whose stems are the names.
    widths
        Printed widths, by name or one for all. Poses come in the same unit. Without one, a target is 1 wide.
    backend, color
        As for `Detector`.
    masks
        By name: zero where the picture is not part of the target. Transparency does the same.
    strict
        The names of the targets, or True for all, that are refused with a small patch changed, as by a sticker.
    executor
        Any `concurrent.futures` executor, such as a process pool or Dask's `client.get_executor()`.
    progress
        Forces the bar on or off. By default it shows after a second, in a terminal or a notebook.
    output
        An .arf file to stream into. A run that is killed then resumes.
    update
        Whether targets that the output holds are kept, if their pictures and settings have not changed.
    """
    jobs = jobs_for(images, widths, {} if masks is None else masks, strict, color)
    choose("cpu" if backend == "auto" else backend)  # a bad name fails here; "auto" is each worker's to resolve

    def compiler(pending: list[Job]) -> Iterator[Target | str]:
        outcomes = _in_tasks(pending, backend, executor) if executor else compile_each(pending, backend)
        for outcome in progress_bar(outcomes, len(pending), "picture", progress):
            _warn_of_stretching(outcome)
            yield outcome

    if output is None:
        if update:
            raise ArFeaturesError("update needs the output that it is to update")
        results, path = list(compiler(jobs)), None
        targets = TargetSet(result for result in results if isinstance(result, Target))
        failures = {job.name: result for job, result in zip(jobs, results, strict=True) if isinstance(result, str)}
    else:
        if Path(output).suffix.lower() != ".arf":
            raise ArFeaturesError(f"{output}: only an .arf file is compiled into, or updated")
        path, failures = compile_into(Path(output), [job.digested() for job in jobs], compiler, update)
        targets = open_arf(path) if len(failures) < len(jobs) else TargetSet()
    if pairs := targets.lookalikes():
        named = ", ".join(f"{first!r} and {second!r}" for first, second in pairs[:NAMED_PAIRS])
        more = f", and {len(pairs) - NAMED_PAIRS} more pairs" * (len(pairs) > NAMED_PAIRS)
        warnings.warn(f"these targets look alike: {named}{more}", LookalikeWarning, stacklevel=2)
    if failures:
        raise CompileError(targets, failures, path)
    return targets


def assess(image: ImageLike, mask: ImageLike | None = None, color: Color = "bgr") -> Quality:
    """The `Quality` that a picture would have as a target, even if it is too poor to compile.

    Parameters
    ----------
    image, mask, color
        As for `compile_targets`.
    """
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
                yield _checked(Target(job.name, faces, job.shape, job.strict, digest=job.digest))
            except ArFeaturesError as error:
                yield f"target {job.name!r}: {error}"


def read_picture(
    image: ImageLike, mask: ImageLike | None, color: Color, aspect: float | None = None
) -> tuple[Picture, Size]:
    """The picture to keep, and the size of its source. It is stretched if its height is to be `aspect` widths."""
    pixels, size = pictures.load_reduced(image, color, LARGE_SIDE)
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
    greys = [picture.grey(ground) for ground in picture.grounds]
    features = np.empty(0, FEATURE) if is_blank(greys) else describe_views(picture, greys, detector)
    return Face(
        panel.name,
        size,
        panel.width,
        height,
        picture,
        features,
        signature(greys[0]),
        thumbnail(picture.bgr(side=THUMBNAIL_SIDE)),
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


def _warn_of_stretching(target: Target | str) -> None:
    for face in target.faces if isinstance(target, Target) else ():
        if abs(math.log(face.size[0] * face.height / (face.size[1] * face.width))) > MAX_STRETCH:
            sizes = "a picture of {}x{} pixels is stretched over {:g}x{:g}".format(*face.size, face.width, face.height)
            place = f"target {target.name!r}, {face.name}"  # type: ignore[union-attr]
            warnings.warn(f"{place}: {sizes}. Is it turned, or another face's?", InputWarning, stacklevel=4)


def _in_tasks(jobs: list[Job], backend: BackendName, executor: Executor) -> Iterator[Target | str]:
    """Only so many tasks are under way, so that results do not pile up."""
    step, waiting = min(TASK_PICTURES, len(jobs) // MIN_TASKS + 1), collections.deque[Future]()
    try:
        for start in range(0, len(jobs), step):
            waiting.append(executor.submit(_compile_all, jobs[start : start + step], backend))
            yield from waiting.popleft().result() if len(waiting) > MAX_TASKS else ()
        while waiting:
            yield from waiting.popleft().result()
    finally:
        for task in waiting:
            task.cancel()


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
