"""The model's inputs as codes, and those of them that are in the window."""

import logging
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from msgspec import Struct, field

from incremental_info._core.base.windowed import NEVER
from incremental_info._data.columns import Column
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.rows import has_label
from incremental_info._data.types import Array, Floats, Integers
from incremental_info._data.vectors import Vectors
from incremental_info._profiling.encoder import FIRST_ROWS
from incremental_info._profiling.row_encoder import ANY_ROW, RowEncoder
from incremental_info._reports.text import in_words, printable
from incremental_info._stream.batch import Evidence, Predictions
from incremental_info._stream.samples import CLUSTER, GROUP, VERSION, Coded, Sample
from incremental_info._stream.settings import Settings
from incremental_info._stream.timeline import Stamps, Timeline
from incremental_info._stream.versions import Numbering

# The rows that stand for a window that fades, or for none.
_DEFAULT_ROWS = 1000
# A group's own window reaches back this many rows of the stream at most, and this many values.
_ROWS_FOR_GROUPS, _VALUES_FOR_GROUPS = 200_000, 20_000_000
# Unused values are freed this often; and where the features are many, they are reviewed this often.
_ROWS_BETWEEN_FREEINGS, _ROWS_BETWEEN_REVIEWS = 16_000, 1000
_LOG = logging.getLogger("incremental_info.monitor")


class InputState(Struct):
    """The encoder, and the encoded rows of the window."""

    encoder: RowEncoder
    numbering: Numbering = field(default_factory=Numbering)
    # The rows that wait for the bins, and their saved columns.
    first_rows: Sample | None = None
    first_values: dict[str, Any] = field(default_factory=dict)
    # It also holds rows that have left the window, until it has doubled.
    rows: Sample | None = None
    rows_kept: int = 0
    clock: int = NEVER


def _places_from_the_end(groups: Array) -> Integers:
    """For each row, how many of its group come after it."""
    order = np.argsort(groups, kind="stable")
    places = np.empty(len(groups), np.int64)
    places[order] = groups[order].searchsorted(groups[order], "right") - np.arange(len(groups)) - 1
    return places


