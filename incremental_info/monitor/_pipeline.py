"""Takes checked rows through the join, the tables and the detectors. Its caller holds a lock."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from incremental_info._core.base.windowed import NEVER
from incremental_info._core.tables.readers import OrNan
from incremental_info._core.tables.table import Reader
from incremental_info._data.columns import joined
from incremental_info._data.rows import Rows, has_label
from incremental_info._data.types import Array, Floats, State
from incremental_info._measures.registry import PAIR_MEASURES, make_readers
from incremental_info._profiling.reference import PREDICTIONS
from incremental_info._profiling.relation import relation_name
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._tables import Contingency, Counts
from incremental_info._windows import Sliding, window_from_state
from incremental_info.monitor._alarms import AlarmLog
from incremental_info.monitor._change_watch import Alarm
from incremental_info.monitor._column_drift import ColumnDrift, Settings
from incremental_info.monitor._future_times import now
from incremental_info.monitor._history import History, Point, points_of
from incremental_info.monitor._join import Join
from incremental_info.monitor._pair_watch import PAIRS, PairWatch
from incremental_info.monitor._settings import curves_of, measures_drawn, watched_by
from incremental_info.monitor._timeline import Stamps, Timeline

_DRIFT_WINDOW = Sliding(1000)
_RUN_LENGTH = 1e6


class _Outcome(NamedTuple):
    # Each curve's values at the timeline's stops.
    curves: list[Floats]
    alarms: list[Alarm]


class Pipeline:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings, window = settings, window_from_state(settings["window"])
        options = {name: settings[name] for name in ("base", "beta", "average_method")}
        self._labelled, self._prediction = settings["labelled"], settings["prediction"]
        self._board = Scoreboard(settings["measures"], options, window, lenient=True)
        readers = make_readers(measures_drawn(settings), options)
        self._curves: dict[str, Reader] = {name: OrNan(each) for name, each in readers.items()}
        self.table, self._clusters = Contingency(window), Counts(window)
        self._entropy: Reader = OrNan(self._clusters._reader("entropy", {"base": options["base"]}))
        watched = watched_by(settings)
        # Unless each column is given a run length, they all share one budget of false alarms.
        run_length = settings["mean_run_length"] or _RUN_LENGTH * (len(watched) + self._labelled)
        watching = Settings(
            window or _DRIFT_WINDOW,
            {**settings["kinds"], self._prediction: PREDICTIONS},
            settings["pseudocount"],
            settings["base"],
            run_length,
        )
        self.columns = {relation_name(each): ColumnDrift(each, watching) for each in watched}
        self._pairs = PairWatch(run_length)
        self._timeout = settings["join_timeout"]
        self._join = Join(self._timeout["length"], settings["max_pending"])
        self.alarms, self._history = AlarmLog(self._prediction), History()
        self.received = self.scored = 0
        # The latest event time; or, until a row has had one, the latest arrival.
        self.clock: int | None = None
        self._by_event_time = False

    def usable(self, rows: Rows) -> Array:
        """Which rows can be scored, now or once their other half has come."""
        predicted = has_label(rows.pred)
        if not self._labelled:
            return predicted
        labelled = has_label(rows.true)
        keyed = False if rows.ids is None else has_label(rows.ids)
        usable: Array = (predicted & labelled) | (keyed & (predicted | labelled))
        return usable

    def add(self, rows: Rows, arrival: int) -> None:
        """Once a row has had a time, those without one stand at the latest time so far."""
        times = rows.times
        if times is not None and not self._by_event_time:
            if times[0] == NEVER:
                first = int((times != NEVER).argmax()) or rows.length
                self.add(rows.take(slice(first))._replace(times=None), arrival)
                if first < rows.length:
                    self.add(rows.take(slice(first, None)), arrival)
                return
            self._by_event_time, self.clock = True, None
        if times is None:
            times = np.full(rows.length, NEVER if self._by_event_time else arrival)
        clocks = np.maximum.accumulate(times if self.clock is None else times.clip(self.clock))
        numbers = np.arange(self.received + 1, self.received + 1 + rows.length)
        stamps = Stamps(numbers, np.where(times == NEVER, clocks, times), rows.weights)
        timeline = Timeline(self.received, clocks, self._history.stops(self.received, rows.length))
        self.received += rows.length
        scored, watched = self._score(rows, stamps, timeline), self._watch(rows, stamps, timeline)
        self.alarms.add(scored.alarms + watched.alarms)
        at, curves = timeline.stops - 1, scored.curves + watched.curves
        self._history.overall += points_of(numbers[at], clocks[at], curves)
        self.move_clock(int(clocks[-1]))

    def _watch(self, rows: Rows, stamps: Stamps, timeline: Timeline) -> _Outcome:
        """The curves are of the clusters' entropy, and of each column's divergence."""
        if not (predicted := has_label(rows.pred)).all():
            places = np.flatnonzero(predicted)
            rows, stamps = rows.take(places), stamps.take(places)
        self.scored += 0 if self._labelled else rows.length
        found = _Outcome([*timeline.feed(self._clusters, [rows.pred], stamps, [self._entropy])], [])
        for column in self.columns.values():
            levels, alarms = column.add(rows.pred, rows.features, stamps, timeline)
            found.curves.append(levels)
            found.alarms.extend(alarms)
        return found

    def _score(self, rows: Rows, stamps: Stamps, timeline: Timeline) -> _Outcome:
        """The curves are of the measures."""
        if not self._labelled:
            return _Outcome([], [])
        rows = rows._replace(features={})
        if not (usable := self.usable(rows)).all():
            places = np.flatnonzero(usable)
            rows, stamps = rows.take(places), stamps.take(places)
        pairs, predicted_at = [rows.true, rows.pred], stamps.rows
        if rows.ids is not None:
            clocks = timeline.clocks[usable] if self._timeout["timed"] else stamps.rows
            pairs, stamps, predicted_at = self._join.pair(pairs, rows.ids, stamps, clocks)
        self.scored += len(stamps.rows)
        curves = timeline.feed(self.table, pairs, stamps, list(self._curves.values()))
        return _Outcome([*curves], self._pairs.feed_pairs(joined(pairs), stamps, predicted_at))

    def move_clock(self, time: int) -> None:
        self.clock = time if self.clock is None else max(time, self.clock)
        self._join.expire(self.clock if self._timeout["timed"] else self.received)
        if self.table._timed:
            self.table._move_clock(self.clock)
            self._clusters._move_clock(self.clock)
            for column in self.columns.values():
                column.move_clock(self.clock)

    def advance(self, time: int) -> None:
        """A time from the caller is an event time, though no row has had one yet."""
        self._by_event_time |= self.clock is None
        self.move_clock(time)

    def postpone_arrivals(self, span: int) -> None:
        if not self._by_event_time and self._timeout["timed"]:
            self._join.postpone(span)

    def is_waiting_for_labels(self) -> bool:
        counts = self._join.counts()
        return counts["pending"] > 0 == counts["unmatched"]

    def pass_idle_time(self) -> None:
        """Rows without a time go by the wall clock, so their joins time out in silence too."""
        if self.clock is not None and not self._by_event_time and self._timeout["timed"]:
            self._join.expire(now())

    def _point(self) -> Point:
        values = [
            *(reader(self.table) for reader in self._curves.values()),
            self._entropy(self._clusters),
            *(column.level() for column in self.columns.values()),
        ]
        at = np.array([self.received]), np.array([self.clock or 0])
        return points_of(*at, list(np.array(values)[:, None]))[0]

    def mark(self) -> None:
        point, recent = self._point(), self._history.recent
        if self.received and not (recent and recent[-1] == point):
            recent.append(point)

    def curves(self) -> dict[str, Any]:
        return {
            "by_time": self._by_event_time,
            "measures": [
                {"name": name, "in_units": PAIR_MEASURES[name].option == "base"}
                for name in self._curves
            ],
            "columns": list(self.columns),
            "points": self._history.points(self._point()),
        }

    def summary(self, *, ended: bool) -> dict[str, Any]:
        counted = self.table if self._labelled else self._clusters
        entropy = self._entropy(self._clusters) if self._clusters.total else None
        watched = [PAIRS, *self.columns] if self._labelled else list(self.columns)
        watches = [self._pairs, *(column.watch for column in self.columns.values())]
        has_time = self._by_event_time and self.clock is not None
        return {
            "rows": self.scored,
            "total": counted.total,
            "scores": self._board.read(self.table) if self._labelled else {"entropy_pred": entropy},
            "received": self.received,
            "late": counted.late,
            **self._join.counts(),
            "event_time": (self.clock or 0) / 1e6 if has_time else None,
            "clusters": self._clusters._shape()[0],
            "cluster_entropy": entropy,
            "drift": {name: column.summary() for name, column in self.columns.items()},
            "pairs": self._pairs.summary() if self._labelled else None,
            "alarms": self.alarms.listed(watches, ended=ended),
            "alarm_counts": {name: self.alarms.counts[name] for name in watched},
        }

    def _parts(self) -> dict[str, Join | AlarmLog | History]:
        return {
            "join": self._join,
            "alarms": self.alarms,
            "history": self._history,
        }

    def state(self) -> State:
        return {
            "counters": (self.received, self.scored),
            "clock": self.clock,
            "by_event_time": self._by_event_time,
            "table": self.table._state(),
            "clusters": self._clusters._state(),
            "pairs": self._pairs.state(),
            "columns": {name: column.state() for name, column in self.columns.items()},
            **{name: part.state() for name, part in self._parts().items()},
        }

    def columns_kept(self, settings: Mapping[str, Any]) -> list[str]:
        """Those that were watched under these earlier settings too, as the same kind."""
        then, now = settings["kinds"], self._settings["kinds"]
        alike = (x for x in watched_by(settings) if all(then.get(n) == now.get(n) for n in x))
        return [name for name in map(relation_name, alike) if name in self.columns]

    def restore(self, state: State, settings: Mapping[str, Any]) -> None:
        """`settings` are those that the state was saved with."""
        self.received, self.scored = map(int, state["counters"])
        self.clock, self._by_event_time = state["clock"], bool(state["by_event_time"])
        self.table = Contingency._from_state(state["table"])
        self._clusters = Counts._from_state(state["clusters"])
        for name, part in self._parts().items():
            part.restore(state[name])
        if state["pairs"]:
            self._pairs.restore(state["pairs"], self.alarms.by_id)
        for name in self.columns_kept(settings):
            self.columns[name].restore(state["columns"][name], self.alarms.by_id)
        self._history.carry_over(curves_of(settings), curves_of(self._settings))
