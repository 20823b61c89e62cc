"""Why a target is or is not found in a still."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from arfeatures import images
from arfeatures.catalogue.target_set import TargetSet
from arfeatures.displayable import Displayable
from arfeatures.errors import ArFeaturesError
from arfeatures.geometry.camera import Camera
from arfeatures.register.frame import FramePyramid
from arfeatures.register.projection import pixels, project
from arfeatures.track.recognizer import Attempt, Recognizer
from arfeatures.track.search import MAX_PIXELS, Search
from arfeatures.verify.rivalry import outdone
from arfeatures.verify.verdict import (
    CONTRADICTING,
    COVERED,
    HEAVY_BLUR,
    MATCHING,
    SMALL_AREA,
    UNRECOGNISED,
    UNRESOLVED,
    Reason,
)

LABELS = {MATCHING: "matching", COVERED: "covered", CONTRADICTING: "contradicting", UNRESOLVED: "unresolved"}
ZOOM = 3  # by which a frame is enlarged or reduced, for a second look


@dataclass(frozen=True, eq=False)
class Finding:
    """What became of one candidate. Its cells tile the picture, and those out of view have an empty label."""

    name: str  #: the target's
    found: bool  #: whether `locate` reports it
    reason: str  #: in plain words
    confidence: float  #: from 0 to 1
    matches: np.ndarray = field(repr=False)  #: (n, 2): the pixels of the features that led to it
    cells: np.ndarray = field(repr=False)  #: (rows, columns): "matching", "covered", "contradicting", "unresolved", ""
    outlines: np.ndarray = field(repr=False)  #: (rows, columns, 4, 2): each cell's corners in the frame

    def __str__(self) -> str:
        seen = self.cells[self.cells != ""]
        shares = [f"{(seen == label).mean():.0%} {label}" for label in LABELS.values() if label in seen]
        details = "; ".join([f"{len(self.matches)} features match", *[", ".join(shares)] * bool(shares)])
        outcome = f"is found, at confidence {self.confidence:.2f}" if self.found else f"is refused: {self.reason}"
        return f"{self.name!r} {outcome} ({details})."


@dataclass(frozen=True, eq=False)
class Explanation(Displayable):
    """`str` gives it in plain words. In Jupyter it shows as a picture."""

    candidates: tuple[Finding, ...]  #: those that are found, and then each other target's most promising one
    image: np.ndarray = field(repr=False)

    def __str__(self) -> str:
        return "\n".join(map(str, self.candidates)) or "No target is found: the frame shows none of the detail sought."


def explain(
    search: Search, recognizer: Recognizer, frame: FramePyramid, camera: Camera, name: str | None
) -> Explanation:
    if name is not None and name not in recognizer.targets:
        raise ArFeaturesError(f"there is no target named {name!r}")
    attempts = _contested(search.in_still(recognizer, frame, camera), frame)
    if name is not None:
        target = recognizer.targets[name]
        attempts, recognizer = (
            [each for each in attempts if each.candidate.estimate.target is target],
            Recognizer(TargetSet([target])),
        )
    attempts.sort(key=lambda each: (not each.candidate.verdict.found, -each.candidate.verdict.odds, -len(each.matches)))
    findings = [_finding(each) for each in attempts if each.candidate.verdict.found]
    refusals = [_finding(each) for each in attempts if each.candidate.verdict.reason is not Reason.NO_MATCH]
    for finding in refusals if findings else [*_second_looks(search, recognizer, frame, camera, attempts), *refusals]:
        if all(finding.name != other.name for other in findings):
            findings.append(finding)
    return Explanation(tuple(findings or map(_finding, attempts[:1])), frame.pixels.copy())


def _contested(attempts: list[Attempt], frame: FramePyramid) -> list[Attempt]:
    found = [index for index, each in enumerate(attempts) if each.candidate.verdict.found]
    for loser in outdone([attempts[index].candidate for index in found], frame):
        candidate, matches = attempts[found[loser]]
        attempts[found[loser]] = Attempt(candidate.refused(Reason.EXPLAINED), matches)
    return attempts


def _second_looks(
    search: Search, recognizer: Recognizer, frame: FramePyramid, camera: Camera, attempts: list[Attempt]
) -> Iterator[Finding]:
    """What would be found in a mirror, enlarged, or reduced until its blur no longer matters."""
    mirror = Reason.UNMIRRORED if camera.mirrored else Reason.MIRRORED
    recognised = {
        each.candidate.estimate.target for each in attempts if each.candidate.verdict.reason not in UNRECOGNISED
    }
    enlarged = min(ZOOM, (MAX_PIXELS / np.prod(frame.size)) ** 0.5)
    for reason, factor in ((mirror, 1.0), (Reason.TOO_SMALL, enlarged), (Reason.TOO_BLURRED, 1 / ZOOM)):
        if (factor > 1) == (reason is Reason.TOO_SMALL) and min(frame.size) >= ZOOM**3:
            size = images.scaled_size(frame.size, factor)
            other = camera.scaled_to(size).replace(mirrored=camera.mirrored != (reason is mirror))
            for candidate, matches in search.attempts(
                recognizer, FramePyramid(images.resize(frame.pixels, size)), other
            ):
                blur, seen = candidate.estimate.blur, candidate.estimate.seen
                cause = {
                    Reason.TOO_SMALL: seen.area < SMALL_AREA * factor**2,
                    Reason.TOO_BLURRED: blur[0] + blur[2] > HEAVY_BLUR * factor,
                }
                if (
                    candidate.verdict.found
                    and cause.get(reason, True)
                    and (reason is mirror or candidate.estimate.target not in recognised)
                ):
                    yield _finding(Attempt(candidate.refused(reason), matches), factor)


def _finding(attempt: Attempt, factor: float = 1.0) -> Finding:
    """`factor` is that by which the frame was enlarged."""
    (estimate, verdict), matches = attempt.candidate, pixels(attempt.matches)
    labels, outlines = np.empty((0, 0), str), np.empty((0, 0, 4, 2))
    if verdict.cells is not None:
        labels = np.array([*LABELS.values(), ""])[verdict.labels]
        corners = np.repeat(verdict.cells.points[..., None], 4, axis=2)
        corners["u"] += verdict.cells.units[..., :1] * (-0.5, 0.5, 0.5, -0.5)
        corners["v"] += verdict.cells.units[..., 1:] * (-0.5, -0.5, 0.5, 0.5)
        project(estimate.model, corners.ravel())
        outlines = pixels(corners.ravel()).reshape(*corners.shape, 2)
    matches, outlines = ((each + 0.5) / factor - 0.5 for each in (matches, outlines))
    return Finding(
        estimate.target.name,
        verdict.found,
        verdict.reason.value,
        attempt.candidate.confidence,
        matches,
        labels,
        outlines,
    )
