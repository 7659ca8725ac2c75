"""Where a batch's rows stand in the stream, so that each table can take the batch in one call."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from incremental_info._core.tables.table import Reader
from incremental_info._data.columns import Column
from incremental_info._data.samples import Samples
from incremental_info._data.types import Array, Floats, Integers
from incremental_info._tables import BaseTable


class Stamps(NamedTuple):
    """For each of some rows: its number in the stream, from 1, its time and its weight."""

    rows: Integers
    times: Integers
    weights: Floats | None

    def take(self, places: Array | slice) -> Self:
        weights = None if self.weights is None else self.weights[places]
        return type(self)(self.rows[places], self.times[places], weights)

    def all_weights(self) -> Floats:
        return np.ones(len(self.rows)) if self.weights is None else self.weights


class Timeline(NamedTuple):
    rows_before: int
    # The stream's clock after each row.
    clocks: Integers
    # After how many of the rows the curves get a point.
    stops: Integers

    def _spread(self, values: Array, places: Array, background: Array | None = None) -> Array:
        spread = np.zeros(len(self.clocks), values.dtype) if background is None else background
        spread[places] = values
        return spread

    def feed(
        self, table: BaseTable, variables: Sequence[Column], stamps: Stamps, readers: list[Reader]
    ) -> Floats:
        """Add some of the batch's rows to a table; give each reader's values at the stops."""
        weights, times, stops = stamps.weights, stamps.times, self.stops
        if len(stamps.rows) < len(self.clocks):
            places = stamps.rows - (self.rows_before + 1)
            if table._timed:
                # The other rows weigh nothing here, but they move the clock.
                variables = [
                    Column(self._spread(codes, places), labels or [None])
                    for codes, labels in variables
                ]
                weights = self._spread(stamps.all_weights(), places)
                times = self._spread(times, places, self.clocks.copy())
            else:
                stops = np.searchsorted(places, stops)
        samples = Samples(variables, weights, times if table._timed else None)
        if len(stops):
            return table._feed(samples, readers, stops)
        table._add_samples(samples)
        return np.empty((len(readers), 0))