class Inputs:
    """Each row counts once, whatever it weighs."""

    def __init__(self, settings: Settings) -> None:
        self._settings, span = settings, settings.span
        is_sliding = span is not None and span.kind == "sliding"
        self._is_timed = is_sliding and bool(settings.period)
        self._length = int(span.length) if span and is_sliding else _DEFAULT_ROWS
        self._logged_ids: set[Hashable] = set()
        self.reset()

    def reset(self) -> None:
        self.state = InputState(RowEncoder(self._settings.kinds))

    def adopt(self, saved: InputState, then: Settings) -> None:
        self.state = saved
        if isinstance(saved.rows, Coded):
            saved.rows.encoder = saved.encoder
            saved.rows = saved.rows.with_labels(
                {GROUP: None} if then.by != self._settings.by else {}
            )

    def counted(self, row: int = ANY_ROW) -> list[Hashable]:
        """The features that count at that row."""
        return self.state.encoder.names(self.state.encoder.counted(row))

    def rows_until_review(self, received: int, upcoming: Mapping[str, MixedColumn]) -> int:
        """How many rows may come before `free_codes` may have something to do."""
        is_crowded = self.state.encoder.may_be_crowded(upcoming)
        step = _ROWS_BETWEEN_REVIEWS if is_crowded else _ROWS_BETWEEN_FREEINGS
        return step - received % step

    def free_codes(self, row: int, also_kept: Sample | None) -> None:
        """Those of the values and the features that have left the window, if that is due."""
        encoder, is_due = self.state.encoder, row % _ROWS_BETWEEN_FREEINGS == 0
        is_crowded = row % _ROWS_BETWEEN_REVIEWS == 0 and encoder.may_be_crowded({})
        if not (is_due or is_crowded):
            return
        kept = [x for x in (self.window(of_groups=True), also_kept) if isinstance(x, Coded)]
        codes = np.concatenate([np.empty(0, np.uint32), *(each.codes.values for each in kept)])
        if is_due:
            encoder.free_values(codes)
        if is_crowded:
            is_used = encoder.forget_features(codes, row)
            for each in (x for x in (self.state.rows, also_kept) if isinstance(x, Coded)):
                each.drop_codes(is_used)

    def _log_ids(self) -> None:
        """Once rare labels have had the time to repeat."""
        names = [x for x in self.state.encoder.ids_and_times() if x not in self._logged_ids]
        self._logged_ids.update(names)
        if names:
            _LOG.warning(
                "Note: feature_ami leaves out %s, as the values look like ids or times. To keep a "
                "feature, name it in kinds, --as-labels or --as-numbers.",
                in_words([repr(printable(name)) for name in names]),
            )

    def _uncoded(self, rows: Predictions) -> Coded:
        settings, sides = self._settings, rows.side_labels
        labels: dict[Hashable, Column | None] = {(x,): sides[x] for x in settings.challengers}
        labels |= {VERSION: rows.versions, GROUP: sides[settings.by] if settings.by else None}
        arrays = {"predicted_at": rows.predicted_at, "times": rows.stamps.times}
        nothing = Vectors.none(len(rows.predicted_at))
        return Coded({CLUSTER: rows.pred}, arrays, nothing, self.state.encoder).with_labels(labels)

    def _first_values(self) -> dict[str, MixedColumn]:
        return {name: MixedColumn._from_state(x) for name, x in self.state.first_values.items()}

    def _coded(
        self, rows: Sample, columns: Mapping[str, MixedColumn], encoder: RowEncoder
    ) -> Coded:
        if not encoder.is_fitted:
            encoder.fit(columns, len(rows) // 4)
        return Coded(rows.labels, rows.arrays, encoder.encode(columns, rows.predicted_at), encoder)

    def _hold(self, rows: Coded, columns: Mapping[str, MixedColumn]) -> Coded | None:
        """Gives all the first rows, once they have set the bins."""
        state, earlier = self.state, self._first_values()
        sides = (earlier, len(state.first_rows or ())), (columns, len(rows))
        values = {
            name: MixedColumn.chained([x.get(name) or MixedColumn.lacking(n) for x, n in sides])
            for name in {**earlier, **columns}
        }
        rows = rows.after(state.first_rows)
        if len(rows) < FIRST_ROWS:
            state.first_rows = rows.latest(FIRST_ROWS)
            state.first_values = {name: each._state() for name, each in values.items()}
            return None
        state.first_rows, state.first_values = None, {}
        return self._coded(rows, values, state.encoder)

    def code(
        self, rows: Predictions, features: Mapping[str, MixedColumn]
    ) -> Evidence[Coded] | None:
        """The first rows come together, at the row that completes them."""
        state, stamps, sample = self.state, rows.stamps, self._uncoded(rows)
        columns = {name: x for name, x in features.items() if self._settings.feature_of(name)}
        if stamps.weights is not None and not stamps.weights.all():
            kept = np.flatnonzero(stamps.weights)
            sample, columns = sample.take(kept), {name: x.take(kept) for name, x in columns.items()}
        first, known_from = None, 0
        if not state.encoder.is_fitted:
            head = slice(FIRST_ROWS - len(state.first_rows or ()))
            first = self._hold(sample.take(head), {x: y.take(head) for x, y in columns.items()})
            if first is None:
                return None
            rest, known_from = slice(head.stop, None), int(first.predicted_at[-1])
            sample, columns = sample.take(rest), {x: y.take(rest) for x, y in columns.items()}
        sample, changes = self._coded(sample, columns, state.encoder).after(first), []
        if len(sample) and sample.predicted_at[-1] >= _DEFAULT_ROWS:
            self._log_ids()
        stamps = Stamps(sample.predicted_at.clip(known_from), sample.arrays["times"], None)
        if not self._settings.model_version:
            changes = state.numbering.changes(sample, stamps.rows)
            sample = sample.with_labels({VERSION: state.numbering.versions(stamps.rows, changes)})
        return Evidence(sample, stamps, changes)

    def _is_in_window(self, rows: Sample, *, of_groups: bool) -> Array:
        if self._is_timed:
            return np.asarray(rows.arrays["times"] > self.state.clock - self._length)
        if of_groups and GROUP in rows.labels and isinstance(rows, Coded):
            is_recent = rows.predicted_at > rows.predicted_at[-1] - _ROWS_FOR_GROUPS
            is_recent &= len(rows.codes.values) - rows.codes.offsets[:-1] <= _VALUES_FOR_GROUPS
            is_recent[-self._length :] = True
            is_latest = _places_from_the_end(rows.labels[GROUP].codes) < self._length
            return np.asarray(is_recent & is_latest)
        return np.arange(len(rows)) >= len(rows) - self._length

    def add(self, new: Evidence[Coded], timeline: Timeline) -> Integers:
        """Gives the rows of those that are not too late for the window."""
        state, sample, rows = self.state, new.sample, new.stamps.rows
        if self._is_timed:
            clocks = timeline.clocks[rows - (timeline.rows_before + 1)]
            on_time = np.flatnonzero(new.stamps.times > clocks - self._length)
            sample, rows = sample.take(on_time), rows[on_time]
        if (old := state.rows) and len(old) > 2 * state.rows_kept:
            old = old.take(np.flatnonzero(self._is_in_window(old, of_groups=True)))
            state.rows_kept = len(old)
        state.rows = sample.after(old)
        return rows

    def move_clock(self, time: int) -> None:
        self.state.clock = max(self.state.clock, time)

    def _as_scored(self, rows: Coded) -> Coded:
        return rows if self._settings.model_version else rows.with_labels({VERSION: None})

    def window(self, *, of_groups: bool = False) -> Coded | None:
        """None if it is empty. A window by rows is each group's own."""
        state, rows = self.state, self.state.rows
        if state.first_rows:
            rows = self._coded(
                state.first_rows, self._first_values(), RowEncoder(state.encoder.kinds)
            )
        if not isinstance(rows, Coded):
            return None
        places = np.flatnonzero(self._is_in_window(rows, of_groups=of_groups))
        return self._as_scored(rows.take(places)) if len(places) else None

    def trace(
        self,
        timeline: Timeline,
        new_rows: Integers,
        stops: Integers,
        model: Hashable,
        *,
        for_a_rule: bool,
    ) -> tuple[Floats, Floats]:
        """`feature_ami` and the rows behind it. `new_rows` are those that `add` has just given."""
        rows, numbers = self.state.rows, timeline.rows_before + stops
        if not (isinstance(rows, Coded) and len(stops)):
            return np.full(len(stops), np.nan), np.zeros(len(stops))
        entered = len(rows) - len(new_rows) + new_rows.searchsorted(numbers, "right")
        if self._is_timed:
            places, horizons = rows.arrays["times"], timeline.clocks[stops - 1] - self._length
        else:
            places, horizons = np.arange(1, len(rows) + 1), entered - self._length
        is_used = places > horizons[0]
        if model != CLUSTER:
            is_used &= has_label(rows.column(model))
        used = np.flatnonzero(is_used)
        rows = rows.take(used) if for_a_rule else self._as_scored(rows.take(used))
        rows = rows.with_labels({CLUSTER: rows.column(model)})
        return rows.sliding(places[used], used.searchsorted(entered), horizons, numbers)
