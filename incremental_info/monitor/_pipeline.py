"""Takes checked rows through the join, the tables and the sentries. Its caller holds a lock."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from incremental_info._data.columns import joined
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.samples import Samples
from incremental_info._data.types import Array, Integers, State
from incremental_info._measures import PAIR_MEASURES
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._tables import Contingency, Counts
from incremental_info._windows import Sliding, window_from_state
from incremental_info.monitor._alarms import PAIRS, AlarmLog
from incremental_info.monitor._column_drift import ColumnDrift, Settings
from incremental_info.monitor._future_times import now
from incremental_info.monitor._history import History, Point
from incremental_info.monitor._join import Join
from incremental_info.monitor._rows import Rows, has_label
from incremental_info.monitor._thinned_detector import ThinnedDetector

# Without a choice of measures, the curves are of these, which cost O(1) to read.
_CURVES = ["nmi", "homogeneity", "completeness", "ari"]
_DRIFT_WINDOW = Sliding(1000)


class Pipeline:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        window = window_from_state(settings["window"])
        options = {name: settings[name] for name in ("base", "beta", "average_method")}
        self._labelled, self._prediction = settings["labelled"], settings["prediction"]
        self._base = settings["base"]
        self._board = Scoreboard(settings["measures"], options, window, lenient=True)
        curves = settings["measures"] or [name for name in _CURVES if name in self._board.names]
        self._curves = Scoreboard(curves if self._labelled else [], options, window, lenient=True)
        self.table, self._clusters = Contingency(window), Counts(window)
        watching = Settings(
            window or _DRIFT_WINDOW,
            settings["pseudocount"],
            self._base,
            settings["mean_run_length"],
        )
        self.columns = {
            name: ColumnDrift(watching, may_be_numeric=name != self._prediction)
            for name in (self._prediction, *settings["drift"])
        }
        self._pair_sentry = ThinnedDetector(settings["mean_run_length"])
        self._timeout = settings["join_timeout"]
        self._join = Join(self._timeout["length"], settings["max_pending"])
        self.alarms, self._history = AlarmLog(self._prediction), History()
        self.received = self._scored = self.skipped = 0
        # The latest event time; or arrival time, for rows without one.
        self._clock: int | None = None
        self._by_event_time = False

    def add(self, rows: Rows) -> None:
        self._by_event_time = rows.times is not None
        times = np.full(rows.length, now()) if rows.times is None else rows.times
        rows, done = rows._replace(times=times), 0
        self._history.make_room(self.received + rows.length)
        while done < rows.length:
            size = self._history.step - self.received % self._history.step
            self._add_between_points(rows.take(slice(done, done + size)))
            done += size
            if self.received % self._history.step == 0:
                self._history.overall.append(self._point())

    def _feed(self, table: Contingency | Counts, rows: Rows, *variables: Any) -> None:
        table._add_samples(Samples(variables, rows.weights, rows.times if table._timed else None))

    def _add_between_points(self, rows: Rows) -> None:
        assert rows.times is not None
        numbers = self.received + 1 + np.arange(rows.length)
        clocks = np.maximum.accumulate(np.maximum(rows.times, self._clock or rows.times[0]))
        self.received += rows.length
        predicted = has_label(rows.pred)
        predictions = rows.where(predicted)
        self._feed(self._clusters, predictions, predictions.pred)
        self._watch_columns(predictions, numbers[predicted])
        if self._labelled:
            self._score(rows, predicted, numbers, clocks)
        else:
            self._scored += predictions.length
            self.skipped += rows.length - predictions.length
        self.move_clock(int(clocks[-1]))

    def _watch_columns(self, rows: Rows, numbers: Integers) -> None:
        assert rows.times is not None
        readings = {self._prediction: MixedColumn.of_labels(rows.pred), **rows.features}
        for name, column in self.columns.items():
            labels, places = column.add(readings[name], rows.weights, rows.times)
            self.alarms.watch(name, column.sentry, labels, numbers[places], rows.times[places])

    def _score(self, rows: Rows, predicted: Array, numbers: Integers, clocks: Integers) -> None:
        labelled, keyed = has_label(rows.true), has_label(rows.ids)
        usable = (predicted & labelled) | (keyed & (predicted | labelled))
        self.skipped += int((~usable).sum())
        pairs, numbers = rows._replace(features={}).where(usable), numbers[usable]
        if keyed.any():
            pairs, places = self._join.pair(
                pairs, clocks[usable] if self._timeout["timed"] else numbers
            )
            numbers = numbers[places]
        assert pairs.times is not None
        self._feed(self.table, pairs, pairs.true, pairs.pred)
        self._scored += pairs.length
        labels = joined([pairs.true, pairs.pred]).listed()
        self.alarms.watch(PAIRS, self._pair_sentry, labels, numbers, pairs.times)

    def move_clock(self, time: int) -> None:
        self._clock = time if self._clock is None else max(time, self._clock)
        self._join.expire(self._clock if self._timeout["timed"] else self.received)
        if self.table._timed:
            self.table._move_clock(time)
            self._clusters._move_clock(time)
            for column in self.columns.values():
                column.move_clock(time)

    def pass_idle_time(self) -> None:
        """Rows without a time go by the wall clock, so their joins time out in silence too."""
        if self._clock is not None and not self._by_event_time and self._timeout["timed"]:
            self._join.expire(now())

    def _cluster_entropy(self) -> float | None:
        return self._clusters.score("entropy", base=self._base) if self._clusters.total else None

    def _point(self) -> Point:
        scores = self._curves.read(self.table)
        values = [
            *map(scores.get, self._curves.names),
            self._cluster_entropy(),
            *(column.level() for column in self.columns.values()),
        ]
        rounded = (None if value is None else round(value, 5) for value in values)
        return (self.received, (self._clock or 0) / 1e6, *rounded)

    def mark(self) -> None:
        point, recent = self._point(), self._history.recent
        if self.received and not (recent and recent[-1] == point):
            recent.append(point)

    def curves(self) -> dict[str, Any]:
        return {
            "by_time": self._by_event_time,
            "measures": [
                {"name": name, "in_units": PAIR_MEASURES[name].option == "base"}
                for name in self._curves.names
            ],
            "columns": list(self.columns),
            "points": self._history.points(self._point()),
        }

    def summary(self) -> dict[str, Any]:
        counted = self.table if self._labelled else self._clusters
        entropy = self._cluster_entropy()
        watched = [PAIRS, *self.columns] if self._labelled else list(self.columns)
        return {
            "rows": self._scored,
            "skipped": self.skipped,
            "total": counted.total,
            "scores": self._board.read(self.table) if self._labelled else {"entropy_pred": entropy},
            "received": self.received,
            "late": counted.late,
            **self._join.counts(),
            "event_time": self._clock / 1e6 if self._by_event_time and self._clock else None,
            "clusters": self._clusters._shape()[0],
            "cluster_entropy": entropy,
            "drift": {name: column.summary() for name, column in self.columns.items()},
            "pairs": self._pair_sentry.summary() if self._labelled else None,
            "alarms": self.alarms.listed(),
            "alarm_counts": {name: self.alarms.counts[name] for name in watched},
        }

    def _parts(self) -> dict[str, Join | ThinnedDetector | AlarmLog | History]:
        return {
            "join": self._join,
            "pair_sentry": self._pair_sentry,
            "alarms": self.alarms,
            "history": self._history,
        }

    def state(self) -> State:
        return {
            "counters": (self.received, self._scored, self.skipped),
            "clock": self._clock,
            "by_event_time": self._by_event_time,
            "table": self.table._export(),
            "clusters": self._clusters._export(),
            "columns": {name: column.state() for name, column in self.columns.items()},
            **{name: part.state() for name, part in self._parts().items()},
        }

    def restore(self, state: State) -> None:
        self.received, self._scored, self.skipped = map(int, state["counters"])
        self._clock, self._by_event_time = state["clock"], bool(state["by_event_time"])
        self.table = Contingency._from_state(state["table"])
        self._clusters = Counts._from_state(state["clusters"])
        for name, column in self.columns.items():
            column.restore(state["columns"][name])
        for name, part in self._parts().items():
            part.restore(state[name])
