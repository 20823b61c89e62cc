"""Correspondences vote for those whose local affine maps they bear out.

A feature has a size and a direction, so each correspondence alone gives such a map. Unlike in RANSAC on four points,
the best supported come first, and a single right one is enough for registration to grow from.
"""

import math
from typing import NamedTuple

import numpy as np

from arfeatures.catalogue.matching import MATCHES_PER_SHEET
from arfeatures.native import helper, jit

DRIFT = 0.3  # of the distance between two correspondences, by which one's affine map may miss the other
AXES_MISMATCH = 0.55  # relative difference between the affine maps of two right ones

_f = np.float32


class _Columns(NamedTuple):
    """The fields of the correspondences, each contiguous, so that loops over them are vectorised."""

    u: np.ndarray
    v: np.ndarray
    x: np.ndarray
    y: np.ndarray
    xu: np.ndarray
    xv: np.ndarray
    yu: np.ndarray
    yv: np.ndarray
    sigma: np.ndarray
    weight: np.ndarray


class Ballot:
    def __init__(self, correspondences: np.ndarray) -> None:
        self.correspondences = correspondences
        self._columns, sheets = (
            _Columns(*(correspondences[name].copy() for name in _Columns._fields)),
            correspondences["sheet"],
        )
        self._starts, self._stops = np.searchsorted(sheets, sheets), np.searchsorted(sheets, sheets, "right")
        self.votes = np.ones(len(correspondences))
        _vote(self._columns, self._starts, self._stops, self.votes)

    def withdraw(self, explained: np.ndarray) -> None:
        """Take these correspondences, and the votes that they gave, out."""
        self._columns.weight[explained] = 0
        _vote(self._columns, self._starts, self._stops, self.votes)

    def supporters(self, seed: int) -> np.ndarray:
        """Their indices, with the seed's own among them."""
        start, stop = self._starts[seed], self._stops[seed]
        _support(self._columns, seed, start, stop, support := np.empty(stop - start, _f))
        return start + support.nonzero()[0]


@helper
def _weigh_support(columns: _Columns, seed: int, start: int, stop: int, support: np.ndarray) -> None:
    """For each correspondence of a range: its weight, times how well the seed's affine map explains it."""
    u, v, x, y = columns.u[start:], columns.v[start:], columns.x[start:], columns.y[start:]
    a, b, c, d = columns.xu[start:], columns.xv[start:], columns.yu[start:], columns.yv[start:]
    sigma, weight, at, half, one, zero = (
        columns.sigma[start:],
        columns.weight[start:],
        seed - start,
        _f(0.5),
        _f(1),
        _f(0),
    )
    u0, v0, x0, y0, sigma0, a0, b0, c0, d0 = u[at], v[at], x[at], y[at], sigma[at], a[at], b[at], c[at], d[at]
    for i in range(stop - start):
        # Under perspective, the mean of the two maps holds between the points.
        ma, mb, mc, md = (a[i] + a0) * half, (b[i] + b0) * half, (c[i] + c0) * half, (d[i] + d0) * half
        difference = (a[i] - a0) ** 2 + (b[i] - b0) ** 2 + (c[i] - c0) ** 2 + (d[i] - d0) ** 2
        shape = difference / ((ma * ma + mb * mb + mc * mc + md * md) * _f(AXES_MISMATCH**2) + _f(1e-9))
        du, dv, dx, dy = u[i] - u0, v[i] - v0, x[i] - x0, y[i] - y0
        miss = (dx - ma * du - mb * dv) ** 2 + (dy - mc * du - md * dv) ** 2
        allowed = _f(DRIFT**2) * (dx * dx + dy * dy) + sigma0 * sigma0 + sigma[i] * sigma[i]
        support[i] = weight[i] * max(zero, one - shape) * max(zero, one - miss / allowed)


@jit
def _support(columns: _Columns, seed: int, start: int, stop: int, support: np.ndarray) -> None:
    _weigh_support(columns, seed, start, stop, support)


@jit
def _vote(columns: _Columns, starts: np.ndarray, stops: np.ndarray, votes: np.ndarray) -> None:
    support = np.empty(MATCHES_PER_SHEET, _f)
    for seed in range(len(votes)):
        own, total = columns.weight[seed], _f(0)
        if own and votes[seed]:
            _weigh_support(columns, seed, starts[seed], stops[seed], support)
            for i in range(stops[seed] - starts[seed]):
                total += support[i]
        votes[seed] = math.sqrt(own) * max(total - 0.5 * own, 0.0)  # its own voice counts half
