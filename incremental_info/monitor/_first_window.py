"""A column's first window, held until it is complete and can serve as the reference."""

import math
from typing import Self

import numpy as np

from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.samples import checked_weights
from incremental_info._data.types import Array, State
from incremental_info._windows import Fading, Sliding, window_state
from incremental_info.monitor._timeline import Stamps

_MOST_ROWS = 100_000
_FEWEST_IN_PERIOD = 100
_MOST_PARTS = 64
_STAMPS = np.dtype([("row", "<i8"), ("time", "<i8"), ("weight", "<f8")])


class FirstWindow:
    def __init__(self, window: Sliding | Fading) -> None:
        state = window_state(window) or {}
        self._span = state["length"] if state["timed"] else None
        self._most = _MOST_ROWS if state["timed"] else min(_MOST_ROWS, math.ceil(state["length"]))
        self._parts: list[tuple[MixedColumn, Stamps]] = []
        self._length = 0

    def _with_a_say(self, column: MixedColumn, stamps: Stamps) -> Array:
        """The window opens at the first value, as missing ones cannot tell what it holds."""
        wanted = stamps.all_weights() > 0
        if column.absent is not None:
            wanted &= ~column.absent
        if not self._length:
            wanted &= np.logical_or.accumulate(wanted & column.has_value())
        return wanted

    def add(self, column: MixedColumn, stamps: Stamps) -> tuple[int, int] | None:
        """If it is now complete: how many of these rows that took, and the row that showed it."""
        wanted = self._with_a_say(column, stamps)
        if not (self._length or wanted.any()):
            return None
        held = self._length + np.cumsum(wanted)
        end, shown_at = int(np.searchsorted(held, self._most)) + 1, None
        if end <= len(held):
            shown_at = int(stamps.rows[end - 1])
        if self._span is not None:
            start = self._parts[0][1].times[0] if self._parts else stamps.times[wanted.argmax()]
            past = (held - wanted >= _FEWEST_IN_PERIOD) & (stamps.times >= start + self._span)
            if past[:end].any():
                end = int(past.argmax())
                shown_at = int(stamps.rows[end])
        if len(places := np.flatnonzero(wanted[:end])):
            self._keep(column.take(places)._replace(absent=None), stamps.take(places))
        return None if shown_at is None else (end, shown_at)

    def _keep(self, column: MixedColumn, stamps: Stamps) -> None:
        self._parts.append((column, stamps))
        self._length += column.length
        # A slow stream brings a part with every row, each far larger than its row.
        if sum(part.length < _MOST_PARTS for part, _ in self._parts[-_MOST_PARTS:]) == _MOST_PARTS:
            column, stamps = _chained(self._parts[-_MOST_PARTS:])
            self._parts[-_MOST_PARTS:] = [(MixedColumn.from_state(column.state()), stamps)]

    def contents(self) -> tuple[MixedColumn, Stamps]:
        return _chained(self._parts)

    def state(self) -> State | None:
        if not self._parts:
            return None
        column, stamps = self.contents()
        packed = np.rec.fromarrays(list(stamps), _STAMPS)  # type: ignore[arg-type]
        return {**column.state(), "stamps": packed.tobytes()}

    def restored(self, state: State | None) -> Self:
        if state:
            column, packed = MixedColumn.from_state(state), np.frombuffer(state["stamps"], _STAMPS)
            weights = checked_weights(packed["weight"].copy(), column.length)
            self._keep(column, Stamps(packed["row"].copy(), packed["time"].copy(), weights))
        return self


def _chained(parts: list[tuple[MixedColumn, Stamps]]) -> tuple[MixedColumn, Stamps]:
    fields = [(stamps.rows, stamps.times, stamps.all_weights()) for _, stamps in parts]
    stamps = Stamps(*(np.concatenate(field) for field in zip(*fields, strict=True)))
    return MixedColumn.chained([column for column, _ in parts]), stamps
