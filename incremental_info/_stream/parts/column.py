"""The drift of one column, or of a relation of two: its reference, divergences and alarms."""

import logging
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from msgspec import Struct, field

from incremental_info._core.tables.readers import OrNan
from incremental_info._core.tables.table import Reader
from incremental_info._data.columns import Column
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.samples import Samples
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.comparing import excess, moved_most
from incremental_info._profiling.reference import Reference, Values
from incremental_info._profiling.relation import JointBinner
from incremental_info._profiling.survey import binned_integers_notice
from incremental_info._stream.alarms.detector import AlarmDetector, DetectorState
from incremental_info._stream.alarms.reference_test import (
    READ_EVERY,
    DivergenceReadings,
    ReferenceTest,
    ReferenceTestState,
)
from incremental_info._stream.batch import Batch
from incremental_info._stream.curve import Curve
from incremental_info._stream.findings import ConcernFinding, Finding
from incremental_info._stream.parts.first_window import FirstWindow
from incremental_info._stream.settings import Settings, Span
from incremental_info._stream.timeline import Readings, Stamps
from incremental_info._tables import Counts
from incremental_info._windows import Sliding
from incremental_info.drift import Divergence

_LOG = logging.getLogger("incremental_info.monitor")
_DEFAULT_WINDOW = Sliding(1000)
Reason = Literal["version", "numbering", "gain"]


def notice_binned_integers(names: list[str]) -> None:
    remedy = "name the column in --as-labels, or in Python give its kind as 'labels'"
    for name in names:
        _LOG.warning("Note: %s.", binned_integers_notice(repr(name), remedy))


class ColumnState(Struct):
    """One column's reference, window and tests."""

    first_window: FirstWindow | None = None
    reference: Reference | None = None
    # The row that completed the reference, and the clock there; None for one that was given.
    reference_since: tuple[int, int] | None = None
    table: Counts | None = None
    detector: DetectorState = field(default_factory=DetectorState)
    test: ReferenceTestState = field(default_factory=ReferenceTestState)
    # Whether its reference began afresh because the clusters got new numbers.
    is_renumbered: bool = False


