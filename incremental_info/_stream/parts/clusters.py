"""The sizes of the clusters, those that are new, and whether one has swallowed all the others."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from msgspec import Struct, field

from incremental_info._core.base.windowed import NEVER
from incremental_info._core.tables.readers import LabelCount, OrNan, Total
from incremental_info._keyed.table import KeyedTable
from incremental_info._reports.text import printable
from incremental_info._stream.batch import Batch, Predictions
from incremental_info._stream.curve import CLUSTER_ENTROPY, CLUSTERS, NEW_CLUSTERS, TOTAL, Curve
from incremental_info._stream.findings import ConcernFinding, Details, Finding
from incremental_info._stream.judging.births import Births
from incremental_info._stream.parts.part import Part
from incremental_info._stream.settings import Settings
from incremental_info._tables import Counts

# A run of one cluster is a collapse at this length, and at this many times the longest before it.
# Without labels or features there is no score, so nothing else would show it.
_SHORTEST_COLLAPSE, _TIMES_THE_LONGEST = 300, 5
# There are several clusters, at first or again, once the prediction has changed so often.
_SWITCHES = 20
# Without labels, nothing is said to be steady before so many rows.
_FEWEST_ROWS = 600


class ClusterState(Struct):
    """The clusters' counts, and the current run of rows in one cluster."""

    counts: Counts
    rows: int = 0
    # The latest prediction, in a tuple; and the length and first row of its run.
    latest: tuple[Any, ...] = ()
    run: int = 0
    run_began: int = 0
    longest_run: int = 0
    # Since the start, or since the last collapse.
    switches: int = 0
    has_collapsed: bool = False
    births: Births = field(default_factory=Births)
    # Where there are versions, this takes the place of the counts.
    by_version: KeyedTable | None = None
    clock: int = NEVER


