"""Gives readable labels to a column that may hold numbers, by a rule fixed on a reference."""

import math
from itertools import pairwise
from typing import Self

import numpy as np

from incremental_info._bins import Bins
from incremental_info._data.columns import Column, relabelled
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.types import Floats

# A numeric column with no more values than this holds codes or grades: each gets a bin.
FEW_VALUES = 20


def _written(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")


def _bin_names(bins: Bins) -> list[str]:
    # An edge just past a round value is shown as that value, with the bracket turned.
    below = [math.nextafter(edge, -math.inf) for edge in bins.edges]
    exact = set(below) & set(bins.edges)
    ends = [
        (value, True)
        if value in exact or (edge and float(f"{value:.6g}") == value)
        else (edge, False)
        for edge, value in zip(bins.edges, below, strict=True)
    ]
    for digits in range(4, 18):
        shown = [
            (_written(value if value in exact else float(f"{value:.{digits}g}")), past)
            for value, past in ends
        ]
        if len(set(shown)) == len(shown):
            break
    inner = [
        low if low == high else f"{'[('[low_past]}{low}, {high}{')]'[high_past]}"
        for (low, low_past), (high, high_past) in pairwise(shown)
    ]
    (first, first_past), (last, last_past) = shown[0], shown[-1]
    return [f"{('<', '<=')[first_past]} {first}", *inner, f"{('>=', '>')[last_past]} {last}"]


class Binner:
    """With bins, numbers get their bins' names. Other values keep their labels."""

    def __init__(self, bins: Bins | None = None) -> None:
        self.bins = bins
        # Whether the reference held ever larger whole numbers, as an id or a time does.
        self.counts_up = False
        self.bin_names = _bin_names(bins) if bins else []

    @classmethod
    def fit(
        cls, numbers: Floats, mostly_numbers: bool, n_bins: int, few_values: int = FEW_VALUES
    ) -> Self:
        values = np.unique(numbers[np.abs(numbers) < np.finfo(np.float64).max])
        if not (mostly_numbers and len(values)):
            return cls()
        if len(values) > few_values:
            return cls(Bins.from_quantiles(numbers, n_bins))
        if np.abs(values).max() >= 2**53:
            return cls()  # Codes this long may differ only in digits that a float lacks.
        return cls(Bins(np.union1d(values, np.nextafter(values, np.inf))))

    def column(self, values: MixedColumn) -> Column:
        if not self.bins:
            return values.labels()
        codes, (places, others) = self.bins._column(values.numbers).codes, values.others()
        if not len(places):
            return Column(codes, self.bin_names)
        codes[places] = len(self.bin_names) + others.codes
        return relabelled(codes, [*self.bin_names, *others.labels])
