"""The state of one video: which targets are followed, and when to look for more."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from concurrent.futures import Future

from arfeatures import geometry
from arfeatures.images import Size
from arfeatures.match.alignment import Alignment
from arfeatures.match.belief import without_overlaps
from arfeatures.match.finder import Finder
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
SUDDEN_DROP = 0.65  # of a target's agreement left from one frame to the next: it may have been swapped

Held = list[tuple[Follower | None, Alignment]]  # alignments, with their followers if they have any yet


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
        before = _still_wanted(self.followed, finder)
        self._lost = [each for each in _still_wanted(self._lost, finder) if time - each.time < LOST_MEMORY]
        held = self._seek(before, finder, frame, time)
        known = [alignment for _, alignment in held]
        swapped = len(finder.targets) > 1 and any(
            owner and new.share < SUDDEN_DROP * owner.alignment.share for owner, new in held
        )
        if not held or (swapped and len(held) == 1):  # there is nothing else to hold up
            held += [(None, found) for found in self._searcher.search(finder, frame, camera, known)]
            self._searched_at = time
        elif self._pending is None and (swapped or len(held) < len(before) or self._search_due(finder, known, time)):
            self._pending = self._searcher.start(finder, frame, camera, known)
            self._searched_at, self._pending_time, self._frames_to_wait = time, time, SEARCH_FRAMES

        self.followed = self._assign([held[i] for i in without_overlaps([found for _, found in held])], before, time)
        in_view = {follower.target for follower in self.followed}
        self._lost = [follower for follower in self._lost if follower.target not in in_view]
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

    def _seek(self, before: list[Follower], finder: Finder, frame: FramePyramid, time: float) -> Held:
        """Align the followed targets, those lost lately, and those that a background search has found."""
        if len(before) > MAX_BOXES:
            frame.level(0)
        held: Held = []
        for follower in [*before, *self._lost, *_still_wanted(self._collect(), finder)]:
            followed = follower in before
            found = follower.seek(frame, time, follower not in self._lost, PATCH_BUDGET // max(len(before), 1))
            if found := found and finder.identify(found, frame, benefit_of_doubt=followed):
                held.append((follower if followed and found.template.target is follower.target else None, found))
        return held

    def _search_due(self, finder: Finder, known: list[Alignment], time: float) -> bool:
        all_followed = len({alignment.template.target for alignment in known}) == len(finder.targets)
        return time - self._searched_at >= (COPY_SEARCH_PERIOD if all_followed else SEARCH_PERIOD)

    def _collect(self) -> list[Follower]:
        self._frames_to_wait -= 1
        if self._pending is None or self._frames_to_wait > 0:
            return []
        pending, self._pending = self._pending, None
        return [Follower(-1, alignment, self._pending_time) for alignment in pending.result()]

    def _assign(self, held: Held, before: list[Follower], time: float) -> list[Follower]:
        """Give each alignment its follower. One that slipped, and was found again in the same frame, keeps its id."""
        owners = [owner for owner, _ in held]
        pairs = [
            (_distance(spare.alignment, alignment), index, spare.id, spare)
            for spare in before
            if spare not in owners
            for index, (owner, alignment) in enumerate(held)
            if owner is None and spare.target is alignment.template.target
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


def _still_wanted(followers: list[Follower], finder: Finder) -> list[Follower]:
    return [follower for follower in followers if finder.targets.get(follower.target.name) is follower.target]


def _distance(first: Alignment, second: Alignment) -> float:
    return math.dist(first.homography[:2, 2], second.homography[:2, 2]) / first.seen.scale
