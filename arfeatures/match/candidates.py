"""From descriptor matches to guesses of where a target lies.

A feature has a size and a direction, so each match alone gives a local affine map. The guesses that other matches
bear out come first, but a single right match is enough for alignment to grow from.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from arfeatures.catalogue.target import Target
from arfeatures.catalogue.views import FEATURE, POSITION_SCALE
from arfeatures.match import robust
from arfeatures.match.index import Index
from arfeatures.match.plane import stepped
from arfeatures.native import helper, jit

MIN_SIMILARITY = 0.6
SURE_SIMILARITY = 0.9
SURE_MARGIN = 0.15  # of similarity over the best match elsewhere
MAX_SURENESS = 1.2
MARGIN_SHARE = 0.6  # of a match's weight, which depends on that margin
MATCHES_PER_TARGET = 320
SAME_PLACE = 0.06  # target units
DRIFT = 0.3  # of the distance between two matches, by which one's affine map may miss the other
AXES_MISMATCH = 0.55  # relative difference between the affine maps of two right matches
POSITION_TOLERANCE = 1.05  # sigmas of a feature, besides one pixel
MATCH_PRECISION, SEED_PRECISION = 6.0, 2.0  # inverse squared tolerances: in the fit, and in guiding it
CAUTION = 2.0  # factor on a guess's covariance

#: The columns of a match: target point, frame pixel, the affine map between them (2x2), sigma in pixels, weight.
U, V, X, Y, AFFINE, SIGMA, WEIGHT = 0, 1, 2, 3, 4, 8, 9

_HALF = np.float32(0.5)


class Catalogue:
    """The features of all targets, behind one index."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self.targets = targets
        self.positions = {target: position for position, target in enumerate(targets)}
        self._features = np.frombuffer(b"".join(target.features.data for target in targets), FEATURE)
        self._index = Index(self._features["descriptor"].copy())
        self._owners = np.repeat(np.arange(len(targets), dtype=np.int32), [len(target.features) for target in targets])

    def match(self, xy: np.ndarray, axes: np.ndarray, descriptors: np.ndarray) -> Candidates:
        """`axes` (n, 2, 2) maps each feature's upright frame, in sigmas, to pixels."""
        rows, similarity = self._index.search(descriptors)
        near = self._features.take(rows)
        sheets = 2 * self._owners[rows] + near["ground"]  # a target on one of its grounds
        places = near["place"] * np.float32(1 / POSITION_SCALE)
        # Other views of the same point are no rivals.
        apart = np.abs(places - places[:, :1])
        rival = (sheets != sheets[:, :1]) | (apart[..., 0] + apart[..., 1] > SAME_PLACE)
        rival[:, -1] = True
        second = rival.argmax(axis=1)
        every = np.arange(len(rows))
        feature, rank = np.tile(every, 2), np.concatenate([0 * every, second])
        margin = similarity[:, 0] - similarity[every, second]
        sureness = (similarity[feature, rank] - MIN_SIMILARITY) / (SURE_SIMILARITY - MIN_SIMILARITY)
        lead = (np.concatenate([margin, -margin]) / SURE_MARGIN).clip(-MARGIN_SHARE, 1)
        weight = sureness.clip(0, MAX_SURENESS) ** 2 * (1 - MARGIN_SHARE + MARGIN_SHARE * lead)
        sheet = sheets[feature, rank]
        order = np.argsort(sheet * 2.0 - weight)
        place_in_sheet = np.arange(len(order)) - np.searchsorted(sheet[order], sheet[order])
        kept = order[(place_in_sheet < MATCHES_PER_TARGET) & (weight[order] > 0)]
        feature, rank = feature[kept], rank[kept]

        own = near["axes"][feature, rank].astype(float)
        adjugate = np.stack([own[:, 1, 1], -own[:, 0, 1], -own[:, 1, 0], own[:, 0, 0]], axis=1).reshape(-1, 2, 2)
        affine = (axes[feature] @ adjugate).reshape(-1, 4) / _determinants(own)[:, None]
        sigma = np.sqrt(_determinants(axes[feature]))
        return Candidates(
            np.column_stack([places[feature, rank], xy[feature], affine, sigma, weight[kept]]), sheet[kept]
        )


def _determinants(matrices: np.ndarray) -> np.ndarray:
    return np.maximum(matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] * matrices[:, 1, 0], 1e-12)


