"""Exact counts for past periods, which add up. Old periods merge, and an incident's merge last."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import astuple

from incremental_info._core.base.counting import sum_by_code
from incremental_info._data.columns import Column, as_column, joined, parts_of_labels
from incremental_info._data.thinning import borders_to_keep
from incremental_info._data.types import Array, Floats, Integers
from incremental_info._keyed.cube import Cube
from incremental_info._stream.batch import Batch
from incremental_info._stream.record.incidents import Incidents
from incremental_info._stream.samples import GROUP, VERSION, Coded, Pairs
from incremental_info._stream.settings import Settings

# The budget: in periods, in the counts of all of them, and in distinct cells.
MOST_PERIODS, MOST_COUNTS, MOST_CELLS = 600, 1_000_000, 200_000
MOST_FEATURES = 64
POOL = "(all groups)"
SECOND = 10**6
# A period ends with the second, the hour or the day in which it has so many rows.
_ENDS = ((1000, SECOND), (100, 3600 * SECOND), (1, 86_400 * SECOND))
_NO_END = 2**62
# The latest rows are kept one by one, so that a period can be split where a fault began.
_MOST_RECENT_ROWS, _MOST_RECENT_CELLS = 4000, 64_000


class Period(Struct):
    """The counts of some consecutive rows."""

    first_row: int
    last_row: int
    # In microseconds; or, in a stream without times, the rows before.
    first: int
    last: int
    # The rows that were scored.
    rows: int
    cells: np.ndarray
    weights: np.ndarray


class RecentRows(Struct):
    """For each row, in order: its number, its position, its weight and the numbers of its cells."""

    rows: np.ndarray
    positions: np.ndarray
    weights: np.ndarray
    cells: np.ndarray

    def take(self, part: slice) -> "RecentRows":
        return RecentRows(*(each[part] for each in astuple(self)))

    def after(self, earlier: "RecentRows | None") -> "RecentRows":
        if earlier is None or earlier.cells.shape[1] != self.cells.shape[1]:
            return self
        return RecentRows(*map(np.concatenate, zip(astuple(earlier), astuple(self), strict=True)))

    def period(self) -> Period:
        rows, positions, weights, cells = astuple(self)
        used, sums = _summed(cells.ravel(), weights.repeat(cells.shape[1]))
        ends = (int(each[end]) for each in (rows, positions) for end in (0, -1))
        return Period(*ends, len(rows), used.astype(np.int32), sums)  # type: ignore[call-arg, arg-type]


class PeriodState(Struct):
    """The closed periods, and the counts of the open one."""

    by_time: bool = False
    # The last is still open.
    periods: list[Period] = field(default_factory=list)
    ends_at: int = _NO_END
    counts: int = 0
    # The number of each group, version, class and cluster.
    cells: dict[Any, int] = field(default_factory=dict)
    # The periods up to this row have their groups pooled.
    pooled_up_to: int = 0
    recent: RecentRows | None = None


class _Waiting(NamedTuple):
    """A batch's rows, each of which has one cell or, by features, several."""

    rows: Integers
    positions: Integers
    codes: Array
    cells: Sequence[Any]
    weights: Floats | None
    # For each of the cells, its number; or -1.
    numbers: Array


def _summed(cells: Array, weights: Floats | None) -> tuple[Array, Floats]:
    weights = weights if weights is None else np.ascontiguousarray(weights)
    if found := sum_by_code(np.ascontiguousarray(cells, np.int64), weights):
        return found
    used, codes = np.unique(cells, return_inverse=True)
    return used, np.bincount(codes, weights).astype(float)


def _merged(periods: Sequence[Period]) -> Period:
    if len(periods) == 1:
        return periods[0]
    cells, weights = _summed(
        np.concatenate([x.cells for x in periods]), np.concatenate([x.weights for x in periods])
    )
    first_row, last_row = periods[0].first_row, periods[-1].last_row
    first, last = min(x.first for x in periods), max(x.last for x in periods)
    rows = sum(each.rows for each in periods)
    return Period(first_row, last_row, first, last, rows, cells.astype(np.int32), weights)


