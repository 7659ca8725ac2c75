"""One column's drift: its reference, its divergences from that, and its sentry."""

from typing import Any, NamedTuple

import numpy as np

from incremental_info._bins import Bins
from incremental_info._data.mixed_column import MixedColumn, Value
from incremental_info._data.samples import Samples
from incremental_info._data.types import Array, Floats, Integers, State
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.comparing import moved_most
from incremental_info._profiling.reference import ReferenceProfile
from incremental_info._tables import Counts
from incremental_info._windows import Fading, Sliding, window_state
from incremental_info.drift import Divergence
from incremental_info.monitor._rows import has_label
from incremental_info.monitor._thinned_detector import ThinnedDetector

_MOST_IN_REFERENCE = 100_000
_FEWEST_IN_PERIOD = 100
_HISTORY = 2000


class Settings(NamedTuple):
    window: Sliding | Fading
    pseudocount: float
    base: float
    mean_run_length: float


class ColumnDrift:
    """Without a reference, it takes the stream's first window for one."""

    def __init__(self, settings: Settings, may_be_numeric: bool) -> None:
        self._settings, self._may_be_numeric = settings, may_be_numeric
        self.reset()

    def reset(self) -> None:
        self._reference: ReferenceProfile | None = None
        self._divergence: Divergence | None = None
        self._collected: list[tuple[Value, float, int]] = []
        self.sentry = ThinnedDetector(self._settings.mean_run_length)

    def _adopt(self, reference: ReferenceProfile) -> Divergence:
        self._reference, self._collected = reference, []
        self._divergence = Divergence(
            reference.counts, window=self._settings.window, pseudocount=self._settings.pseudocount
        )
        return self._divergence

    def start_from(self, reference: ReferenceProfile) -> None:
        """The sentry gets a sample of it as history, and so can tell if the stream differs."""
        self._adopt(reference)
        labels, counts = list(reference.counts), np.array(list(reference.counts.values()))
        size = int(min(_HISTORY, counts.sum()))
        drawn = np.random.default_rng(0).choice(len(labels), size, p=counts / counts.sum())
        self.sentry.prime([labels[place] for place in drawn.tolist()])

    def _collect(self, readings: MixedColumn, weights: Floats, times: Integers) -> int | None:
        """How many of these rows complete the first window, if they do."""
        window, collected = window_state(self._settings.window) or {}, self._collected
        most = _MOST_IN_REFERENCE if window["timed"] else min(_MOST_IN_REFERENCE, window["length"])
        rows = zip(readings.values(), weights.tolist(), times.tolist(), strict=True)
        for place, (value, weight, time) in enumerate(rows):
            enough = window["timed"] and len(collected) >= _FEWEST_IN_PERIOD
            if enough and time >= collected[0][2] + window["length"]:
                return place
            if value[0] is not None:
                collected.append((value, weight, time))
                if len(collected) >= most:
                    return place + 1
        return None

    def _count(self, readings: MixedColumn, weights: Floats, times: Integers) -> tuple[Any, Array]:
        assert self._reference is not None
        assert self._divergence is not None
        column, table = self._reference.binner.column(readings), self._divergence._table
        present = has_label(column)
        # A row without a value takes its place in the window, which so empties if all lack one.
        table._add_samples(Samples([column], weights * present, times if table._timed else None))
        places = np.flatnonzero(present)
        return column.take(places).listed(), places

    def add(self, readings: MixedColumn, weights: Floats, times: Integers) -> tuple[Any, Array]:
        """The labels for the sentry, and their places among these rows."""
        if self._reference:
            return self._count(readings, weights, times)
        done = self._collect(readings, weights, times)
        labels = [] if done is None else self._finish_collecting()
        places = np.full(len(labels), max(0, (done or 0) - 1))
        if done is None or not self._reference:
            return labels, places
        rest = slice(done, None)
        more, found = self._count(readings.take(rest), weights[rest], times[rest])
        return labels + more, np.append(places, found + done)

    def _finish_collecting(self) -> Any:
        values, weights, times = zip(*self._collected, strict=True)
        readings, self._collected = MixedColumn.of(values), []
        reference = ReferenceProfile.of(readings, np.array(weights), self._may_be_numeric)
        if not reference.counts:
            return []
        self._adopt(reference)
        return self._count(readings, np.array(weights), np.array(times))[0]

    def move_clock(self, time: int) -> None:
        """For a window by time only."""
        if self._divergence:
            self._divergence._table._move_clock(time)

    def level(self) -> float | None:
        """The Jensen-Shannon divergence, which is bounded and so suits a chart."""
        if not (self._divergence and self._divergence.total):
            return None
        return self._divergence.score("js", base=self._settings.base)

    def summary(self) -> dict[str, Any]:
        summary = {
            "has_reference": self._reference is not None,
            "numeric": bool(self._reference and self._reference.binner.bins),
            **self.sentry.summary(),
        }
        divergence = self._divergence
        cells = divergence._table._cell_weights() if divergence else {}
        if not (self._reference and divergence and cells):
            return {**summary, "scores": None, "unseen": None, "moved": []}
        return {
            **summary,
            "scores": divergence.scores(base=self._settings.base),
            "unseen": divergence.unseen,
            "moved": moved_most(cells, self._reference.counts),
        }

    def state(self) -> State:
        state: State = {
            "sentry": self.sentry.state(),
            "collected": list(self._collected),
            "table": None,
        }
        if self._reference and self._divergence:
            bins = self._reference.binner.bins
            state["edges"] = bins and bins.edges
            state["reference"] = list(self._reference.counts.items())
            state["table"] = self._divergence._table._export()
        return state

    def restore(self, state: State) -> None:
        if state["table"] is not None:
            reference = ReferenceProfile(
                Binner(state["edges"] and Bins(state["edges"])), dict(state["reference"])
            )
            self._adopt(reference)._bind(Counts._from_state(state["table"]))
        self._collected = list(state["collected"])
        self.sentry.restore(state["sentry"])
