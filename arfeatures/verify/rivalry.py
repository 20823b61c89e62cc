"""A place that one target explains well is no evidence for a second."""

import itertools
from collections.abc import Container, Iterator, Sequence

import numpy as np

from arfeatures.native import jit
from arfeatures.register.estimate import Estimate
from arfeatures.register.frame import FramePyramid
from arfeatures.register.projection import project
from arfeatures.register.selection import Box
from arfeatures.verify.residuals import grid
from arfeatures.verify.verdict import MATCHING, Candidate, verify

OWN_SHARE = 0.3  # of a target's matching cells, that no single other target may explain
TIE = 0.08  # in the share of patches that agree


def outdone(candidates: Sequence[Candidate], frame: FramePyramid, followed: Container[int] = ()) -> set[int]:
    """The indices of those that another explains. A part loses to the whole, and a worse fit to a better one.

    If two fit alike, one that is `followed` stays. Otherwise two names for one place are both refused.
    """
    losers: set[int] = set()
    for first, second in _rivals(candidates):
        a, b = (_labelled(candidates[index], frame) for index in (first, second))
        a_explained, b_explained, lead = _is_explained(a, b), _is_explained(b, a), a.estimate.share - b.estimate.share
        if a_explained and b_explained:
            if abs(lead) < TIE and (first in followed) != (second in followed):
                lead = 1 if first in followed else -1
            if abs(lead) > TIE or a.estimate.target is b.estimate.target:
                a_explained, b_explained = lead < 0, lead >= 0
        losers.update([first] * a_explained + [second] * b_explained)
    return losers


def cells_at(estimate: Estimate, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For pixels, the flat index of the cell that each lies on, or -1."""
    points, sizes = grid(estimate.seen)
    project(estimate.model, points := points.ravel())
    _nearest_cells(points, sizes.reshape(-1, 2), x.astype(float), y.astype(float), nearest := np.empty(len(x), int))
    return nearest


def _rivals(candidates: Sequence[Candidate]) -> Iterator[tuple[int, int]]:
    """Pairs that overlap. Two whose verdicts both stand have been weighed before, unless they are copies that merge."""
    boxes = [candidate.estimate.seen.box for candidate in candidates]
    for (first, a), (second, b) in itertools.combinations(enumerate(boxes), 2):
        if a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]:
            one, other = candidates[first], candidates[second]
            fresh, copies = bool(one.verdict.cells or other.verdict.cells), one.estimate.target is other.estimate.target
            if _shared(a, b) > (OWN_SHARE / 2 if fresh else 1 - OWN_SHARE / 2 if copies else 1):
                yield first, second


def _shared(a: Box, b: Box) -> float:
    """Of the smaller box."""
    area = (min(a[2], b[2]) - max(a[0], b[0])) * (min(a[3], b[3]) - max(a[1], b[1]))
    return area / min((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))


def _labelled(candidate: Candidate, frame: FramePyramid) -> Candidate:
    return candidate if candidate.verdict.cells else Candidate(candidate.estimate, verify(candidate.estimate, frame))


def _is_explained(candidate: Candidate, by: Candidate) -> bool:
    (_, _, cells, labels), others = candidate.verdict, by.verdict.labels
    if cells is None or labels is None or others is None:
        return False
    points = cells.points[labels == MATCHING if MATCHING in labels else cells.seen]
    nearest = cells_at(by.estimate, points["x"], points["y"])
    return bool(((nearest >= 0) & (others.ravel()[nearest] == MATCHING)).sum() > (1 - OWN_SHARE) * len(points))


@jit
def _nearest_cells(points: np.ndarray, sizes: np.ndarray, x: np.ndarray, y: np.ndarray, nearest: np.ndarray) -> None:
    distances = np.empty(len(x))  # in cells
    distances[:], nearest[:] = 1, -1
    for cell in range(len(points)):
        point = points[cell]
        if point["area"] * sizes[cell, 0] > 0:
            across, down = 1 / (point["area"] * sizes[cell, 0]), 1 / (point["area"] * sizes[cell, 1])
            at_x, at_y, xu, xv, yu, yv = point["x"], point["y"], point["xu"], point["xv"], point["yu"], point["yv"]
            for i in range(len(x)):
                dx, dy = x[i] - at_x, y[i] - at_y
                distance = max(abs((yv * dx - xv * dy) * across), abs((xu * dy - yu * dx) * down))
                nearest[i], distances[i] = cell if distance < distances[i] else nearest[i], min(distance, distances[i])