class ColumnDrift:
    """Without a reference, it takes the stream's first window for one."""

    def __init__(self, name: str, settings: Settings, state: ColumnState) -> None:
        self._name, self._settings, self.state = name, settings, state
        self.sources, self._window = settings.watched[name], settings.window or _DEFAULT_WINDOW
        self._of_clusters = name == settings.prediction
        self.detector = AlarmDetector(name, state.detector, of_clusters=self._of_clusters)
        self._test = ReferenceTest(name, state.test, self.detector)
        self._divergence: Divergence | None = None
        if state.reference:
            self._compare_with(state.reference)

    def _drop_reference(self, row: int) -> ConcernFinding:
        state = self.state
        state.first_window = state.reference = state.reference_since = state.table = None
        self._divergence = None
        state.test = self._test.state = ReferenceTestState(last_near=row)
        return ConcernFinding(row, "drift", self._name, None)

    def reset(self, row: int) -> list[Finding]:
        self.state.is_renumbered = False
        return [*self.detector.close(row), self._drop_reference(row)]

    def start_afresh(self, row: int, reason: Reason) -> list[Finding]:
        """The predictions have changed for a good reason."""
        if reason == "gain" and self.state.reference and not self.state.reference_since:
            return []  # The user has given this reference.
        self.state.is_renumbered |= reason != "gain"
        is_detected_anew = reason == "version" or not self._of_clusters
        findings = self.detector.begin_a_version(row) if is_detected_anew else []
        return [*findings, self._drop_reference(row)]

    def _compare_with(self, reference: Reference) -> Counts:
        state, settings = self.state, self._settings
        # Its rows take much memory, and have taught all that they can.
        state.reference, state.first_window = Reference._from_state(reference._state()), None
        state.table = Counts(self._window) if state.table is None else state.table
        self._divergence = Divergence(reference.counts, pseudocount=settings.pseudocount)
        self._divergence._bind(state.table)
        self._readers: dict[Curve, Reader] = {
            Curve(name, self._name): OrNan(reader)
            for name, reader in self._divergence._readers(None, settings.base).items()
        }
        return state.table

    def start_from(self, reference: Reference) -> None:
        self.detector.start_from(reference)
        self._compare_with(reference)

    def first_window(self) -> FirstWindow:
        """For a column without a reference. It is empty until rows come."""
        return self.state.first_window or FirstWindow.of(Span.of(self._window))

    def _reference_of(self, values: list[MixedColumn], stamps: Stamps) -> Reference:
        if self._of_clusters:  # A stream spells its own predictions in one way.
            (reference := Reference(Binner.of_predictions())).add(values, stamps.weights)
            return reference
        block = Values(dict(zip(self.sources, values, strict=True)), stamps.weights)
        found = Reference.of([block].__iter__, [self.sources], self._settings.kinds_with_prediction)
        notice_binned_integers(found.binned_integers)
        return found.by_name.get(self._name) or Reference(Binner())

    def _adopt_first_window(self, window: FirstWindow, row: int, batch: Batch) -> list[Finding]:
        values, stamps = window.contents()
        reference = self._reference_of(values, stamps)
        self.state.reference_since = row, batch.timeline.time_at(row)
        labels, table = reference.labels(values), self._compare_with(reference)
        table._add_samples(
            Samples([labels], stamps.weights, stamps.times if table._timed else None)
        )
        if self._of_clusters:
            return []
        self.detector.start_afresh()
        # Nobody could have been told sooner.
        return [each._replace(row=row) for each in self._detect(labels, stamps, batch)]

    def _detect(
        self, labels: Column, stamps: Stamps, batch: Batch, track: DivergenceReadings | None = None
    ) -> list[Finding]:
        """A row counts once whatever it weighs, unless that is nothing.

        The detector halts wherever the test against the reference needs its rows.
        """
        if stamps.weights is not None and not stamps.weights.all():
            places = np.flatnonzero(stamps.weights)
            labels, stamps = labels.take(places), stamps.take(places)
        findings, rows, done = list[Finding](), stamps.rows, 0
        self._test.begin(track)
        while True:
            due = self._test.next_row()
            end = len(rows) if due is None else int(rows.searchsorted(due, "right"))
            if done < end:
                part = slice(done, end)
                taken, found = self.detector.step(labels.take(part), rows[part], batch.run_length)
                done += taken
                findings += found
                self._test.hear(found)
            elif due is not None and self.state.reference:
                findings += self._test.run(due, self.state.reference.rows)
            else:
                self._test.pass_over(batch.timeline.last_row + 1)
                return findings

    def add(self, batch: Batch) -> list[Finding]:
        state, timeline, findings, known_from = self.state, batch.timeline, list[Finding](), 0
        pred, stamps, values = batch.predicted.pred, batch.predicted.stamps, []
        if state.reference is None or not self._of_clusters:
            values = [batch.features.get(x) or MixedColumn.of_labels(pred) for x in self.sources]
        if state.reference is None:
            window = state.first_window = self.first_window()
            taken, known_from = window.add(values, stamps) or (len(stamps.rows), 0)
            if self._of_clusters:
                findings += self._detect(pred.take(slice(taken)), stamps.take(slice(taken)), batch)
            if not known_from:
                return findings
            findings += self._adopt_first_window(window, known_from, batch)
            rest = slice(taken, None)
            values = [x.take(rest) for x in values]
            pred = pred.take(rest)
            stamps = stamps.take(rest)
        reference, table = state.reference, state.table
        assert reference is not None
        assert table is not None
        if self._of_clusters:
            labels = reference.profile.binner.spelled_alike(pred)
        else:
            # A row that says nothing takes its place in the window, which empties if all do.
            labels = reference.labels(values)
            stamps = stamps._replace(weights=reference.weights(values, labels, stamps.weights))
        js, stops = Curve("js", self._name), timeline.every(READ_EVERY)
        readings = Readings.of(js, stops)
        timeline.feed(table, [labels], stamps, self._readers, known_from, [readings])
        nats = readings.values[js] * self._settings.nats_per_unit
        track = DivergenceReadings(timeline.rows_before + stops, nats, readings.samples)
        return findings + self._detect(labels, stamps, batch, track)

    def _relation_summary(self, cells: Mapping[Any, float]) -> dict[str, float | None]:
        reference, base = self.state.reference, self._settings.base
        binner = reference.binner if reference else None
        sides = {
            "mutual_info": cells,
            "reference_mutual_info": reference.counts if reference else {},
        }
        return {
            key: binner.mutual_info(counts, base)
            if counts and isinstance(binner, JointBinner)
            else None
            for key, counts in sides.items()
        }

    def summary(self) -> dict[str, Any]:
        reference, divergence, settings = self.state.reference, self._divergence, self._settings
        cells = divergence._table._cell_weights() if divergence else {}
        summary = {
            "has_reference": reference is not None,
            "renumbered": self.state.is_renumbered,
            "numeric": reference is not None and reference.profile.binner.edges is not None,
            **self.detector.summary(),
            **(self._relation_summary(cells) if len(self.sources) > 1 else {}),
        }
        if not (reference and divergence and cells):
            return {**summary, "scores": None, "excess": None, "unseen": None, "moved": []}
        scores = divergence.scores(base=settings.base)
        return {
            **summary,
            "scores": scores,
            "excess": excess(
                scores["js"], cells, reference.counts, settings.pseudocount, settings.base
            ),
            "unseen": divergence.unseen,
            "moved": moved_most(cells, reference.counts),
        }
