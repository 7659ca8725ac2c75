"""A column's counts under its binner: what a stream or another file is compared with."""

from collections.abc import Container, Hashable
from dataclasses import dataclass, field

import numpy as np

from incremental_info._data.columns import Column
from incremental_info._data.types import Floats
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.survey import MOST_LABELS

POOLED = "(all others)"


@dataclass
class Profile:
    """The counts of one column."""

    binner: Binner
    # Missing values count under None.
    counts: dict[Hashable, float] = field(default_factory=dict)

    @property
    def missing(self) -> float:
        return self.counts.get(None, 0)

    @property
    def total(self) -> float:
        return sum(self.counts.values())

    def add(
        self, column: Column, weights: Floats | None = None, known: Container[Hashable] = ()
    ) -> None:
        """Past the limit, labels are pooled unless they are `known`."""
        totals = np.bincount(column.codes, weights).tolist()
        for label, count in zip(column.labels, totals, strict=False):
            if not count or (label is None and not self.binner.counts_missing):
                continue
            is_kept = label is None or label in self.counts or label in known
            if not is_kept and (len(self.counts) >= MOST_LABELS or POOLED in known):
                label = POOLED
            self.counts[label] = self.counts.get(label, 0) + count

    def add_missing(self, count: float) -> None:
        """The count may be negative, to take some back."""
        if self.binner.counts_missing and (total := self.counts.pop(None, 0) + count) > 0:
            self.counts[None] = total
