"""Compiles into a file: only what has changed, with little held in memory, and resuming where a run was killed."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import portalocker

from arfeatures.catalogue import arf
from arfeatures.catalogue.jobs import Job
from arfeatures.catalogue.segment import Member, Part, Segment, gathered, members_of
from arfeatures.catalogue.stored import Layout, StoredSegment
from arfeatures.catalogue.target import Target
from arfeatures.catalogue.target_set import TargetSet
from arfeatures.errors import ArFeaturesError
from arfeatures.io.files import named_errors, partial_name

BATCH = 256  # targets that go to the disk together

type Compiler = Callable[[list[Job]], Iterable[Target | str]]  # gives each job's target, or why there is none


def compile_into(path: Path, jobs: Sequence[Job], compiler: Compiler, update: bool) -> tuple[Path, dict[str, str]]:
    """Gives the file written, and the reason for each failure.

    A failure never costs an earlier target: an update keeps it, and otherwise the new file goes beside the old one.
    """
    earlier, failures = open_arf(path) if update and path.exists() else TargetSet(), {}
    with _journal(path) as journal:
        known = _by_digest(journal.parts()) | _by_digest(earlier.parts)
        pending = [job for job in jobs if job.digest not in known]
        for job, outcome in zip(pending, compiler(pending), strict=True):
            if isinstance(outcome, str):
                failures[job.name] = outcome
            else:
                journal.add(outcome)
        known = _by_digest(journal.parts()) | known
        by_name = {segment.names[at]: (segment, at) for segment, at in members_of(earlier.parts)}
        found = (by_name.get(job.name) if job.name in failures else known[job.digest] for job in jobs)
        members = [member for member in found if member]
        path = partial_name(path) if failures and path.exists() and not update else path
        if members:
            arf.write(_arranged(members, earlier, path), path)
    return path, failures


def open_arf(path: Path) -> TargetSet:
    with named_errors(path), path.open("rb") as file:
        if file.read(len(arf.MAGIC)) != arf.MAGIC:
            raise ArFeaturesError("only an .arf file can be updated")
        return TargetSet.from_parts(arf.read(file))


def _by_digest(parts: Iterable[Part]) -> dict[bytes, Member]:
    known: dict[bytes, Member] = {}
    for part in parts:
        digests = part.segment.summary.digests.span()
        known |= {digests[position].tobytes(): (part.segment, position) for position in part.positions()}
    return known


def _arranged(members: list[Member], earlier: TargetSet, path: Path) -> list[Part]:
    """In that order; or, where appending to the file pays, with those that it already holds first."""
    held, wanted = set(members_of(earlier.parts)), set(members)
    kept = earlier.without(*(segment.names[at] for segment, at in held - wanted)).parts
    if arf.is_worth_appending(kept, path):
        return [*kept, *gathered([member for member in members if member not in held])]
    return gathered(members)


class _Journal:
    """An .arf file that grows by a segment for each batch."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._layouts, self._count = file, list[Layout](), 0
        self._batch: list[Target] = []
        with contextlib.suppress(ArFeaturesError):  # if it is new or damaged, there is nothing to resume
            segments = [part.segment for part in arf.read(file) if isinstance(part.segment, StoredSegment)]
            self._layouts, self._count = [segment.layout for segment in segments], sum(map(len, segments))

    def parts(self) -> list[Part]:
        written = arf.read(self._file) if self._layouts else []
        return [*written, Part(Segment.of(self._batch))]

    def add(self, target: Target) -> None:
        self._batch.append(target)
        if len(self._batch) == BATCH:
            with named_errors(self._file.name):
                self._file.seek(max(self._file.seek(0, os.SEEK_END), arf.HEADER.size))
                self._layouts.append(arf.add_segment(Segment.of(self._batch), self._file))
                self._count, self._batch = self._count + len(self._batch), []
                arf.commit(self._file, self._layouts, self._count)


@contextlib.contextmanager
def _journal(output: Path) -> Iterator[_Journal]:
    """It lies hidden beside the output until the work is done, and only its owner can read it."""
    path = output.with_name(f".{output.name[:50]}.journal")
    with contextlib.ExitStack() as stack:
        with named_errors(output):
            file = stack.enter_context(
                open(path, "r+b", opener=lambda name, flags: os.open(name, flags | os.O_CREAT, 0o600))
            )
            try:
                portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
            except portalocker.AlreadyLocked:
                raise ArFeaturesError("another process is compiling into it") from None
        try:
            yield _Journal(file)
        except BaseException:
            if not os.fstat(file.fileno()).st_size:
                path.unlink()
            raise
    path.unlink()
