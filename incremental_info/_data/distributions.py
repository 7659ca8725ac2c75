"""Checks on the counts and probabilities that callers give."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

from incremental_info._core.base.labels import canonical
from incremental_info._data.numbers import as_numbers
from incremental_info._data.types import Array, Floats


def checked_pseudocount(pseudocount: object) -> float:
    if not (isinstance(pseudocount, Real) and 0 <= float(pseudocount) <= 1e6):
        raise ValueError(f"pseudocount must be from 0 to 1,000,000, not {pseudocount!r}")
    return float(pseudocount)


def checked_masses(values: Any, what: str) -> Floats:
    try:
        masses = as_numbers(values)
    except TypeError:
        raise TypeError(f"{what} must hold numbers: counts or probabilities") from None
    if not ((masses >= 0) & (masses <= 2.0**53)).all():
        raise ValueError(f"{what} must hold counts from 0 to 2**53, none of them missing")
    if not masses.any():
        raise ValueError(f"{what} is empty: it needs a count above zero")
    return masses


def checked_counts(mapping: Any, what: str) -> dict[Hashable, float]:
    """The positive counts of a mapping or a pandas Series, under the library's labels."""
    items = list(mapping.items())
    counts: dict[Hashable, float] = {}
    for (label, _), count in zip(items, checked_masses([n for _, n in items], what), strict=True):
        if count:
            label = canonical(label)
            counts[label] = counts.get(label, 0.0) + float(count)
    return counts


def check_probabilities(values: Array) -> None:
    if not (valid := (values >= 0) & (values <= 1)).all():
        raise ValueError(f"a probability must be from 0 to 1, not {values[~valid].flat[0]}")
