"""A column's first window, held until it is complete and can serve as the reference."""

import math
from typing import Self

import numpy as np

from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.samples import checked_weights
from incremental_info._data.types import Array, State
from incremental_info._profiling.reference import says_nothing
from incremental_info._stream.settings import Span
from incremental_info._stream.timeline import Stamps

_MOST_ROWS, _MOST_VECTORS = 100_000, 10_000
_FEWEST_IN_PERIOD = 100
_MOST_PARTS = 64
_STAMPS = np.dtype([("row", "<i8"), ("time", "<i8"), ("weight", "<f8")])


class FirstWindow:
    """Collects values up to the length of the window."""

    def __init__(self, span: int | None, most: int) -> None:
        """It is complete after `span` microseconds, or with `most` values."""
        self._span, self._most = span, min(most, _MOST_ROWS)
        self._parts: list[tuple[list[MixedColumn], Stamps]] = []
        self.length = 0

    @classmethod
    def of(cls, window: Span) -> Self:
        length = math.ceil(window.length)
        return cls(length, _MOST_ROWS) if window.timed else cls(None, length)

    def length_if_it_ends(self, rows: int, first: int, last: int) -> int:
        """At most, with so many more rows, between these monotonic times. 0 if it will go on."""
        start = self._parts[0][1].times[0] if self._parts else first
        is_past = self._span and last >= start + self._span
        length = min(self.length + rows, self._most)
        return length if is_past or length == self._most else 0

    def _with_a_say(self, values: list[MixedColumn], stamps: Stamps) -> Array:
        """The window opens at the first value, as missing ones cannot tell what it holds."""
        wanted = stamps.all_weights() > 0
        if (silent := says_nothing(values)) is not None:
            wanted &= ~silent
        if not self.length:
            filled = np.logical_and.reduce([column.has_value() for column in values])
            wanted &= np.logical_or.accumulate(wanted & filled)
        return wanted

    def add(self, values: list[MixedColumn], stamps: Stamps) -> tuple[int, int] | None:
        """If it is now complete: how many of these rows that took, and the row that showed it."""
        if any(column.vectors for column in values):
            self._most = min(self._most, _MOST_VECTORS)
        wanted = self._with_a_say(values, stamps)
        if not (self.length or wanted.any()):
            return None
        held = self.length + np.cumsum(wanted)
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
            # Taking by places copies, so the caller may reuse its arrays.
            self._keep(
                [column.take(places)._replace(absent=None) for column in values],
                stamps.take(places),
            )
        return None if shown_at is None else (end, shown_at)

    def _keep(self, values: list[MixedColumn], stamps: Stamps) -> None:
        self._parts.append((values, stamps))
        self.length += len(stamps.rows)
        # A slow stream brings a part with every row, each far larger than its row.
        if (
            sum(len(each.rows) < _MOST_PARTS for _, each in self._parts[-_MOST_PARTS:])
            == _MOST_PARTS
        ):
            values, stamps = _chained(self._parts[-_MOST_PARTS:])
            self._parts[-_MOST_PARTS:] = [
                ([MixedColumn._from_state(x._state()) for x in values], stamps)
            ]

    def contents(self) -> tuple[list[MixedColumn], Stamps]:
        return _chained(self._parts)

    def _state(self) -> State:
        values, stamps = self.contents() if self._parts else ([], None)
        packed = np.rec.fromarrays(list(stamps), _STAMPS).tobytes() if stamps else b""  # type: ignore[arg-type]
        columns = [column._state() for column in values]
        return {"span": self._span, "most": self._most, "values": columns, "stamps": packed}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        window = cls(state["span"], int(state["most"]))
        packed = np.frombuffer(state["stamps"], _STAMPS)
        if values := [MixedColumn._from_state(each) for each in state["values"]]:
            if {column.length for column in values} != {len(packed)}:
                raise ValueError("values and stamps that do not match")
            weights = checked_weights(packed["weight"].copy(), len(packed))
            window._keep(values, Stamps(packed["row"].copy(), packed["time"].copy(), weights))
        return window


def _chained(parts: list[tuple[list[MixedColumn], Stamps]]) -> tuple[list[MixedColumn], Stamps]:
    fields = [(stamps.rows, stamps.times, stamps.all_weights()) for _, stamps in parts]
    stamps = Stamps(*(np.concatenate(field) for field in zip(*fields, strict=True)))
    return [MixedColumn.chained(each) for each in zip(*(x for x, _ in parts), strict=True)], stamps