class Clusters(Part[ClusterState]):
    """Counts the predictions, and raises a concern if they collapse or multiply."""

    name = "clusters"

    def _start(self) -> None:
        settings = self.settings
        by_version = (
            KeyedTable.traced(settings.window, has_versions=True)
            if settings.model_version
            else None
        )
        self.state = ClusterState(Counts(settings.window), by_version=by_version)
        self._entropy = OrNan(self.state.counts._reader("entropy", {"base": settings.base}))
        self._readers = {CLUSTERS: LabelCount(), CLUSTER_ENTROPY: self._entropy}
        if not settings.labelled:
            self._readers |= {Curve("entropy_pred"): self._entropy, TOTAL: Total()}

    def curves(self) -> Iterable[Curve]:
        return [*self._readers, NEW_CLUSTERS]

    def _adopt(self, saved: ClusterState, then: Settings) -> None:
        self.state = saved
        saved.births.known = saved.births.known or dict.fromkeys(saved.counts.cells())

    @property
    def _table(self) -> Counts | KeyedTable:
        return self.state.counts if self.state.by_version is None else self.state.by_version

    def _count_births(self, batch: Batch, rows: Predictions) -> list[Finding]:
        births, timeline, span = self.state.births, batch.timeline, self.settings.span
        before, numbers, clocks = births.rows, rows.stamps.rows, None
        if self.settings.period:
            clocks = timeline.clocks[numbers - (timeline.rows_before + 1)]
        findings = births.add(rows.pred, numbers, clocks)
        for stops, values, _ in (x for x in timeline.readings if NEW_CLUSTERS in x.values):
            places = before + numbers.searchsorted(timeline.rows_before + stops, "right")
            ends = places if clocks is None else timeline.clocks[stops - 1]
            values[NEW_CLUSTERS][:] = births.within(span.length if span else None, ends)
        end = births.rows if clocks is None else timeline.clocks[-1]
        births.trim(end - span.length if span else end)
        return findings

    def _switch(self, count: int, rows: Iterable[int]) -> Iterator[Finding]:
        """The prediction has changed so many times, at these rows."""
        state, before = self.state, self.state.switches
        state.switches += count
        if state.has_collapsed and state.switches >= _SWITCHES:
            state.has_collapsed, row = False, int([*rows][_SWITCHES - before - 1])
            yield ConcernFinding(row, "chance", self.settings.prediction, None)

    def _follow_runs(self, rows: Predictions) -> Iterator[Finding]:
        state, codes, numbers = self.state, rows.pred.codes, rows.stamps.rows
        goes_on = state.latest == (rows.pred.labels[codes[0]],)
        starts = np.flatnonzero(np.append(not goes_on, codes[1:] != codes[:-1]))
        bounds, done = np.concatenate([[-state.run], starts, [len(codes)]]), 0
        lengths = np.diff(bounds)
        for run in np.flatnonzero(lengths > _SHORTEST_COLLAPSE // _TIMES_THE_LONGEST).tolist():
            yield from self._switch(run - done, numbers[starts[done:run][:_SWITCHES]])
            done, limit = run, max(_SHORTEST_COLLAPSE, _TIMES_THE_LONGEST * state.longest_run)
            is_armed = state.has_collapsed or state.switches >= _SWITCHES
            if lengths[run] < limit or not is_armed:
                if run < len(starts) and not state.has_collapsed:
                    state.longest_run = max(state.longest_run, int(lengths[run]))
            elif (place := bounds[run] + limit - 1) >= 0:
                began = int(numbers[bounds[run]]) if run else state.run_began
                cluster = printable(rows.pred.labels[codes[place]])
                evidence = f"{limit:,} consecutive rows went to cluster {cluster}"
                details = Details("The model collapsed into one cluster", began, began, evidence)
                if not state.has_collapsed:
                    yield ConcernFinding(
                        int(numbers[place]), "chance", self.settings.prediction, details
                    )
                state.has_collapsed, state.switches = True, 0
        yield from self._switch(len(starts) - done, numbers[starts[done:][:_SWITCHES]])
        state.latest, state.run = (rows.pred.labels[codes[-1]],), int(lengths[-1])
        state.run_began = int(numbers[starts[-1]]) if len(starts) else state.run_began

    def add(self, batch: Batch) -> Iterable[Finding]:
        rows = batch.assigned
        variables = [rows.versions, rows.pred, rows.pred] if rows.versions else [rows.pred]
        batch.timeline.feed(self._table, variables, rows.stamps, self._readers)
        rows = rows.with_weight()
        self.state.rows += len(rows.predicted_at)
        findings = self._count_births(batch, rows)
        return [*findings, *self._follow_runs(rows)] if len(rows.predicted_at) else findings

    def move_clock(self, time: int) -> None:
        self._table._move_clock(time)
        self.state.clock = max(self.state.clock, time)

    def reset(self, row: int) -> Iterable[Finding]:
        return self.state.births.reset(row)

    def waits_for(self) -> str | None:
        wanted = 0 if self.settings.labelled else _FEWEST_ROWS - self.state.rows
        return f"{wanted:,} more row{'s' * (wanted > 1)}" if wanted > 0 else None

    def counts(self) -> dict[str, Any]:
        state, table, span = self.state, self._table, self.settings.span
        read = table.mean if isinstance(table, KeyedTable) else lambda reader: reader(table)
        end = np.array([state.clock if self.settings.period else state.births.rows])
        found = {
            "clusters": round(read(LabelCount())) if table.total else 0,
            "cluster_entropy": read(self._entropy) if table.total else None,
            "new_clusters": int(state.births.within(span.length if span else None, end)[0]),
        }
        return (
            found if self.settings.labelled else found | {"total": table.total, "late": table.late}
        )

    def summary(self) -> dict[str, Any]:
        entropy = self.counts()["cluster_entropy"]
        return (
            {} if self.settings.labelled else {"scores": {"entropy_pred": entropy}, "pairs": None}
        )
