"""What a column is compared with."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.types import Floats
from incremental_info._profiling.binner import Binner
from incremental_info._tables import Counts

BINS = 10


class ReferenceProfile(NamedTuple):
    binner: Binner
    counts: dict[Hashable, float]

    @classmethod
    def of(cls, readings: MixedColumn, weights: Floats | None, numeric: bool) -> "ReferenceProfile":
        numbers = readings.numbers[~np.isnan(readings.numbers)]
        texts = sum(x is not None for x in readings.others()[1].listed())
        binner = Binner.fit(numbers, numeric and len(numbers) > texts, BINS)
        counts = Counts()
        counts.update_many(binner.column(readings), weights)
        return cls(binner, {x: n for x, n in counts.cells().items() if x is not None})
