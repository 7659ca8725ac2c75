"""A table for each version of a model, under one window."""

from datetime import timedelta
from typing import Self

import numpy as np

from incremental_info._core.tables.table import Reader
from incremental_info._cube import Cube
from incremental_info._data.samples import Samples
from incremental_info._data.types import Array, Floats, Integers, State
from incremental_info._groups import Grouped
from incremental_info._windows import Fading, Sliding, Window, goes_by_time

MOST_VERSIONS = 1000
_MOST_WITHOUT_A_WINDOW = 100_000
POOL = "(other versions)"
# Groups share a window only by time, so each row stands for so many microseconds.
_TICKS = {Sliding: 1, Fading: 1000}
_LONGEST = 2**58


def _in_time(window: Sliding | Fading) -> Sliding | Fading:
    rows = window.size if isinstance(window, Sliding) else window.half_life
    ticks = min(max(1, rows * _TICKS[type(window)]), _LONGEST)
    return type(window)(timedelta(microseconds=ticks))  # type: ignore[arg-type]


class VersionTables:
    """Is fed as a table is, with the versions first. Its readings are means by weight."""

    def __init__(self, window: Window) -> None:
        self._timed = goes_by_time(window)
        self._hold(Grouped(window if self._timed or window is None else _in_time(window)))

    def _hold(self, tables: Grouped) -> None:
        # Twice the limit on names, as fading outlasts that.
        most = 2 * MOST_VERSIONS if tables.window else _MOST_WITHOUT_A_WINDOW
        self._tables, tables._most_groups, tables._pool = tables, most, POOL

    def _feed(
        self, samples: Samples, readers: list[Reader], stops: Integers, wanted: Array | None
    ) -> Floats:
        tables, times = self._tables, samples.times
        if tables.window and not self._timed:
            steps = np.arange(1, samples.length + 1) * _TICKS[type(tables.window)]
            times = max(0, tables._clock) + steps
        return tables._feed(samples.columns(), samples.weights, times, readers, stops, wanted)

    def _move_clock(self, time: int) -> None:
        self._tables._move_clock(time)

    def mean(self, reader: Reader) -> float:
        nothing = Samples([np.empty(0, np.int64)] * 3)
        return float(self._feed(nothing, [reader], np.zeros(1, np.int64), None)[0, 0])

    @property
    def total(self) -> float:
        return self._tables.total

    @property
    def late(self) -> int:
        return self._tables.late

    def __len__(self) -> int:
        return len(self._tables)

    def cube(self) -> Cube:
        cube = Cube.of(self._tables)
        return cube._replace(versions=cube.groups).without_groups()

    def _state(self) -> State:
        return {"timed": self._timed, "tables": self._tables._state()}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        (tables := cls(None))._timed = bool(state["timed"])
        tables._hold(Grouped._from_state(state["tables"]))
        return tables
