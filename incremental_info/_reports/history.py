"""The curves of a stream: the lowest, highest and last reading of each bucket, in bounded memory.

A row's position is its time in microseconds or, in a stream without times, the rows before it.
Regular readings, a few in each window, give a bucket its lowest and highest. Its last is read at
its own last row, and is let go when it joins the next bucket. So a long batch need only read the
ends of the buckets that are left, and the result does not depend on how the rows are cut.

The regular readings are also kept in buckets of uneven width, of which an incident's merge last.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from incremental_info._core.base.windowed import NEVER
from incremental_info._data.buckets import HIGH, LAST, LOW, Buckets
from incremental_info._data.thinning import borders_to_keep
from incremental_info._data.types import Array, Floats, Integers, State
from incremental_info._windows import Window, window_state

_SECOND = 10**6
# The whole stream is kept in buckets that double in width, so as to stay under this many.
_MOST_BUCKETS, _NARROWEST = 598, _SECOND // 64
# The recent past is also kept in this many buckets of each of some fixed widths.
_RECENT_BUCKETS = 150
_RECENT_SECONDS, _RECENT_STEPS = (1, 10, 60, 600), (1, 10, 100)
# No score moves faster than its window turns over, so a few readings a window catch any dip.
_READINGS_A_WINDOW, _READINGS_A_PERIOD = 3, 6
_FEWEST_ROWS_APART, _MOST_ROWS_APART = 10, 1000
# The uneven buckets hold so many values, in as many buckets as these bounds allow.
_DETAILED_VALUES, _FEWEST_DETAILED, _MOST_DETAILED = 40_000, 200, 1200
# A range is drawn from them only if it has fewer of the whole stream's buckets than this.
_TOO_COARSE = 100
# Merging costs as much for one reading as for many, so those of this many batches wait.
_MOST_WAITING = 32


class Plan(NamedTuple):
    """The readings that a batch owes. A stop is a number of its rows."""

    stops: Integers
    positions: Integers
    rows: Integers
    # The regular stops, and those that each level keeps. 0 means the last row of the batch before.
    regular: Integers
    kept: list[Integers]


def _lasts(positions: Integers, width: int, start: int = 0) -> Integers:
    """The places, from `start`, after which the next position is in another bucket."""
    first, last = positions[start] // width, positions[-1] // width
    if first == last:
        return np.empty(0, np.int64)
    if 16 * (last - first) < len(positions) - start:  # Searching then costs less than dividing.
        return np.unique(positions.searchsorted(width * np.arange(first + 1, last + 1))) - 1
    buckets = positions[start:] // width
    return start + np.flatnonzero(buckets[1:] != buckets[:-1])


def _listed(values: Array) -> list[float | None]:
    return [None if x != x else x for x in values.astype(np.float64).round(7).tolist()]


class History:
    def __init__(self, names: Sequence[str], window: Window) -> None:
        self.names, state = list(names), window_state(window)
        timed = bool(state and state["timed"])
        readings = _READINGS_A_PERIOD if timed else _READINGS_A_WINDOW
        apart = int(state["length"] // readings) if state else _MOST_ROWS_APART
        self._time_apart = max(1, apart) if timed else None
        rows_apart = min(max(apart, _FEWEST_ROWS_APART), _MOST_ROWS_APART)
        self._rows_apart = _MOST_ROWS_APART if timed else rows_apart
        self._start(by_time=False)

    def _start(self, *, by_time: bool) -> None:
        # The finer levels have nothing from before `_finer_from`.
        self.by_time, self._first, self._finer_from = by_time, 0, NEVER
        recent = [_SECOND * each for each in _RECENT_SECONDS]
        recent = recent if by_time else [self._rows_apart * each for each in _RECENT_STEPS]
        self._widths = [_NARROWEST if by_time else 1, *recent]
        nothing = np.empty(0, np.int64)
        # The latest row's reading stays apart until the next row shows where it belongs.
        self._latest = Buckets.of_readings(nothing, nothing, np.empty((0, len(self.names))))
        # The whole stream comes first.
        self._merged = [self._latest] * len(self._widths)
        self._waiting: list[list[Buckets]] = [[] for _ in self._widths]
        self._detail = self._latest

    @property
    def _levels(self) -> list[Buckets]:
        """The buckets of each width, with all readings so far."""
        self._merge_waiting()
        return self._merged

    def _merge_waiting(self) -> None:
        for level, (waiting, width) in enumerate(zip(self._waiting, self._widths, strict=True)):
            buckets = self._merged[level]
            if waiting:
                buckets = buckets.extended(waiting[0].then(*waiting[1:]), width)
                waiting.clear()
            if len(self._latest.rows):
                oldest = self._kept_from(level, int(self._latest.positions[0])) - width + 1
                buckets = buckets.take(slice(buckets.positions.searchsorted(oldest), None))
            self._merged[level] = buckets

    def _kept_from(self, level: int, latest: int) -> int:
        width = self._widths[level]
        return (latest // width - _RECENT_BUCKETS + 1) * width if level else self._first

    def plan(self, rows_before: int, count: int, clocks: Integers | None) -> Plan:
        """`clocks` has the stream's time after each row. With its first time, history restarts."""
        if (clocks is not None) != self.by_time:
            self._start(by_time=clocks is not None)
        own = np.arange(rows_before, rows_before + count) if clocks is None else clocks
        if not len(self._latest.rows):
            self._first = int(own[0])
        before = self._latest.positions if len(self._latest.rows) else own[:1]
        positions = np.concatenate([before, own])
        step = self._rows_apart
        first = -rows_before % step or (0 if len(self._latest.rows) else step)
        regular_stops, kept = np.arange(first, count, step), []
        if self._time_apart and self.by_time:
            regular_stops = np.union1d(regular_stops, _lasts(positions, self._time_apart))
        self._make_room(positions)
        latest = int(own[-1])
        for level, width in enumerate(self._widths):
            start = int(positions.searchsorted(self._kept_from(level, latest)))
            lasts, regular = _lasts(positions, width, start), regular_stops[regular_stops >= start]
            kept.append(np.union1d(lasts, regular) if len(regular) else lasts)
        stops = np.unique(np.concatenate([*kept, [count]]))
        stops = stops[stops > 0]
        return Plan(stops, positions[stops], rows_before + stops, regular_stops, kept)

    def add(self, plan: Plan, curves: Floats) -> None:
        """`curves` has a row for each name, and a column for each stop."""
        readings = self._latest.then(Buckets.of_readings(plan.positions, plan.rows, curves.T))
        stops = np.append([0] * len(self._latest.rows), plan.stops)
        self._latest = Buckets(*(each[-1:].copy() for each in readings))
        (is_regular := np.zeros(len(stops), bool))[stops.searchsorted(plan.regular)] = True
        readings.values[~is_regular, :LAST] = np.nan
        if (is_regular := is_regular & (stops < stops[-1])).any():
            self._detail = self._detail.then(readings.take(np.flatnonzero(is_regular)))
        for waiting, kept in zip(self._waiting, plan.kept, strict=True):
            if len(kept):
                waiting.append(readings.take(stops.searchsorted(kept)))
        if max(map(len, self._waiting)) >= _MOST_WAITING or len(stops) > _MOST_WAITING:
            self._merge_waiting()

    def thin(self, incidents_by: Callable[[int], list[tuple[int, int]]]) -> None:
        """`incidents_by` gives the first and last rows of those that were known by a row."""
        most = min(max(_DETAILED_VALUES // len(self.names), _FEWEST_DETAILED), _MOST_DETAILED)
        while len(self._detail.rows) > most:
            full, rest = self._detail.take(slice(most)), self._detail.take(slice(most, None))
            sides = (full.positions[:-1], full.positions[1:])
            known = incidents_by(int(full.rows[-1]))
            kept = borders_to_keep(*sides, full.rows[:-1], known, most // 2, by_time=self.by_time)
            self._detail = full.merged(np.flatnonzero(np.append(kept, True))).then(rest)

    def _make_room(self, positions: Integers) -> None:
        """Only buckets with rows count, so that a gap costs the rest no detail."""
        while positions[-1] - self._first >= _MOST_BUCKETS * self._widths[0]:
            held = np.append(self._levels[0].positions, positions)
            if len(_lasts(held, self._widths[0])) < _MOST_BUCKETS:
                return
            self._widths[0] *= 2
            self._merged[0] = self._merged[0].widened(self._widths[0])

    def _width_for(self, span: int) -> int:
        return self._widths[0] << (max(0, span) // (_MOST_BUCKETS * self._widths[0])).bit_length()

    def widest_bucket(self) -> float:
        """In seconds or in rows."""
        span = int(self._latest.positions.max(initial=self._first)) - self._first
        return self._width_for(span) / (_SECOND if self.by_time else 1)

    def forget_from(self, moment: int) -> None:
        """The readings from then on had wrong times."""
        earlier = self._levels[0].take(slice(self._levels[0].positions.searchsorted(moment)))
        if not len(earlier.rows):
            self._start(by_time=self.by_time)
            return
        self._detail = self._detail.take(slice(self._detail.positions.searchsorted(moment)))
        self._latest, self._finer_from = earlier.take(slice(-1, None)), moment
        self._merged = [earlier, *[earlier.take(slice(0))] * (len(self._merged) - 1)]

    def _source(self, start: int, end: int, latest: int) -> tuple[Buckets, int, int]:
        """The finest buckets that cover the range; their width, and that to draw them in."""
        covering = [n for n in range(len(self._widths)) if self._kept_from(n, latest) <= start]
        level = min(covering, key=self._widths.__getitem__) if start >= self._finer_from else 0
        if level:
            return self._levels[level], self._widths[level], self._widths[level]
        width, span = self._widths[0], min(end, latest) - start
        detailed = int(np.diff(self._detail.positions.searchsorted([start, end]))[0])
        if (coarse := span // width + 1) < _TOO_COARSE and detailed > 2 * coarse:
            return self._detail, 1, max(1, width >> (detailed // coarse).bit_length())
        return self._levels[0], width, self._width_for(span)

    def read(
        self,
        start: int | None = None,
        end: int | None = None,
        points: int = 600,
        *,
        now: int | None = None,
        names: Sequence[str] | None = None,
    ) -> dict[str, Any]:
        """Even buckets from `start` to `end`. `now` is the clock, which may be later."""
        names = self.names if names is None else [name for name in names if name in self.names]
        places = [self.names.index(name) for name in names]
        latest = int(self._latest.positions[0]) if len(self._latest.rows) else self._first - 1
        last = max(latest, now) if now is not None and self.by_time else latest
        start = self._first if start is None else max(start, self._first)
        end = last if end is None else min(end, last)
        buckets, own_width, width = self._source(start, end, latest)
        start -= (start % width) if start <= end else 0
        count = max(0, (end - start) // width + 1)
        width, end = width * max(1, -(-count // points)), start + count * width
        starts = np.arange(start, end, width)
        buckets = buckets._replace(values=buckets.values[:, :, places])
        buckets = buckets.then(self._latest._replace(values=self._latest.values[:, :, places]))
        first, stop = buckets.positions.searchsorted([start, end])
        earlier_rows = buckets.rows[first - 1] if first else 0
        buckets = buckets.take(slice(first, stop)).widened(own_width)
        for side, extreme in ((LOW, np.fmin), (HIGH, np.fmax)):
            buckets.values[:, side] = extreme(buckets.values[:, side], buckets.values[:, LAST])
        buckets = buckets.widened(width, start)
        values = np.full((len(starts), 3, len(names)), np.nan, np.float32)
        rows, filled = np.full(len(starts), earlier_rows), (buckets.positions - start) // width
        values[filled], rows[filled] = buckets.values, buckets.rows
        return {
            "time": (starts / _SECOND).tolist() if self.by_time else [None] * len(starts),
            "row": np.maximum.accumulate(rows).tolist(),
            "curves": {
                name: dict(zip(("low", "high", "last"), map(_listed, curve), strict=True))
                for name, curve in zip(names, values.T, strict=True)
            },
        }

    def to_state(self) -> State:
        return {
            "names": self.names,
            "by_time": self.by_time,
            "first": self._first,
            "width": self._widths[0],
            "finer_from": self._finer_from,
            "latest": self._latest.to_state(),
            "levels": [level.to_state() for level in self._levels],
            "detail": self._detail.to_state(),
        }

    def restore(self, state: State, factors: Mapping[str, float]) -> None:
        """The curves in `factors` go on, in their new units; the others have no past."""
        saved = {name: place for place, name in enumerate(state["names"])}
        sources = [saved.get(name, 0) for name in self.names]
        scales = [factors.get(name, np.nan) if name in saved else np.nan for name in self.names]

        def carried(each: State) -> Buckets:
            buckets = Buckets.from_state(each, len(saved))
            return buckets._replace(
                values=buckets.values[:, :, sources] * np.array(scales, np.float32)
            )

        self._start(by_time=bool(state["by_time"]))
        self._first, self._finer_from = int(state["first"]), int(state["finer_from"])
        self._widths[0], self._latest = max(1, int(state["width"])), carried(state["latest"])
        for level, each in enumerate(state["levels"]):
            self._merged[level] = carried(each).widened(self._widths[level])
        self._detail = carried(state["detail"])
