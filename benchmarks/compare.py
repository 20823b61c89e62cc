"""Names the figures that are worse than in a saved run."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping

HIGHER_IS_BETTER = re.compile(r"%|speed|correlation")
POINTS = 1.0  # by which a percentage may fall
SLACK = 0.15  # relative, for anything else: times are noisy


def figures(tables: Iterable[Iterable[Mapping[str, object]]]) -> dict[str, float]:
    """Every number, under the labels of its row and column. The first cell labels a row even if it is a number."""
    named = {}
    for number, rows in enumerate(tables, 1):
        for row in rows:
            (corner, first), *cells = row.items()
            values = {head: _numbers(cell) for head, cell in cells}
            label = " ".join([str(first), *(str(cell) for head, cell in cells if not values[head])])
            for head, own in values.items():
                for part, value in enumerate(own, 1):
                    named[f"table {number} ({corner}), {label}: {head}{f' #{part}' * (len(own) > 1)}"] = value
    return {name: value for name, value in named.items() if math.isfinite(value)}


def worse(before: Mapping[str, float], now: Mapping[str, float]) -> Iterator[str]:
    for name, old in before.items():
        if (new := now.get(name)) is None:
            yield f"{name} is missing"
        elif "%" in name:
            yield from [f"{name} fell from {old:.4g} to {new:.4g}"] * (new < old - POINTS)
        elif new < old * (1 - SLACK) if HIGHER_IS_BETTER.search(name) else new > old * (1 + SLACK):
            yield f"{name} went from {old:.4g} to {new:.4g}"


def _numbers(cell: object) -> list[float]:
    try:
        return [float(part) for part in str(cell).split(" / ")]
    except ValueError:
        return []
