"""Progress bars for long work."""

import sys
from collections.abc import Iterable

QUIET_SECONDS = 1.0  # shorter work shows no bar unless one is asked for


def progress_bar[T](items: Iterable[T], total: int | None, unit: str, show: bool | None = None) -> Iterable[T]:
    """`items`, with a bar on standard error if `show`, or by default if a person is watching."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if show is None else show):
        return items
    from tqdm import tqdm

    return tqdm(items, total=total, unit=unit, delay=0 if show else QUIET_SECONDS, leave=False)
