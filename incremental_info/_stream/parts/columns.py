"""The drift of the predictions, and of each column and relation that is watched."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec import Struct, field

from incremental_info._core.tables.readers import SampleCount
from incremental_info._data.threads import in_threads
from incremental_info._data.types import Array
from incremental_info._measures.registry import DIVERGENCES
from incremental_info._profiling.reference import Reference
from incremental_info._stream.batch import Batch
from incremental_info._stream.curve import Curve, Gauge
from incremental_info._stream.findings import (
    Alarm,
    AlarmFinding,
    BaselineFinding,
    Finding,
    NumberingFinding,
)
from incremental_info._stream.parts.column import ColumnDrift, ColumnState, Reason
from incremental_info._stream.parts.part import Part
from incremental_info._stream.settings import Settings
from incremental_info._stream.versions import LeadingVersion
from incremental_info._tables import Counts

# In rows. Bins and detectors work without the GIL.
_WORTH_THREADS = 4096


class DriftColumnsState(Struct):
    """The state of each watched column."""

    by_name: dict[str, ColumnState]
    lead: LeadingVersion = field(default_factory=LeadingVersion)


class DriftColumns(Part[DriftColumnsState]):
    """Feeds each watched column its values."""

    name = "columns"

    def _start(self) -> None:
        self._adopt(DriftColumnsState({}), self.settings)

    def _adopt(self, saved: DriftColumnsState, then: Settings) -> None:
        kept = {
            x: saved.by_name[x] for x in self.settings.watched_as_in(then) if x in saved.by_name
        }
        memories = {name: kept.get(name) or ColumnState() for name in self.settings.watched}
        self.state = DriftColumnsState(memories, saved.lead)
        self.by_name = {name: ColumnDrift(name, self.settings, x) for name, x in memories.items()}

    def start_from(self, references: Mapping[str, Reference]) -> None:
        for name, reference in references.items():
            self.by_name[name].start_from(reference)

    def curves(self) -> Iterable[Curve]:
        return [Curve(measure, column) for column in self.by_name for measure in DIVERGENCES]

    def _fresh_starts(self, batch: Batch) -> tuple[dict[int, Reason], Array | None]:
        """The rows after which the predictions need a new reference, and why; and which of the
        predicted rows are of the version that is followed."""
        starts, rows = dict[int, Reason](), batch.predicted
        for each in batch.found:
            change = each.alarm if isinstance(each, AlarmFinding) else each
            if isinstance(change, Alarm | NumberingFinding) and change.renumbered:
                starts[each.row] = "numbering"
            elif isinstance(each, BaselineFinding):
                starts.setdefault(each.row, "gain")
        if rows.versions is None:
            return starts, None
        is_followed = np.zeros(len(rows.predicted_at), bool)
        for places, is_new in self.state.lead.turns(rows.versions):
            is_followed[places] = True
            starts |= {int(rows.stamps.rows[places[0]]) - 1: "version"} if is_new else {}
        return starts, is_followed

    def _add_predictions(self, batch: Batch, columns: list[ColumnDrift]) -> Iterator[Finding]:
        (starts, is_followed), rows = self._fresh_starts(batch), batch.predicted.stamps.rows
        if not starts and (is_followed is None or is_followed.all()):
            yield from (findings for column in columns for findings in column.add(batch))
            return
        needed = {name for column in columns for name in column.sources} & batch.features.keys()
        ends = batch.timeline.rows_before, *sorted(starts), batch.timeline.last_row
        for number, (after, last) in enumerate(pairwise(ends)):
            places = np.arange(*rows.searchsorted([after, last], "right"))
            places = places if is_followed is None else places[is_followed[places]]
            part = batch._replace(
                timeline=batch.timeline.between(after, last),
                predicted=batch.predicted.take(places),
                features={name: batch.features[name].take(places) for name in needed},
            )
            for column in columns:
                yield from column.add(part) if last > after else ()
                if number < len(starts):
                    yield from column.start_afresh(last + (starts[last] == "version"), starts[last])

    def add(self, batch: Batch) -> Iterable[Finding]:
        columns, prediction = self.by_name.values(), self.settings.prediction
        findings = [*self._add_predictions(batch, [x for x in columns if prediction in x.sources])]
        others = [each for each in columns if prediction not in each.sources]
        is_long = len(batch.predicted.predicted_at) >= _WORTH_THREADS
        found = in_threads(lambda column: column.add(batch), others, is_worth_it=is_long)
        return findings + [x for each in found for x in each]

    def values_due(self, rows: int, first: int, last: int) -> int:
        """Those of the first windows that so many more rows, between these times, may complete."""
        waiting = (each for each in self.by_name.values() if each.state.reference is None)
        return sum(each.first_window().length_if_it_ends(rows, first, last) for each in waiting)

    def gauge(self, curve: Curve) -> Gauge | None:
        if curve.column is None:
            return None
        column = self.by_name[curve.column]
        rows = 0 if column.state.table is None else SampleCount()(column.state.table)
        return {(): (column.summary()[curve.measure], rows)}

    def _tables(self) -> Iterable[Counts]:
        return [each.table for each in self.state.by_name.values() if each.table is not None]

    def reset(self, row: int) -> Iterable[Finding]:
        return [findings for column in self.by_name.values() for findings in column.reset(row)]

    def open_alarms(self, *, is_final: bool) -> Iterable[Alarm]:
        return filter(
            None, (x.detector.open_alarm(is_final=is_final) for x in self.by_name.values())
        )

    def caveat(self) -> str | None:
        if all(each.reference for each in self.state.by_name.values()):
            return None
        return "A column's drift is judged only once its first window is complete."

    def summary(self) -> dict[str, Any]:
        return {"drift": {name: column.summary() for name, column in self.by_name.items()}}
