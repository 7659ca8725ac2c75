"""Where a batch's rows stand in the stream, so that each table can take the batch in one call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from incremental_info._core.tables.readers import SampleCount
from incremental_info._core.tables.table import Reader
from incremental_info._data.columns import Column
from incremental_info._data.samples import Samples
from incremental_info._data.types import Array, Floats, Integers
from incremental_info._keyed.table import KeyedTable
from incremental_info._stream.curve import Curve
from incremental_info._tables import BaseTable

_SAMPLE_COUNT, _NOTHING = SampleCount(), np.empty(0)


class Stamps(NamedTuple):
    """For each of some rows: its number in the stream, from 1, its monotonic time and its
    weight."""

    rows: Integers
    times: Integers
    weights: Floats | None

    def take(self, places: Array | slice) -> Self:
        weights = None if self.weights is None else self.weights[places]
        return type(self)(self.rows[places], self.times[places], weights)

    def all_weights(self) -> Floats:
        return np.ones(len(self.rows)) if self.weights is None else self.weights


class Readings(NamedTuple):
    """What the history, a rule or a part wants read during a batch."""

    # After how many of the rows.
    stops: Integers
    # For each curve, its values there; NaN until a table fills them in.
    values: Mapping[Curve, Floats]
    # The samples in the window behind the curve; empty if they are not wanted.
    samples: Floats = _NOTHING

    @classmethod
    def of(cls, curve: Curve, stops: Integers) -> Self:
        values, samples = np.full((2, len(stops)), np.nan)
        return cls(stops, {curve: values}, samples)


@dataclass
class Timeline:
    """The numbers and times of the rows of a batch, and the sampling points among them."""

    rows_before: int
    # The clock after each row, in monotonic time. That never goes back, as windows need.
    clocks: Integers
    # Monotonic time less the time that the rows give.
    shift: int
    # Without times of their own, rows go by their arrival.
    has_times: bool
    # The history's come first, and then each rule's.
    readings: list[Readings] = field(default_factory=list)
    # Each column asks for the same, so these are worked out once.
    _regular: dict[int, Integers] = field(default_factory=dict)
    _merged: dict[tuple[int, ...], tuple[Integers, Array, list[Integers]]] = field(
        default_factory=dict
    )

    @property
    def last_row(self) -> int:
        return self.rows_before + len(self.clocks)

    def time_at(self, row: int) -> int:
        """The clock at one of these rows, as people are shown it."""
        return int(self.clocks[max(0, row - self.rows_before - 1)]) - self.shift

    def every(self, step: int) -> Integers:
        """The stops at the rows whose number is a multiple of `step`."""
        if step not in self._regular:
            self._regular[step] = np.arange(
                step - self.rows_before % step, len(self.clocks) + 1, step
            )
        return self._regular[step]

    def between(self, after: int, last_row: int) -> "Timeline":
        """For some of its rows. What is read there is filled in here."""
        start, end, readings = after - self.rows_before, last_row - self.rows_before, []
        for stops, values, samples in self.readings:
            part = slice(*stops.searchsorted([start, end], "right"))
            own = {curve: each[part] for curve, each in values.items()}
            readings.append(Readings(stops[part] - start, own, samples[part]))
        return Timeline(after, self.clocks[start:end], self.shift, self.has_times, readings)

    def reading_only(self, readings: Sequence[Readings]) -> "Timeline":
        return Timeline(self.rows_before, self.clocks, self.shift, self.has_times, [*readings])

    def _merge(self, schedules: list[Integers]) -> tuple[Integers, Array | None]:
        """All their stops and, unless they are the same, which of those each has."""
        if len(set(key := tuple(map(id, schedules)))) < 2:
            return schedules[0] if schedules else np.empty(0, np.int64), None
        if key not in self._merged:
            is_due = np.zeros((len(schedules), len(self.clocks) + 1), bool)
            for row, schedule in zip(is_due, schedules, strict=True):
                row[schedule] = True
            stops = np.flatnonzero(is_due.any(axis=0))
            # The schedules are kept, or others could take their ids.
            self._merged[key] = stops, np.ascontiguousarray(is_due[:, stops]), schedules
        return self._merged[key][:2]

    def _spread(self, values: Array, places: Array, background: Array | None = None) -> Array:
        spread = np.zeros(len(self.clocks), values.dtype) if background is None else background
        spread[places] = values
        return spread

    def feed(
        self,
        table: BaseTable | KeyedTable,
        variables: Sequence[Column],
        stamps: Stamps,
        readers: Mapping[Curve, Reader],
        known_from: int = 0,
        own: Sequence[Readings] = (),
    ) -> None:
        """Add some of the batch's rows to a table, and take the readings of its curves.

        Before the row `known_from` they have no values. `own` are the caller's own readings.
        """
        probes = []
        for stops, values, samples in (*self.readings, *own):
            for curve in filter(values.__contains__, readers) if len(stops) else ():
                probes.append((readers[curve], stops, values[curve]))
                probes += [(_SAMPLE_COUNT, stops, samples)] if len(samples) else []
        stops, wanted = self._merge([each for _, each, _ in probes])
        weights, times, counts = stamps.weights, stamps.times, stops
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
                counts = np.searchsorted(places, stops)
        curves = table._feed(
            Samples(variables, weights, times if table._timed else None),
            [reader for reader, _, _ in probes],
            counts,
            None if wanted is None else wanted.view(np.uint8),
        )
        if known_from:
            curves[:, self.rows_before + stops < known_from] = np.nan
        for place, (_, _, filled) in enumerate(probes):
            filled[:] = curves[place] if wanted is None else curves[place, wanted[place]]
