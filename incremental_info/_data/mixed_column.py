"""A column that may hold numbers, text or both."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from incremental_info._core.base.labels import canonical
from incremental_info._data.columns import Column
from incremental_info._data.types import Array, Floats

NO_NUMBER = frozenset({"nan", "na", "n/a", "#n/a", "null", "none"})

# A label, and the number that it spells or else NaN.
Value: TypeAlias = tuple[Hashable, float]


def value_of(value: object) -> Value:
    label = canonical(value)
    is_number = type(label) is float or (type(label) is int and abs(label) < 2**1000)
    return label, float(label) if is_number else math.nan  # type: ignore[arg-type]


class MixedColumn(NamedTuple):
    """Row i holds value `codes[i]`. Labels are made on request, as numbers seldom need them."""

    codes: Array
    # For each value, with NaN where it is not a number.
    numbers: Floats
    labels: Callable[[Array], list[Hashable]]

    @classmethod
    def of(cls, values: Sequence[Value]) -> Self:
        return cls(
            np.arange(len(values)),
            np.array([number for _, number in values], np.float64),
            lambda which: [values[place][0] for place in which.tolist()],
        )

    @classmethod
    def of_labels(cls, column: Column) -> Self:
        numbers = np.full(len(column.labels), math.nan)
        return cls(column.codes, numbers, lambda which: Column(which, column.labels).listed())

    def values(self) -> list[Value]:
        return list(zip(self.labels(self.codes), self.numbers[self.codes].tolist(), strict=True))

    def take(self, places: Array | slice) -> Self:
        return self._replace(codes=self.codes[places])

    def others(self) -> tuple[Array, list[Hashable]]:
        """The values in use that are not numbers, and their labels: None if they say so."""
        which = np.unique(self.codes[np.isnan(self.numbers[self.codes])])
        labels = self.labels(which)
        return which, [None if str(label).casefold() in NO_NUMBER else label for label in labels]

    def split(self) -> tuple[Floats, int]:
        """The rows' numbers, and how many rows hold something else."""
        numbers = self.numbers[self.codes]
        which, labels = self.others()
        texts = which[np.array([label is not None for label in labels], bool)]
        return numbers[~np.isnan(numbers)], int(np.isin(self.codes, texts).sum())
