"""One column's drift: its reference, its divergences from that, and its detector."""

from typing import Any, NamedTuple

import numpy as np

from incremental_info._bins import Bins
from incremental_info._core.tables.table import OrNan, Reader
from incremental_info._data.columns import Column
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.rows import has_label
from incremental_info._data.samples import Samples
from incremental_info._data.types import Floats, State
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.comparing import moved_most
from incremental_info._profiling.reference import ReferenceProfile
from incremental_info._tables import Counts
from incremental_info._windows import Fading, Sliding
from incremental_info.drift import Divergence
from incremental_info.monitor._first_window import FirstWindow
from incremental_info.monitor._thinned_detector import ThinnedDetector
from incremental_info.monitor._timeline import Stamps, Timeline

_HISTORY = 2000


class Settings(NamedTuple):
    window: Sliding | Fading
    pseudocount: float
    base: float
    mean_run_length: float


class Counted(NamedTuple):
    # The Jensen-Shannon divergence at each stop; it is bounded, and so suits a chart.
    levels: Floats
    # The labels that were counted, in order, for the detector.
    runs: list[tuple[Column, Stamps]]


class ColumnDrift:
    """Without a reference, it takes the stream's first window for one."""

    def __init__(self, settings: Settings, may_be_numeric: bool) -> None:
        self._settings, self._may_be_numeric = settings, may_be_numeric
        self.reset()

    def reset(self) -> None:
        self._reference: ReferenceProfile | None = None
        self._divergence: Divergence | None = None
        self._first_window = FirstWindow(self._settings.window)
        self.detector = ThinnedDetector(self._settings.mean_run_length)

    def _adopt(self, reference: ReferenceProfile) -> Divergence:
        self._reference, self._first_window = reference, FirstWindow(self._settings.window)
        self._divergence = Divergence(
            reference.counts, window=self._settings.window, pseudocount=self._settings.pseudocount
        )
        self._level: Reader = OrNan(self._divergence._reader("js", self._settings.base))
        return self._divergence

    def start_from(self, reference: ReferenceProfile) -> None:
        """The detector gets a sample of it as history, and so can tell if the stream differs."""
        self._adopt(reference)
        labels, counts = list(reference.counts), np.array(list(reference.counts.values()))
        size = int(min(_HISTORY, counts.sum()))
        drawn = np.random.default_rng(0).choice(len(labels), size, p=counts / counts.sum())
        self.detector.prime([labels[place] for place in drawn.tolist()])

    def _adopt_first_window(self) -> tuple[Column, Stamps]:
        column, stamps = self._first_window.contents()
        reference = ReferenceProfile.of(column, stamps.weights, self._may_be_numeric)
        labels, table = reference.binner.column(column), self._adopt(reference)._table
        stamps = stamps._replace(weights=stamps.all_weights() * has_label(labels))
        table._add_samples(
            Samples([labels], stamps.weights, stamps.times if table._timed else None)
        )
        return labels, stamps

    def add(self, values: MixedColumn | Column, stamps: Stamps, timeline: Timeline) -> Counted:
        runs, known_from = [], 0
        if self._reference is None:
            values = MixedColumn.of_labels(values) if isinstance(values, Column) else values
            if not (complete := self._first_window.add(values, stamps)):
                return Counted(np.full(len(timeline.stops), np.nan), [])
            rest, known_from = slice(complete[0], None), complete[1]
            runs.append(self._adopt_first_window())
            values, stamps = values.take(rest), stamps.take(rest)
        assert self._reference is not None
        assert self._divergence is not None
        labels = values if isinstance(values, Column) else self._reference.binner.column(values)
        if (missing := labels.missing()) is not None and missing.any():
            # A row without a value takes its place in the window, which empties if all lack one.
            stamps = stamps._replace(weights=stamps.all_weights() * ~missing)
        (levels,) = timeline.feed(self._divergence._table, [labels], stamps, [self._level])
        if known_from:
            levels[timeline.rows_before + timeline.stops < known_from] = np.nan
        return Counted(levels, [*runs, (labels, stamps)])

    def move_clock(self, time: int) -> None:
        """For a window by time only."""
        if self._divergence:
            self._divergence._table._move_clock(time)

    def level(self) -> float:
        return self._level(self._divergence._table) if self._divergence else np.nan

    def summary(self) -> dict[str, Any]:
        summary = {
            "has_reference": self._reference is not None,
            "numeric": bool(self._reference and self._reference.binner.bins),
            **self.detector.summary(),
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
            "sentry": self.detector.state(),
            "first_window": self._first_window.state(),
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
        self._first_window = FirstWindow(self._settings.window).restored(state["first_window"])
        self.detector.restore(state["sentry"])
