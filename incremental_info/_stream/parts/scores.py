"""The table of classes by clusters, and its scores."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec import Struct, field

from incremental_info._core.tables.readers import OrNan, Total
from incremental_info._core.tables.table import Reader
from incremental_info._keyed.table import KeyedTable
from incremental_info._measures.registry import make_readers
from incremental_info._stream.batch import Batch
from incremental_info._stream.curve import TOTAL, Curve
from incremental_info._stream.findings import Finding
from incremental_info._stream.parts.part import Part
from incremental_info._stream.settings import Settings
from incremental_info._stream.timeline import Readings, Timeline

# Past this many classes times clusters, the history has a costly measure only now and then,
# unless it was named: every so many rows in a short window, and else every so many.
_MOST_PAIRS = 2500
_SHORT_WINDOW, _ROWS_APART, _MOST_ROWS_APART = 20_000, 2000, 20_000


class ScoreState(Struct):
    """The window's counts."""

    table: KeyedTable
    # For rules alone, so that a renumbering fires none: the same rows, by the versions that
    # sudden changes of the table suggest.
    for_rules: KeyedTable | None = None
    # The latest value of each measure that is read only now and then.
    spared: dict[str, float] = field(default_factory=dict)


class Scores(Part[ScoreState]):
    """Keeps the scores of the window, and reads them for the history and the rules."""

    name = "scores"

    def _start(self) -> None:
        settings, measures = self.settings, self.settings.possible_measures
        self._readers: dict[Curve, Reader] = {TOTAL: Total()}
        # The readers of those measures, under curves that only this part asks for.
        self._spared: dict[Curve, Reader] = {}
        for each, reader in zip(
            measures, make_readers(measures, settings.options).values(), strict=True
        ):
            self._readers[Curve(each.name)] = OrNan(reader)
            if each.is_costly and each.name not in settings.named_measures:
                self._readers[Curve(each.name)] = OrNan(reader, _MOST_PAIRS)
                if each.name in settings.board.names:
                    self._spared[Curve(each.name, model="")] = OrNan(reader)
        table = KeyedTable.traced(settings.window, has_versions=bool(settings.model_version))
        self._adopt(ScoreState(table), settings)

    def _adopt(self, saved: ScoreState, then: Settings) -> None:
        settings, self.state = self.settings, saved
        if settings.model_version or not any(rule.curve.is_of_pairs for rule in settings.rules):
            saved.for_rules = None
        elif saved.for_rules is None:
            saved.for_rules = KeyedTable.traced(settings.window, has_versions=True)

    def curves(self) -> Iterable[Curve]:
        board = self.settings.board
        names = *board.names, *self.settings.named_measures, board.headline.name
        return [*map(Curve, names), TOTAL]

    def _sparse_readings(self, timeline: Timeline) -> Readings:
        span = self.settings.span
        is_short = span and not span.timed and span.length <= _SHORT_WINDOW
        stops = timeline.every(_ROWS_APART if is_short else _MOST_ROWS_APART)
        if not is_short and timeline.rows_before < _MOST_ROWS_APART:
            early = timeline.every(_ROWS_APART)
            stops = np.union1d(stops, early[timeline.rows_before + early < _MOST_ROWS_APART])
        return Readings(stops, {curve: np.empty(len(stops)) for curve in self._spared})

    def _fill_history(self, history: Readings, sparse: Readings) -> None:
        for curve, found in sparse.values.items():
            found = np.append(self.state.spared.get(curve.measure, np.nan), found)
            values = history.values[Curve(curve.measure)]
            self.state.spared[curve.measure] = found[-1]
            is_unread = np.isnan(values) & (history.values[TOTAL] > 0)
            values[is_unread] = found[sparse.stops.searchsorted(history.stops[is_unread], "right")]

    def _read_for_rules(self, batch: Batch, tables: KeyedTable) -> None:
        """Tables that began later than the window, as for a rule that is new, are not used."""
        plain = [x for x in batch.timeline.readings[1:] if next(iter(x.values)).is_of_pairs]
        own = [Readings.of(next(iter(each.values)), each.stops) for each in plain]
        rows = batch.scored
        variables = tables.variables(rows.true, rows.pred, rows.versions)
        batch.timeline.reading_only(own).feed(tables, variables, rows.stamps, self._readers)
        for ours, theirs in zip(own, plain, strict=True):
            is_complete = np.isclose(ours.samples, theirs.samples, rtol=1e-3)
            for curve, values in theirs.values.items():
                np.copyto(values, ours.values[curve], where=is_complete)

    def add(self, batch: Batch) -> Iterable[Finding]:
        timeline, rows, state = batch.timeline, batch.scored, self.state
        sparse = self._sparse_readings(timeline)
        variables = state.table.variables(rows.true, rows.pred, rows.versions)
        timeline.feed(
            state.table, variables, rows.stamps, self._readers | self._spared, own=[sparse]
        )
        self._fill_history(timeline.readings[0], sparse)
        if state.for_rules is not None:
            self._read_for_rules(batch, state.for_rules)
        return ()

    def _tables(self) -> Iterable[KeyedTable]:
        return [x for x in (self.state.table, self.state.for_rules) if x is not None]

    def counts(self) -> dict[str, Any]:
        table = self.state.table
        return {"total": table.total, "late": table.late}

    def summary(self) -> dict[str, Any]:
        return {"scores": self.state.table.scores(self.settings.board)}
