"""What a long column holds, in bounded memory."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np

from incremental_info._data.columns import Column
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._profiling.binner import FEW_VALUES, Binner

MOST_LABELS = 100_000
POOLED = "(all others)"
_SAMPLE_SIZE = 200_000


class Survey:
    """A uniform sample of a column's numbers, in bounded memory."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._numbers = self._draws = np.empty(0)
        self._lead = 0  # Of numbers over text.
        self._last, self._counts_up = -np.inf, True

    @np.errstate(invalid="ignore")
    def see(self, readings: MixedColumn) -> None:
        numbers = readings.numbers[~np.isnan(readings.numbers)]
        texts = sum(x is not None for x in readings.others()[1].listed())
        steps = np.diff(numbers, prepend=self._last)
        self._counts_up &= bool((steps > 0).all() and (np.floor(numbers) == numbers).all())
        self._last = numbers[-1] if len(numbers) else self._last
        self._lead += len(numbers) - texts
        self._numbers = np.append(self._numbers, numbers)
        self._draws = np.append(self._draws, self._random.random(len(numbers)))
        if len(self._draws) > _SAMPLE_SIZE:
            kept = np.argpartition(self._draws, _SAMPLE_SIZE)[:_SAMPLE_SIZE]
            self._numbers, self._draws = self._numbers[kept], self._draws[kept]

    def binner(self, n_bins: int, few_values: int) -> Binner:
        binner = Binner.fit(self._numbers, self._lead > 0, n_bins, few_values)
        binner.counts_up = self._counts_up and len(self._numbers) > FEW_VALUES
        return binner


@dataclass
class Profile:
    counts: dict[Hashable, int] = field(default_factory=dict)
    skipped: int = 0

    @property
    def rows(self) -> int:
        return sum(self.counts.values())

    def add(self, column: Column, known: Mapping[Hashable, int]) -> None:
        """Past the limit, labels are pooled unless they are `known`."""
        for label, count in zip(column.labels, np.bincount(column.codes).tolist(), strict=False):
            if count and label is not None:
                if len(self.counts) >= MOST_LABELS or POOLED in known:
                    label = label if label in self.counts or label in known else POOLED
                self.counts[label] = self.counts.get(label, 0) + count
