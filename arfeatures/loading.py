"""Opens a target file of either format."""

from __future__ import annotations

import os

from arfeatures.detect.backend import BackendName
from arfeatures.errors import ArFeaturesError
from arfeatures.files import named_errors
from arfeatures.targets import arf, records
from arfeatures.targets.target_set import TargetSet


def load_targets(path: str | os.PathLike, backend: BackendName = "auto") -> TargetSet:
    """Read an .arf file, or a .mind file, whose targets are named by index and compiled on `backend`."""
    with named_errors(path), open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        records.check_file_size(size)
        start = file.read(len(arf.MAGIC))
        file.seek(0)
        if not start:
            raise ArFeaturesError("the file is empty")
        if arf.MAGIC.startswith(start):
            return TargetSet(arf.read(file, size))
        from arfeatures import mindar

        if mindar.recognises(start):
            return mindar.read(file, size, backend)
        raise ArFeaturesError("not a target file (.arf or .mind); pictures go to compile_targets")
