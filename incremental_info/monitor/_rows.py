"""What a monitor is fed: single records, or rows by column."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Self

import numpy as np

from incremental_info._data.columns import Column, as_column
from incremental_info._data.mixed_column import MixedColumn, Value
from incremental_info._data.types import Array, Floats, Integers


class Record(NamedTuple):
    """None stands for whatever is missing."""

    true: Hashable
    pred: Hashable
    id: Hashable
    weight: float
    time: int | None
    features: dict[str, Value]


def has_label(column: Column) -> Array:
    missing = column.missing()
    return np.ones(len(column.codes), bool) if missing is None else ~missing


def no_labels(length: int) -> Column:
    return Column(np.zeros(length, np.int64), [None])


class Rows(NamedTuple):
    true: Column
    pred: Column
    ids: Column
    weights: Floats
    # Microseconds since 1970.
    times: Integers | None
    features: dict[str, MixedColumn]

    @classmethod
    def of(cls, records: Sequence[Record], features: Sequence[str]) -> Self:
        """Either all the records have a time, or none has."""
        true, pred, ids, weights, times, values = zip(*records, strict=True)
        return cls(
            as_column(true),
            as_column(pred),
            as_column(ids),
            np.array(weights, np.float64),
            None if times[0] is None else np.array(times, np.int64),
            {name: MixedColumn.of([each[name] for each in values]) for name in features},
        )

    @property
    def length(self) -> int:
        return len(self.weights)

    def take(self, places: Array | slice) -> Self:
        return type(self)(
            self.true.take(places),
            self.pred.take(places),
            self.ids.take(places),
            self.weights[places],
            None if self.times is None else self.times[places],
            {name: readings.take(places) for name, readings in self.features.items()},
        )

    def where(self, wanted: Array) -> Self:
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def last(self) -> Record:
        row = self.take(slice(-1, None))
        return Record(
            row.true.listed()[0],
            row.pred.listed()[0],
            row.ids.listed()[0],
            float(row.weights[0]),
            None if row.times is None else int(row.times[0]),
            {name: readings.values()[0] for name, readings in row.features.items()},
        )
