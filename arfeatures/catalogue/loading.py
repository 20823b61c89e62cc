"""Opens a target file of either format."""

import dataclasses
import os

from arfeatures.catalogue import arf
from arfeatures.catalogue.compile import compile_targets
from arfeatures.catalogue.target import Target
from arfeatures.catalogue.target_set import TargetSet
from arfeatures.detect.backend import BackendName
from arfeatures.errors import ArFeaturesError
from arfeatures.io import mindar, records
from arfeatures.io.files import named_errors
from arfeatures.io.mindar.reader import Entry


def load_targets(path: str | os.PathLike, backend: BackendName = "auto") -> TargetSet:
    """The `TargetSet` in a file.

    Parameters
    ----------
    path
        An .arf file, or a .mind file, whose targets are named by their index.
    backend
        On which the pictures of a .mind file are compiled.
    """
    with named_errors(path), open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        records.check_file_size(size)
        start = file.read(mindar.START_BYTES)
        file.seek(0)
        if not start:
            raise ArFeaturesError("the file is empty")
        if arf.MAGIC.startswith(start[: len(arf.MAGIC)]):
            return TargetSet.from_parts(arf.read(file))
        if not mindar.recognises(start):
            raise ArFeaturesError("not a target file (.arf or .mind); pictures go to compile_targets")
        entries = {str(index): entry for index, entry in enumerate(mindar.read(file, size))}
        compiled = (
            compile_targets({n: e.picture for n, e in entries.items()}, backend=backend) if entries else TargetSet()
        )
        return TargetSet(_imported(compiled[name], entry) for name, entry in entries.items())


def _imported(target: Target, entry: Entry) -> Target:
    face = dataclasses.replace(target.faces[0], size=entry.size, height=entry.size[1] / entry.size[0])
    return Target(target.name, (face,), mind_entry=entry.packed)
