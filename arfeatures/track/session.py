"""The state of one video: which targets are followed, and when to look for more."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from concurrent.futures import Future

from arfeatures import geometry
from arfeatures.images import Size
from arfeatures.match.align import Alignment
from arfeatures.match.finder import Finder, without_overlaps
from arfeatures.match.frame import FramePyramid
from arfeatures.track.camera import Camera
from arfeatures.track.follower import Follower
from arfeatures.track.search import Searcher

SEARCH_PERIOD = 0.3  # seconds between searches for more targets, while others are followed
COPY_SEARCH_PERIOD = 0.6  # seconds, when every target is already followed and only copies could turn up
SEARCH_FRAMES = 2  # a background search is collected this many frames later: so results never depend on timing
LOST_MEMORY = 0.5  # seconds during which a lost target is sought where it was
MAX_SLIP = 2.0  # target units between a lost target and one found in the same frame that takes its id
PATCH_BUDGET = 400  # fine patches in a frame, which the followed targets share
MAX_BOXES = 3  # followed targets; with more, one pyramid is cheaper than a box for each
SUDDEN_DROP = 0.75  # of a target's agreement left from one frame to the next: it may have been swapped


class Session:
    def __init__(self, searcher: Searcher, identities: Iterator[int]) -> None:
        self._searcher, self._identities = searcher, identities
        self.followed: list[Follower] = []
        self._lost: list[Follower] = []
        self._searched_at = -math.inf
        self._pending: Future[list[Alignment]] | None = None
        self._pending_time, self._frames_to_wait = 0.0, 0

    def step(self, finder: Finder, frame: FramePyramid, camera: Camera, time: float) -> list[Follower]:
        """Move on to a frame, and give the followers that hold a target in it, best first."""
        current = lambda f: finder.targets.get(f.alignment.template.target.name) is f.alignment.template.target  # noqa: E731
        before = list(filter(current, self.followed))
        self._lost = [f for f in self._lost if current(f) and time - f.time < LOST_MEMORY]
        if len(before) > MAX_BOXES:
            frame.level(0)
        held: list[tuple[Follower | None, Alignment]] = []
        shaken = False
        for follower in [*before, *self._lost, *filter(current, self._collect())]:
            followed = follower in before
            found = follower.seek(frame, time, followed, PATCH_BUDGET // max(len(before), 1))
            if found := found and finder.identify(found, frame, benefit_of_doubt=followed):
                same = followed and found.template.target is follower.alignment.template.target
                held.append((follower if same else None, found))
                shaken |= same and found.share < SUDDEN_DROP * follower.alignment.share
            else:
                shaken |= followed

        known = [alignment for _, alignment in held]
        if not held or (shaken and len(held) == 1):
            held += [(None, found) for found in self._searcher.search(finder, frame, camera, known)]
            self._searched_at = time
        elif self._pending is None and (shaken or time - self._searched_at >= self._period(finder, known)):
            self._pending = self._searcher.start(finder, frame, camera, known)
            self._searched_at, self._pending_time, self._frames_to_wait = time, time, SEARCH_FRAMES

        self.followed = self._assign([held[i] for i in without_overlaps([found for _, found in held])], before, time)
        names = {follower.alignment.template.target for follower in self.followed}
        self._lost = [f for f in self._lost if f.alignment.template.target not in names]
        self._lost += [follower for follower in before if follower not in self.followed]
        return self.followed

    def search_soon(self) -> None:
        self._searched_at = -math.inf

    def rescale(self, old: Size, new: Size) -> None:
        """Expect the same view at another resolution."""
        matrix, factor = geometry.rescaling(old, new), new[0] / old[0]
        self._lost, self._pending = [], None
        for index, follower in enumerate(self.followed):
            last = follower.alignment
            seen = last.seen._replace(scale=last.seen.scale * factor)
            moved = dataclasses.replace(last, homography=matrix @ last.homography, seen=seen, share=0.0)
            self.followed[index] = Follower(follower.id, moved, follower.time)

    def _period(self, finder: Finder, known: list[Alignment]) -> float:
        all_followed = len({alignment.template.target for alignment in known}) == len(finder.targets)
        return COPY_SEARCH_PERIOD if all_followed else SEARCH_PERIOD

    def _collect(self) -> list[Follower]:
        self._frames_to_wait -= 1
        if self._pending is None or self._frames_to_wait > 0:
            return []
        pending, self._pending = self._pending, None
        return [Follower(-1, alignment, self._pending_time) for alignment in pending.result()]

    def _assign(
        self, held: list[tuple[Follower | None, Alignment]], before: list[Follower], time: float
    ) -> list[Follower]:
        """Give each alignment its follower. One that slipped, and was found again in the same frame, keeps its id."""
        owners = [owner for owner, _ in held]
        pairs = [
            (_distance(spare.alignment, alignment), index, spare.id, spare)
            for spare in before
            if spare not in owners
            for index, (owner, alignment) in enumerate(held)
            if owner is None and spare.alignment.template.target is alignment.template.target
        ]
        for distance, index, _, spare in sorted(pairs):
            if distance < MAX_SLIP and owners[index] is None and spare not in owners:
                owners[index] = spare
        followers = []
        for owner, (_, alignment) in zip(owners, held, strict=True):
            if owner is None:
                owner = Follower(next(self._identities), alignment, time)
            else:
                owner.advance(alignment, time)
            followers.append(owner)
        return followers


def _distance(first: Alignment, second: Alignment) -> float:
    return math.dist(first.homography[:2, 2], second.homography[:2, 2]) / first.seen.scale
