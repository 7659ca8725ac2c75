"""Keeps out rows from the future, as one of them would empty a window by time."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import numpy as np

from incremental_info._core.base.windowed import NEVER
from incremental_info._data.types import Array, Integers, State
from incremental_info.monitor._rows import Record, Rows, has_label

_SECOND = 10**6
_LIVE_WITHIN = 60 * _SECOND
_CLOCK_SKEW = 300 * _SECOND
_LONG_LEAP = 3_600 * _SECOND
_DAY = 86_400 * _SECOND
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def now() -> int:
    return time.time_ns() // 1000


class FutureTimeFilter:
    """Refuses a leap past the wall clock, and a lone time far ahead of its neighbours."""

    def __init__(
        self, window: int | None, join_timeout: int | None, refuse: Callable[[str], None]
    ) -> None:
        """The two spans are in microseconds, where they go by time."""
        self._window, self._join_timeout, self._refuse = window, join_timeout, refuse
        self._clock = self._previous = NEVER
        # A row that leaps ahead waits here for the next one to bear it out.
        self._doubted: Record | None = None
        # How far behind the wall clock the stream ran, if it has ever been live.
        self._lag: int | None = None

    def _without(self, rows: Rows, refused: Array) -> Rows:
        assert rows.times is not None
        for moment in rows.times[refused].tolist():
            shown = (_EPOCH + timedelta(microseconds=moment)).isoformat()
            self._refuse(f"the time {shown} is far ahead of the stream or the wall clock")
        return rows.where(~refused)

    def _passed(self, rows: Rows) -> list[Rows]:
        if rows.times is not None and rows.length:
            self._clock = max(self._clock, int(rows.times.max()))
            self._previous = int(rows.times[-1])
            if abs(now() - self._clock) < _LIVE_WITHIN:
                self._lag = now() - self._clock
        return [rows] if rows.length else []

    def _take_doubted(self) -> Rows:
        assert self._doubted is not None
        record, self._doubted = self._doubted, None
        return Rows.of([record], list(record.features))

    def _from_the_future(self, times: Integers, leaps_too: bool) -> Array:
        """A stream that is ahead from its start, as in another zone, may stay so up to a day."""
        refused, limit, clock = times > now() + _DAY, now() + _CLOCK_SKEW, self._clock
        if leaps_too and clock <= limit < times.max():
            for place, moment in enumerate(times.tolist()):
                refused[place] |= NEVER < clock <= limit and moment > max(
                    limit, clock + _CLOCK_SKEW
                )
                clock = clock if refused[place] else max(clock, moment)
        return refused

    def screen(self, rows: Rows) -> list[Rows]:
        if rows.times is None or not rows.length:
            return self._passed(rows)
        span = self._window or (self._join_timeout if has_label(rows.ids).any() else None)
        leaps_matter = bool(span or self._doubted)
        rows = self._without(rows, self._from_the_future(rows.times, leaps_matter))
        if rows.times is None or not (rows.length and leaps_matter):
            return self._passed(rows)
        times, passed, leap = rows.times, [], max((span or 0) + 1, _LONG_LEAP)
        if self._doubted:
            doubted = self._take_doubted()
            assert doubted.times is not None
            passed = self._passed(self._without(doubted, doubted.times - times[:1] >= leap))
        neighbours = np.maximum(np.append(self._previous, times[:-1]), np.append(times[1:], NEVER))
        lone = times - np.maximum(neighbours, self._clock) >= leap
        lone &= times - np.maximum.accumulate(np.where(lone, NEVER, times)) >= leap
        if lone[-1]:
            self._doubted, rows, lone = rows.last(), rows.take(slice(-1)), lone[:-1]
        return passed + self._passed(self._without(rows, lone))

    def release(self, *, for_good: bool) -> list[Rows]:
        """With nothing more to read for now, a leap is believed unless it is of over a month."""
        if self._doubted is None or self._doubted.time is None:
            return []
        live = abs(now() - self._doubted.time) < _LIVE_WITHIN
        if for_good or live or self._clock == NEVER or self._doubted.time < self._clock + 30 * _DAY:
            return self._passed(self._take_doubted())
        return []

    def time_by_wall_clock(self) -> int | None:
        """What event time it would be by now; None for a replay."""
        return None if self._lag is None else now() - self._lag

    def state(self) -> State:
        doubted = self._doubted and tuple(self._doubted)
        return {
            "clock": self._clock,
            "previous": self._previous,
            "doubted": doubted,
            "lag": self._lag,
        }

    def restore(self, state: State) -> None:
        self._clock, self._previous = int(state["clock"]), int(state["previous"])
        self._doubted, self._lag = state["doubted"] and Record(*state["doubted"]), state["lag"]