class Candidates:
    """Matches, grouped by target, each with the votes of the others. Taking one uses up its supporters."""

    def __init__(self, matches: np.ndarray, sheets: np.ndarray) -> None:
        self.matches, self.sheets = np.ascontiguousarray(matches), sheets
        self._columns = np.ascontiguousarray(matches.T, np.float32)
        self._starts, self._stops = np.searchsorted(sheets, sheets), np.searchsorted(sheets, sheets, "right")
        self.votes = np.ones(len(matches))
        _vote(self._columns, self._starts, self._stops, self.votes)

    def withdraw(self, explained: np.ndarray) -> None:
        """Take these matches, and the votes that they gave, out."""
        self._columns[WEIGHT, explained] = 0
        _vote(self._columns, self._starts, self._stops, self.votes)

    def guess(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The homography that a match and its supporters give, and its covariance."""
        start, stop = self._starts[seed], self._stops[seed]
        observations, members = np.empty((stop - start, robust.TRUST + 1)), np.empty(stop - start, np.int64)
        guide, homography = robust.SHAPE_PRIOR.copy(), np.eye(3)
        count = _gather(self._columns, self.matches, seed, start, stop, observations, members, homography, guide)
        support = np.empty(count)
        step, _, covariance = robust.fit(observations[:count], guide, guide, support)
        self.votes[members[:count][support > 0]] = self.votes[seed] = 0
        return stepped(homography, step), CAUTION * covariance


@helper
def _agreements(columns: np.ndarray, seed: int, start: int, stop: int, result: np.ndarray) -> None:
    """From 0 to 1: how well the seed's affine map explains each match of a range. `columns` is matches, transposed."""
    u = columns[U, start:]
    v = columns[V, start:]
    x = columns[X, start:]
    y = columns[Y, start:]
    sigma = columns[SIGMA, start:]
    a = columns[AFFINE, start:]
    b = columns[AFFINE + 1, start:]
    c = columns[AFFINE + 2, start:]
    d = columns[AFFINE + 3, start:]
    at, one, zero = seed - start, np.float32(1), np.float32(0)
    u0, v0, x0, y0, sigma0, a0, b0, c0, d0 = u[at], v[at], x[at], y[at], sigma[at], a[at], b[at], c[at], d[at]
    for i in range(stop - start):
        # Under perspective, the mean of the two maps holds between the points.
        ma, mb, mc, md = (a[i] + a0) * _HALF, (b[i] + b0) * _HALF, (c[i] + c0) * _HALF, (d[i] + d0) * _HALF
        difference = (a[i] - a0) ** 2 + (b[i] - b0) ** 2 + (c[i] - c0) ** 2 + (d[i] - d0) ** 2
        shape = difference / ((ma * ma + mb * mb + mc * mc + md * md) * np.float32(AXES_MISMATCH**2) + np.float32(1e-9))
        du, dv, dx, dy = u[i] - u0, v[i] - v0, x[i] - x0, y[i] - y0
        miss = (dx - ma * du - mb * dv) ** 2 + (dy - mc * du - md * dv) ** 2
        allowed = np.float32(DRIFT**2) * (dx * dx + dy * dy) + sigma0 * sigma0 + sigma[i] * sigma[i]
        result[i] = max(zero, one - shape) * max(zero, one - miss / allowed)


@jit
def _vote(columns: np.ndarray, starts: np.ndarray, stops: np.ndarray, votes: np.ndarray) -> None:
    agreements = np.empty(MATCHES_PER_TARGET, np.float32)
    for seed in range(len(votes)):
        own, total = columns[WEIGHT, seed], np.float32(0)
        if own and votes[seed]:
            _agreements(columns, seed, starts[seed], stops[seed], agreements)
            weights = columns[WEIGHT, starts[seed] :]
            for i in range(stops[seed] - starts[seed]):
                total += agreements[i] * weights[i]
        votes[seed] = math.sqrt(own) * max(total - 0.5 * own, 0.0)  # its own voice counts half


@jit
def _gather(
    columns: np.ndarray,
    matches: np.ndarray,
    seed: int,
    start: int,
    stop: int,
    observations: np.ndarray,
    members: np.ndarray,
    homography: np.ndarray,
    guide: np.ndarray,
) -> int:
    """Set `homography` to the seed's map, and list its supporters as observations of that. The seed joins `guide`."""
    own = matches[seed]
    a, b, c, d = own[AFFINE], own[AFFINE + 1], own[AFFINE + 2], own[AFFINE + 3]
    homography[0, 0], homography[0, 1], homography[0, 2] = a, b, own[X] - a * own[U] - b * own[V]
    homography[1, 0], homography[1, 1], homography[1, 2] = c, d, own[Y] - c * own[U] - d * own[V]
    count, system = 0, np.empty((8, 9))
    robust.start_from(guide, system)
    agreements = np.empty(stop - start, np.float32)
    _agreements(columns, seed, start, stop, agreements)
    for i in range(start, stop):
        if columns[WEIGHT, i] and agreements[i - start]:
            row, dx, dy = observations[count], matches[i, X] - own[X], matches[i, Y] - own[Y]
            tolerance = 1 / (1 + POSITION_TOLERANCE * matches[i, SIGMA]) ** 2
            row[robust.U], row[robust.V], row[robust.PRECISION] = matches[i, U], matches[i, V], MATCH_PRECISION
            row[robust.TRUST] = math.sqrt(matches[i, WEIGHT])
            row[robust.SEEN_U] = own[U] + (d * dx - b * dy) / (a * d - b * c)
            row[robust.SEEN_V] = own[V] + (a * dy - c * dx) / (a * d - b * c)
            row[robust.XX] = tolerance * (a * a + c * c)
            row[robust.XY] = tolerance * (a * b + c * d)
            row[robust.YY] = tolerance * (b * b + d * d)
            if i == seed:
                robust.accumulate(row, SEED_PRECISION, system)
            members[count], count = i, count + 1
    for k in range(64):
        guide[k // 8, k % 8] = system[k // 8, k % 8]
    return count