def _runs_of_cells(sample: Pairs | Coded) -> Iterator[tuple[slice, Column]]:
    """Runs of rows that have equally many cells, and each row's cells in turn."""
    if isinstance(sample, Pairs):
        yield slice(None), _cells_of(sample)
        return
    for part, places in sample.by_features_known(MOST_FEATURES):
        if places:
            yield part, sample.take(part).cells(places)


def _cells_of(sample: Pairs) -> Column:
    owners, pairs = [sample.column(GROUP), sample.column(VERSION)], sample.cells
    if all(len(each.labels) == 1 for each in owners):
        start = tuple(each.labels[0] for each in owners)
        return Column(pairs.codes, [start + pair for pair in pairs.labels])
    codes, labels = joined([*owners, pairs])
    return Column(codes, [(group, version, *pair) for group, version, pair in labels])


class Periods:
    """A batch is opened, and then counted up to the rows at which the past is asked for."""

    def __init__(self, settings: Settings, state: PeriodState, incidents: Incidents) -> None:
        self._settings, self.state, self._incidents = settings, state, incidents
        self._waiting: list[_Waiting] = []
        self._done, self._kept_from, self._columns = 0, 0, list[Column]()

    def open(self, batch: Batch) -> None:
        timeline = batch.timeline
        if timeline.has_times != self.state.by_time:
            self.state, self._columns = PeriodState(timeline.has_times), []
        new: Any = batch.evidence(by_features=self._settings.is_judged_by_features)
        self._waiting, self._done, self._kept_from = [], 0, 0
        for part, cells in _runs_of_cells(new.sample) if new else ():
            rows, _, weights = new.stamps.take(part)
            codes, positions = cells.codes.reshape(len(rows), -1), rows - 1
            if timeline.has_times:
                positions = timeline.clocks[rows - (timeline.rows_before + 1)] - timeline.shift
            numbers = np.full(len(cells.labels), -1, np.int32)
            self._waiting.append(_Waiting(rows, positions, codes, cells.labels, weights, numbers))

    def _end_of_period(self, new: _Waiting, held: int, up_to: int) -> int:
        """The place before which the open period ends, which holds so many rows."""
        state, start = self.state, self._done
        if not state.by_time:
            step = _ENDS[0][0]
            state.ends_at = min(state.ends_at, (int(new.positions[start]) // step + 1) * step)
        for rows, width in _ENDS if state.by_time else ():
            if held < rows and (place := start + rows - held - 1) < up_to:
                state.ends_at = min(state.ends_at, (int(new.positions[place]) // width + 1) * width)
        return min(up_to, int(new.positions.searchsorted(state.ends_at)))

    def _period_of(self, new: _Waiting, start: int, end: int) -> Period:
        cells, weights = self.state.cells, None if new.weights is None else new.weights[start:end]
        used, sums = _summed(new.codes[start:end].ravel(), weights)
        if (numbers := new.numbers[used]).min() < 0:
            unknown = used[numbers < 0].tolist()
            new.numbers[unknown] = [cells.setdefault(new.cells[x], len(cells)) for x in unknown]
            numbers = new.numbers[used]
        row, position, last = new.rows.item, new.positions.item, end - 1
        return Period(
            row(start), row(last), position(start), position(last), end - start, numbers, sums
        )

    def advance(self, row: int) -> None:
        while self._waiting:
            self._advance(new := self._waiting[0], row)
            if self._done < len(new.rows):
                return
            self._waiting, self._done, self._kept_from = self._waiting[1:], 0, 0

    def _advance(self, new: _Waiting, row: int) -> None:
        up_to = int(new.rows.searchsorted(row, "right"))
        while self._done < up_to:
            state, position = self.state, int(new.positions[self._done])
            periods = state.periods
            goes_on = bool(periods) and periods[-1].last <= position < state.ends_at
            if not goes_on:
                state.ends_at = _NO_END
                self._make_room(new)
                periods = state.periods
            end = self._end_of_period(new, periods[-1].rows if goes_on else 0, up_to)
            period, self._done = self._period_of(new, self._done, end), end
            if goes_on:
                state.counts -= len(periods[-1].cells)
                period = _merged([periods.pop(), period])
            periods.append(period)
            state.counts += len(period.cells)
        self._keep_rows(new)

    def _keep_rows(self, new: _Waiting) -> None:
        most = min(_MOST_RECENT_ROWS, _MOST_RECENT_CELLS // new.codes.shape[1])
        part = slice(max(self._kept_from, self._done - most), self._done)
        self._kept_from = self._done
        if len(rows := new.rows[part].copy()):
            weights = np.ones(len(rows)) if new.weights is None else new.weights[part].copy()
            own = RecentRows(
                rows, new.positions[part].copy(), weights, new.numbers[new.codes[part]]
            )
            self.state.recent = own.after(self.state.recent).take(slice(-most, None))

    def split_at(self, start: int, row: int) -> None:
        """Begin a period at the row `start`, if its rows are still kept at the later `row`."""
        self.advance(row)
        state, recent = self.state, self.state.recent
        place = bisect_left(state.periods, start, key=lambda each: each.last_row)
        if recent is None or place == len(state.periods) or start < recent.rows[0]:
            return
        if (whole := state.periods[place]).first_row >= start:
            return
        first, end = recent.rows.searchsorted([start, whole.last_row + 1]).tolist()
        if not first:
            return
        later = recent.take(slice(first, end)).period()
        cells, weights = _summed(
            np.append(whole.cells, later.cells), np.append(whole.weights, -later.weights)
        )
        is_left = weights > 1e-9 * whole.weights.max()
        last_row, last = int(recent.rows[first - 1]), int(recent.positions[first - 1])
        counts = whole.rows - later.rows, cells[is_left].astype(np.int32), weights[is_left]
        earlier = Period(whole.first_row, last_row, whole.first, last, *counts)
        state.periods[place : place + 1] = earlier, later
        state.counts += len(earlier.cells) + len(later.cells) - len(whole.cells)

    def _merge_some(self) -> None:
        state, periods = self.state, self.state.periods
        firsts, lasts, rows = np.array([(x.first, x.last, x.last_row) for x in periods]).T
        known, count = self._incidents.known_by(int(rows[-1])), (len(periods) - 1) * 2 // 3
        kept = borders_to_keep(
            lasts[:-1], firsts[1:], rows[:-1], known, count, by_time=state.by_time
        )
        ends = [0, *(np.flatnonzero(kept) + 1).tolist(), len(periods)]
        state.periods = [_merged(periods[start:end]) for start, end in pairwise(ends)]

    def _shed_cells(self) -> None:
        """The older half of the periods lose their groups; and once all have, they go."""
        state, names = self.state, list(self.state.cells)
        apart = [x for x in state.periods if x.last_row > state.pooled_up_to and self._settings.by]
        if apart:
            state.pooled_up_to = apart[(len(apart) - 1) // 2].last_row
        else:
            del state.periods[: (len(state.periods) + 1) // 2]
        pooled = as_column([*names, *((POOL, *cell[1:]) for cell in names)])
        for each in state.periods:
            own = each.cells + len(names) * (0 < each.last_row <= state.pooled_up_to)
            each.cells, each.weights = _summed(pooled.codes[own], each.weights)
        used = np.unique(np.concatenate([np.empty(0, int), *(x.cells for x in state.periods)]))
        for each in state.periods:
            each.cells = used.searchsorted(each.cells).astype(np.int32)
        state.cells = {pooled.labels[code]: at for at, code in enumerate(used.tolist())}
        self._columns = []

    def _make_room(self, new: _Waiting) -> None:
        state = self.state
        if len(state.cells) > MOST_CELLS:
            while len(state.cells) > MOST_CELLS // 2:
                self._shed_cells()
            state.recent, self._kept_from = None, self._done
            new.numbers[:], state.counts = -1, sum(len(each.cells) for each in state.periods)
        while len(state.periods) >= MOST_PERIODS or state.counts > MOST_COUNTS:
            self._merge_some()
            state.counts = sum(len(each.cells) for each in state.periods)

    def cube(self, periods: Sequence[Period]) -> Cube:
        cells = self.state.cells
        if not self._columns or len(self._columns[0].codes) < len(cells):
            self._columns = parts_of_labels(Column(np.arange(len(cells)), list(cells)), 4)
        whole = _merged(periods) if periods else None
        used, weights = (whole.cells, whole.weights) if whole else (np.empty(0, int), np.empty(0))
        groups, versions, true, pred = (each.take(used) for each in self._columns)
        return Cube(groups, versions, true, pred, weights)
