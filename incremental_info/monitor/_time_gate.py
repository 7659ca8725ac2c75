"""Keeps out rows from the future, as one of them would empty a window by time."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import numpy as np

from incremental_info._core.ledger import NEVER
from incremental_info._types import Array, Integers, State
from incremental_info.monitor._rows import Record, Rows

SECOND = 10**6
# Beyond any time zone that a naive time might be in.
_FAR_FUTURE = 86_400 * SECOND
_CLOCK_SKEW = 60 * SECOND
_LONG_LEAP = 3_600 * SECOND
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def now() -> int:
    return time.time_ns() // 1000


class TimeGate:
    """Refuses a time a day past the wall clock, and a lone one far ahead of its neighbours."""

    def __init__(self, span: int | None, refuse: Callable[[str], None]) -> None:
        self._span, self._refuse = span, refuse
        self.clock = self._previous = NEVER
        # A row that leaps ahead waits here for the next one to bear it out.
        self._doubted: Record | None = None

    def _leaps(self, times: Integers, origins: Array) -> Array:
        if self._span is None:
            return np.zeros(len(times), bool)
        ahead = times - origins
        return (ahead > self._span) & ((ahead >= _LONG_LEAP) | (times > now() + _CLOCK_SKEW))

    def _without(self, rows: Rows, refused: Array) -> Rows:
        assert rows.times is not None
        for moment in rows.times[refused].tolist():
            shown = (_EPOCH + timedelta(microseconds=moment)).isoformat()
            self._refuse(f"the time {shown} is far ahead of the stream or the wall clock")
        return rows.where(~refused)

    def _passed(self, rows: Rows) -> list[Rows]:
        if rows.times is not None and rows.length:
            self.clock = max(self.clock, int(rows.times.max()))
            self._previous = int(rows.times[-1])
        return [rows] if rows.length else []

    def _take_doubted(self) -> Rows:
        assert self._doubted is not None
        record, self._doubted = self._doubted, None
        return Rows.of([record], list(record.features))

    def screen(self, rows: Rows) -> list[Rows]:
        if rows.times is not None:
            rows = self._without(rows, rows.times > now() + _FAR_FUTURE)
        if rows.times is None or not rows.length:
            return self._passed(rows)
        times, passed = rows.times, []
        if self._doubted:
            doubted = self._take_doubted()
            assert doubted.times is not None
            passed = self._passed(self._without(doubted, self._leaps(doubted.times, times[:1])))
        before = np.append(self._previous, times[:-1])
        lone = self._leaps(times, np.maximum(before, np.append(times[1:], NEVER)))
        lone &= self._leaps(times, np.maximum.accumulate(np.where(lone, self.clock, times)))
        lone &= times > self.clock + (self._span or 0)
        if lone[-1]:
            self._doubted, rows, lone = rows.last(), rows.take(slice(-1)), lone[:-1]
        return passed + self._passed(self._without(rows, lone))

    def release(self) -> list[Rows]:
        """With nothing more to read for now, a leap is believed unless it passes the wall clock."""
        if self._doubted is None or (self._doubted.time or 0) > now() + _CLOCK_SKEW:
            return []
        return self._passed(self._take_doubted())

    def is_live(self) -> bool:
        return abs(now() - self.clock) < _CLOCK_SKEW

    def state(self) -> State:
        doubted = self._doubted and tuple(self._doubted)
        return {"clock": self.clock, "previous": self._previous, "doubted": doubted}

    def restore(self, state: State) -> None:
        self.clock, self._previous = int(state["clock"]), int(state["previous"])
        self._doubted = state["doubted"] and Record(*state["doubted"])
