"""A block's usable rows, as samples."""

from collections.abc import Sequence

import numpy as np

from incremental_info._data.samples import Samples
from incremental_info._data.types import Array
from incremental_info._reading.blocks import Block, Request
from incremental_info._reading.times import TimeReader
from incremental_info._reading.values import labels_of, weights_of


class RowReader:
    def __init__(self, weight: str | None, time: str | None, times: TimeReader) -> None:
        self._weight, self._time = weight, time
        self._times = times

    def request(self, labels: Sequence[str]) -> Request:
        numeric = [name for name in (self._weight, self._time) if name]
        return Request([*labels, *numeric], frozenset(numeric) - set(labels))

    def _weights_and_times(
        self, block: Block, usable: Array | None
    ) -> tuple[Samples, Array | None]:
        """Samples without labels yet, and `usable` less the rows that this adds faults for."""
        samples = Samples([])
        if self._weight:
            weights, bad = weights_of(block, self._weight, usable)
            samples, usable = samples._replace(weights=weights), _without(usable, bad)
        if self._time:
            times, bad = self._times.read(block, self._time, usable)
            samples, usable = samples._replace(times=times), _without(usable, bad)
        return samples, usable

    def read(self, block: Block, labels: Sequence[str]) -> tuple[Samples, Array | None]:
        """The rows that have every label, and their places in the block unless that is all."""
        columns = [labels_of(block.fields[name]) for name in labels]
        usable = None
        for column in columns:
            usable = _without(usable, column.missing())
        samples, usable = self._weights_and_times(block, usable)
        samples = samples._replace(sources=columns)
        if usable is None:
            return samples, None
        places = np.flatnonzero(usable)
        return samples.take(places), places


def _without(usable: Array | None, unusable: Array | None) -> Array | None:
    if unusable is None or not unusable.any():
        return usable
    return ~unusable if usable is None else usable & ~unusable
