"""Gives readable labels to a column that may hold numbers, by a rule fixed on a reference."""

import math
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise
from numbers import Real
from typing import NamedTuple, Self

import numpy as np

from incremental_info._bins import Bins
from incremental_info._columns import Column, relabelled
from incremental_info._core.labels import canonical
from incremental_info._types import Array, Floats, State

# A numeric column with no more values than this holds codes or grades, and is not binned.
FEW_VALUES = 20
_NO_NUMBER = frozenset({"nan", "na", "n/a", "#n/a", "null", "none"})


class Readings(NamedTuple):
    """Row i holds value `codes[i]`. Labels are made on request, as numbers seldom need them."""

    codes: Array
    # For each value, with NaN where it is not a number.
    numbers: Floats
    labels: Callable[[Array], list[Hashable]]

    @classmethod
    def of(cls, values: Sequence[Hashable]) -> Self:
        labels = [canonical(value) for value in values]
        numbers = [x if isinstance(x, Real) and type(x) is not bool else math.nan for x in labels]
        return cls(
            np.arange(len(labels)),
            np.array(numbers, np.float64),
            lambda which: [labels[place] for place in which.tolist()],
        )

    def take(self, places: Array | slice) -> Self:
        return self._replace(codes=self.codes[places])

    def others(self) -> tuple[Array, list[Hashable]]:
        """The values in use that are not numbers, and their labels: None if they say so."""
        which = np.unique(self.codes[np.isnan(self.numbers[self.codes])])
        labels = self.labels(which)
        return which, [None if str(label).casefold() in _NO_NUMBER else label for label in labels]

    def split(self) -> tuple[Floats, int]:
        """The rows' numbers, and how many rows hold something else."""
        numbers = self.numbers[self.codes]
        which, labels = self.others()
        texts = which[np.array([label is not None for label in labels], bool)]
        return numbers[~np.isnan(numbers)], int(np.isin(self.codes, texts).sum())


def _written(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")


def _bin_names(bins: Bins) -> list[str]:
    # An edge just past a round value is shown as that value, with the bracket turned.
    below = [math.nextafter(edge, -math.inf) for edge in bins.edges]
    ends = [
        (value, True) if float(f"{value:.6g}") == value and edge != 0 else (edge, False)
        for edge, value in zip(bins.edges, below, strict=True)
    ]
    for digits in range(4, 18):
        shown = [(_written(float(f"{value:.{digits}g}")), past) for value, past in ends]
        if len(set(shown)) == len(shown):
            break
    inner = [
        low if low == high else f"{'[('[low_past]}{low}, {high}{')]'[high_past]}"
        for (low, low_past), (high, high_past) in pairwise(shown)
    ]
    (first, first_past), (last, last_past) = shown[0], shown[-1]
    return [f"{('<', '<=')[first_past]} {first}", *inner, f"{('>=', '>')[last_past]} {last}"]


class Coder:
    """Labels stay as they are; numbers become bins, or go by value if there are few."""

    def __init__(self, numeric: bool, bins: Bins | None = None) -> None:
        self.numeric, self.bins = numeric, bins
        self.bin_names = _bin_names(bins) if bins else []

    @classmethod
    def fit(
        cls, numbers: Floats, mostly_numbers: bool, n_bins: int, few_values: int = FEW_VALUES
    ) -> Self:
        if mostly_numbers and len(np.unique(numbers)) > few_values:
            return cls(True, Bins.from_quantiles(numbers, n_bins))
        return cls(mostly_numbers)

    def column(self, readings: Readings) -> Column:
        """Text among numbers keeps its own label."""
        if not self.numeric:
            used, codes = np.unique(readings.codes, return_inverse=True)
            return relabelled(codes, readings.labels(used))
        numbers = readings.numbers[readings.codes]
        names: list[Hashable]
        if self.bins:
            codes, names = self.bins._column(numbers).codes, [*self.bin_names]
        else:
            distinct, codes = np.unique(numbers, return_inverse=True)
            names = [_written(value) for value in distinct.tolist()]
        which, labels = readings.others()
        other = np.isnan(numbers)
        codes[other] = len(names) + np.searchsorted(which, readings.codes[other])
        return relabelled(codes, names + labels)

    def state(self) -> State:
        return {"numeric": self.numeric, "edges": self.bins.edges if self.bins else None}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(bool(state["numeric"]), Bins(state["edges"]) if state["edges"] else None)
