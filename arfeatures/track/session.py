"""The state of one video: which targets are followed, and when to look for more."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from arfeatures.geometry.camera import Camera
from arfeatures.register.frame import FramePyramid
from arfeatures.register.schedule import Registration, start_together
from arfeatures.track.background import BackgroundSearch
from arfeatures.track.follower import Follower
from arfeatures.track.lookout import Lookout
from arfeatures.track.recognizer import Recognizer
from arfeatures.track.search import Search, found_in
from arfeatures.track.shutter import Shutter
from arfeatures.verify.rivalry import outdone
from arfeatures.verify.verdict import Candidate


class Pace(NamedTuple):
    """Of the searches for more targets, while some are followed."""

    period: float  # seconds
    pixels: int  # for so many, a search is spread over one more frame; over fewer if more targets are followed
    most_frames: int


USUAL = Pace(0.3, 100_000, 8)
FOR_COPIES = Pace(0.9, 50_000, 10)  # when every target is followed, and only copies could turn up
MIN_SEARCH_FRAMES = 4
URGENT_FRAMES = 2  # for a search when a target has just gone missing or been added
FIRST_SEARCH = 0.01  # seconds that the first one is expected to take
LOST_MEMORY = 0.5  # seconds during which a lost target is sought where it was
MAX_SLIP = 2.0  # target units between a lost target and one found in the same frame that takes its id
PATCH_BUDGET = 400  # fine patches in a frame, which the followed targets share
SUDDEN_DROP = 0.6  # of a target's agreement, left from one frame to the next

type Held = list[tuple[Follower | None, Candidate]]  # with their followers, if they have any yet


class Session:
    def __init__(self, search: Search, identities: Iterator[int]) -> None:
        self._search, self._identities = search, identities
        self._shutter = Shutter()
        self._recognizer: Recognizer | None = None  # of the last frame
        self.followed: list[Follower] = []
        self._lost: list[Follower] = []
        self._searched_at, self._lookout = -math.inf, Lookout()
        self._pending: BackgroundSearch | None = None
        self._pending_time, self._search_seconds = 0.0, FIRST_SEARCH

    def step(self, recognizer: Recognizer, frame: FramePyramid, camera: Camera, time: float) -> list[Follower]:
        """Move on to a frame, and give the followers that hold a target in it, best first."""
        if recognizer is not self._recognizer:
            self.followed, self._lost = _still_wanted(self.followed, recognizer), _still_wanted(self._lost, recognizer)
            self._recognizer = recognizer
        before, self._lost = self.followed, [each for each in self._lost if time - each.time < LOST_MEMORY]
        held = self._follow(before, recognizer, frame, camera, time)
        # One that suddenly agrees much less may have slipped, or been swapped.
        known = [
            new
            for owner, new in held
            if not (owner and new.estimate.share < SUDDEN_DROP * owner.candidate.estimate.share)
        ]
        if not known:  # there is nothing else to hold up
            if depth := self._lookout.depth_for(frame):
                held += [(None, each) for each in found_in(self._search.attempts(recognizer, frame, camera, (), depth))]
                self._searched_at = time
        elif self._pending is None:
            urgent = len(known) < max(len(held), len(before)) or self._searched_at == -math.inf
            self._search_if_due(recognizer, frame, camera, time, known, urgent)

        self.followed = self._assign(_winners(held, frame), before, time)
        if self.followed:
            self._lookout = Lookout(after_loss=True)
            self._shutter.learn(
                self.followed[0].candidate.estimate, self.followed[0].motion, self.followed[0].filter.is_rigid, camera
            )
        in_view = {follower.target for follower in self.followed}
        self._lost = [follower for follower in self._lost if follower.target not in in_view]
        self._lost += [follower for follower in before if follower not in self.followed]
        return self.followed

    def turn(self, frame: FramePyramid, cameras: dict[int, Camera], time: float) -> int:
        """Carry the followers over to a frame that is turned by one of those quarters. Gives which, or 0."""
        self._lost, self._pending = [], None
        for quarters, camera in cameras.items():
            turned = [follower.turned(quarters, camera) for follower in self.followed]
            for follower in turned:
                if follower.follow(
                    follower.attempts(frame, camera, self._shutter, time, False, PATCH_BUDGET), frame, camera
                ):
                    self.followed = turned
                    return quarters
        return 0

    def search_soon(self) -> None:
        self._searched_at, self._lookout = -math.inf, Lookout()

    def _follow(
        self, before: list[Follower], recognizer: Recognizer, frame: FramePyramid, camera: Camera, time: float
    ) -> Held:
        """Register the followed targets, those lost lately, and those that a background search has found."""
        budget, registered = PATCH_BUDGET // max(len(before), 1), []

        def attempts(follower: Follower) -> Iterator[Registration]:
            return follower.attempts(frame, camera, self._shutter, time, follower not in self._lost, budget)

        # One stage for all targets and then the next: their rounds share the cores, and each stage's code stays cached.
        later = {follower: attempts(follower) for follower in before}
        first = {follower: next(own) for follower, own in later.items()}
        start_together(first.values())
        for follower in itertools.chain(before, self._lost, self._collect(recognizer)):
            owner = follower if follower in first else None
            own = itertools.chain([first[owner]], later[owner]) if owner else attempts(follower)
            if found := follower.follow(own, frame, camera):
                registered.append((owner, found))
        named = [(owner, recognizer.lookalikes.identify(found, frame, bool(owner))) for owner, found in registered]
        return [
            (owner if owner and found.estimate.target is owner.target else None, found)
            for owner, found in named
            if found.verdict.found
        ]

    def _search_if_due(
        self,
        recognizer: Recognizer,
        frame: FramePyramid,
        camera: Camera,
        time: float,
        known: list[Candidate],
        urgent: bool,
    ) -> None:
        all_followed = len({candidate.estimate.target for candidate in known}) == len(recognizer.targets)
        pace = FOR_COPIES if all_followed else USUAL
        if urgent or time - self._searched_at >= pace.period:
            frames = min(max(math.prod(frame.size) // pace.pixels // len(known), MIN_SEARCH_FRAMES), pace.most_frames)
            result = self._search.in_background(recognizer, frame, camera, known, urgent)
            self._pending = BackgroundSearch(result, URGENT_FRAMES if urgent else frames, self._search_seconds)
            self._searched_at = self._pending_time = time

    def _collect(self, recognizer: Recognizer) -> Iterator[Follower]:
        """Lazy, so that the search runs on while the others are followed."""
        pending, self._pending = self._pending, None  # one that fails is not asked again
        if pending is None:
            return
        if (found := pending.advance()) is None:
            self._pending = pending
            return
        self._search_seconds = pending.seconds
        yield from _still_wanted([Follower(0, candidate, self._pending_time) for candidate in found], recognizer)

    def _assign(self, held: Held, before: list[Follower], time: float) -> list[Follower]:
        """Give each candidate its follower. One that slipped, and was found again in the same frame, keeps its id."""
        owners = [owner for owner, _ in held]
        pairs = [
            (_distance(spare.candidate, candidate), index, spare.id, spare)
            for spare in before
            if spare not in owners
            for index, (owner, candidate) in enumerate(held)
            if owner is None and spare.target is candidate.estimate.target
        ]
        for distance, index, _, spare in sorted(pairs):
            if distance < MAX_SLIP and owners[index] is None and spare not in owners:
                owners[index] = spare
        followers = []
        for owner, (_, candidate) in zip(owners, held, strict=True):
            if owner is None:
                owner = Follower(next(self._identities), candidate, time)
            else:
                owner.advance(candidate, time)
            followers.append(owner)
        return followers


def _winners(held: Held, frame: FramePyramid) -> Held:
    """Best first."""
    if len(held) < 2:
        return held
    losers = outdone(
        [candidate for _, candidate in held], frame, [index for index, (owner, _) in enumerate(held) if owner]
    )
    return sorted(
        (pair for index, pair in enumerate(held) if index not in losers), key=lambda pair: -pair[1].confidence
    )


def _still_wanted(followers: list[Follower], recognizer: Recognizer) -> list[Follower]:
    return [follower for follower in followers if recognizer.targets.get(follower.target.name) is follower.target]


def _distance(first: Candidate, second: Candidate) -> float:
    """Between their boxes, in units."""
    return math.dist(first.estimate.seen.box, second.estimate.seen.box) / math.sqrt(2) / first.estimate.seen.scale
