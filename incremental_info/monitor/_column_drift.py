"""One column's drift: its reference, its divergences from that, and its detector."""

import logging
from typing import Any, NamedTuple

import numpy as np

from incremental_info._core.tables.table import OrNan, Reader
from incremental_info._data.columns import Column
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.samples import Samples
from incremental_info._data.types import Floats, State
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.comparing import excess, moved_most
from incremental_info._profiling.profile import Profile
from incremental_info._profiling.survey import BINS, Survey, binned_integers_notice
from incremental_info._tables import Counts
from incremental_info._windows import Fading, Sliding
from incremental_info.drift import Divergence
from incremental_info.monitor._first_window import FirstWindow
from incremental_info.monitor._thinned_detector import ThinnedDetector
from incremental_info.monitor._timeline import Stamps, Timeline

PREDICTIONS = "predictions"
_LOG = logging.getLogger("incremental_info.monitor")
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

    def __init__(self, name: str, kind: str | None, settings: Settings) -> None:
        """`kind` is as the user gave it, or "predictions", whose labels are taken as they come."""
        self._name, self._kind, self._settings = name, kind, settings
        self.reset()

    def reset(self) -> None:
        self._reference: Profile | None = None
        self._divergence: Divergence | None = None
        self._first_window = FirstWindow(self._settings.window)
        self.detector = ThinnedDetector(self._settings.mean_run_length)

    def _adopt(self, reference: Profile) -> Divergence:
        self._reference, self._first_window = reference, FirstWindow(self._settings.window)
        self._divergence = Divergence(
            reference.counts, window=self._settings.window, pseudocount=self._settings.pseudocount
        )
        self._level: Reader = OrNan(self._divergence._reader("js", self._settings.base))
        return self._divergence

    def start_from(self, reference: Profile) -> None:
        """The detector gets a sample of it as history, and so can tell if the stream differs."""
        self._adopt(reference)
        labels, counts = list(reference.counts), np.array(list(reference.counts.values()))
        size = int(min(_HISTORY, counts.sum()))
        drawn = np.random.default_rng(0).choice(len(labels), size, p=counts / counts.sum())
        self.detector.prime([labels[place] for place in drawn.tolist()])

    def profile_of(self, values: MixedColumn, weights: Floats | None = None) -> Profile:
        if self._kind == PREDICTIONS:
            (profile := Profile(Binner())).add(values.labels(), weights)
            profile.add_missing(-profile.missing)
            return profile
        (survey := Survey(self._name)).see(values)
        nature = survey.nature(BINS, self._kind)
        if nature.has_binned_integers:
            remedy = "name the column in --as-labels, or in Python give its kind as 'labels'"
            _LOG.warning("Note: %s.", binned_integers_notice(repr(self._name), remedy))
        (profile := Profile(nature.binner)).add(nature.binner.column(values), weights)
        return profile

    def _adopt_first_window(self) -> tuple[Column, Stamps]:
        column, stamps = self._first_window.contents()
        reference = self.profile_of(column, stamps.weights)
        labels = column.labels() if self._kind == PREDICTIONS else reference.binner.column(column)
        table = self._adopt(reference)._table
        table._add_samples(
            Samples([labels], stamps.weights, stamps.times if table._timed else None)
        )
        return labels, stamps

    def add(self, values: MixedColumn | Column, stamps: Stamps, timeline: Timeline) -> Counted:
        runs, known_from = [], 0
        if self._reference is None:
            mixed = MixedColumn.of_labels(values) if isinstance(values, Column) else values
            if not (complete := self._first_window.add(mixed, stamps)):
                return Counted(np.full(len(timeline.stops), np.nan), [])
            rest, known_from = slice(complete[0], None), complete[1]
            runs.append(self._adopt_first_window())
            values, stamps = values.take(rest), stamps.take(rest)
        assert self._reference is not None
        assert self._divergence is not None
        labels = values if isinstance(values, Column) else self._reference.binner.column(values)
        silent = None if isinstance(values, Column) else values.absent
        if self._reference.binner.is_of_format_1:
            silent = labels.missing()
        if silent is not None and silent.any():
            # A row that says nothing takes its place in the window, which empties if all do.
            stamps = stamps._replace(weights=stamps.all_weights() * ~silent)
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
            "numeric": bool(self._reference and self._reference.binner.edges is not None),
            **self.detector.summary(),
        }
        divergence = self._divergence
        cells = divergence._table._cell_weights() if divergence else {}
        if not (self._reference and divergence and cells):
            return {**summary, "scores": None, "excess": None, "unseen": None, "moved": []}
        pseudocount, base = self._settings.pseudocount, self._settings.base
        scores = divergence.scores(base=base)
        return {
            **summary,
            "scores": scores,
            "excess": excess(scores["js"], cells, self._reference.counts, pseudocount, base),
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
            state["reference"] = self._reference.state()
            state["table"] = self._divergence._table._export()
        return state

    def restore(self, state: State) -> None:
        if state["table"] is not None:
            reference = Profile.from_state(state["reference"])
            self._adopt(reference)._bind(Counts._from_state(state["table"]))
        self._first_window = FirstWindow(self._settings.window).restored(state["first_window"])
        self.detector.restore(state["sentry"])
