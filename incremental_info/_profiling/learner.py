"""Feeds rows to the counts. With bins, the first rows wait until there are quantiles for them."""

from collections.abc import Hashable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from incremental_info._core.base.arguments import checked_weight, microseconds
from incremental_info._core.base.labels import canonical
from incremental_info._core.selection import features_bulk
from incremental_info._core.selection.features import (
    TARGET,
    FeatureCounts,
)
from incremental_info._core.selection.sources import Frame
from incremental_info._data.columns import Column, Source, as_source, encoded, length_of, part_of
from incremental_info._data.frames import Elements, columns_of
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.samples import Samples, checked_times, checked_weights
from incremental_info._data.types import Array, Floats, State, Time, Times, Values, Weights
from incremental_info._profiling.encoder import BinningRules, Encoder
from incremental_info._windows import Window


class _Row(NamedTuple):
    x: dict[Hashable, Any]
    y: Hashable
    w: float
    t: Any

    def plain(self) -> tuple[Any, ...]:
        return *self[:3], None if self.t is None else microseconds(self.t)


def _as_time(saved: Any) -> Any:
    return None if saved is None else np.datetime64(saved, "us")


def _source(values: Values) -> Source:
    """Numbers that a double holds exactly stay an array; the rest is encoded."""
    dtype = getattr(values, "dtype", None)
    floats = isinstance(dtype, np.dtype) and dtype.kind == "f" and not np.ma.isMaskedArray(values)
    if floats and (array := np.asarray(values)).ndim == 1:
        return array
    source = as_source(values)
    if isinstance(source, Column) or source.itemsize < 8 or not len(source):
        return source
    return source if source.min() >= -(2**53) and source.max() <= 2**53 else encoded(source)


def _with_a_value(source: Source) -> Array:
    """The places of the rows that have one."""
    is_missing = source.missing() if isinstance(source, Column) else np.isnan(source)
    return np.arange(length_of(source)) if is_missing is None else np.flatnonzero(~is_missing)


def _listed(source: Source) -> list[Any]:
    if isinstance(source, Column):
        return source.listed()
    return [canonical(value) for value in source.tolist()]


class Learner(Encoder):
    """Its caller holds `guard`."""

    def __init__(
        self, supervised: bool, depth: int, window: Window, rules: BinningRules | None
    ) -> None:
        super().__init__(supervised, depth, window, rules)
        # Whether a row without a target is passed over, or has the target None.
        self.needs_target = supervised
        self._waiting: list[_Row] | None = [] if rules else None
        self.guard = self.counts._guard

    @property
    def binned_integers(self) -> list[Hashable]:
        """The features whose whole numbers share bins."""
        return [
            x for x, y in self.types.items() if y.has_binned_integers and x not in self.left_out
        ]

    @property
    def rows(self) -> int:
        return self.counts._rows if self._waiting is None else len(self._waiting)

    @property
    def _warm_up_rows(self) -> int:
        return self._rules.warm_up_rows if self._rules else 0

    def current_counts(self, fewest_values: int = 0) -> FeatureCounts:
        """During the warm-up, these are made afresh with the quantiles so far."""
        if self._waiting is None:
            return self.counts
        values: dict[Hashable, list[Any]] = {}
        for row in self._waiting:
            for name, value in [(TARGET, row.y), *row.x.items()]:
                if row.w and value is not None:
                    values.setdefault(name, []).append(value)
        columns = ((name, MixedColumn.of(each)) for name, each in values.items())
        counts = self._counts_for(columns, fewest_values)
        for row in self._waiting:
            counts._learn(*row)
        counts._move_clock(self.counts._clock)
        return counts

    def _wait(self, row: _Row) -> None:
        assert self._waiting is not None
        self._waiting.append(row)
        if len(self._waiting) >= self._warm_up_rows:
            # A feature that was mostly absent goes on collecting values for its bins.
            self.counts, self._waiting = self.current_counts(len(self._waiting) // 4), None

    def _check_total(self, weights: Floats) -> None:
        total = self.counts.total + sum(row.w for row in self._waiting or [])
        if Samples([weights], weights).may_overflow(total):
            raise ValueError("the total weight of a selector must stay below 2**52")

    def _check_width(self, names: Any) -> None:
        """The rows that wait will be counted together."""
        assert self._waiting is not None
        if any(name not in self.counts._by_name for name in names):
            self.counts._welcome({**self.counts._by_name, **names})

    def learn_one(self, x: dict[Any, Any], y: Hashable, w: float, t: Time | None) -> None:
        if self.needs_target and canonical(y) is None:
            return
        if self._rules:
            hash((*x.values(), y))  # Before any value goes towards bins.
        if self._waiting is None:
            self.counts._learn(x, y, w, t)
            return
        time = np.datetime64(microseconds(t), "us") if self.counts._timed else None
        row = _Row({n: canonical(v) for n, v in x.items()}, canonical(y), checked_weight(w), time)
        self._check_total(np.array([row.w]))
        self._check_width(x)
        self._wait(row)

    def learn_many(
        self, frame: Any, y: Values | None, w: Weights, t: Times, sparse: Sequence[Elements] = ()
    ) -> None:
        columns = {name: _source(values) for name, values in columns_of(frame).items()}
        target = None if y is None else _source(y)
        lengths = {length_of(each) for each in [*columns.values(), target] if each is not None}
        lengths |= {len(each.vectors.lengths) for each in sparse}
        if len(lengths) > 1:
            raise ValueError(f"the columns and the target differ in length: {sorted(lengths)}")
        count = lengths.pop() if lengths else 0
        weights = checked_weights(w, count)
        weights = np.ones(count) if weights is None else weights
        times = checked_times(t, count) if self.counts._timed else None
        self._check_total(weights)
        if self.needs_target and target is not None and len(known := _with_a_value(target)) < count:
            columns = {name: part_of(each, known) for name, each in columns.items()}
            target, weights, count = part_of(target, known), weights[known], len(known)
            times = None if times is None else times[known]
        start = 0
        if self._waiting is not None:
            self._check_width(columns)
        if self._waiting == [] and count > self._warm_up_rows:
            # A first batch may be sorted, so its first rows alone would give skewed bins.
            named = {**columns, **({} if target is None else {TARGET: target})}
            counted = slice(None) if weights.all() else np.flatnonzero(weights)
            whole = ((name, MixedColumn.of(x).take(counted)) for name, x in named.items())
            counts = self._counts_for(chain(whole, *(x.take(counted).columns() for x in sparse)))
            counts._move_clock(self.counts._clock)
            self.counts, self._waiting = counts, None
        if self._waiting is not None:
            start = min(count, self._warm_up_rows - len(self._waiting))
            head = {name: _listed(part_of(each, slice(start))) for name, each in columns.items()}
            labels = [None] * start if target is None else _listed(part_of(target, slice(start)))
            for row, label in enumerate(labels):
                time = None if times is None else times[row].view("datetime64[us]")
                x = {name: values[row] for name, values in head.items()}
                x |= {name: value for each in sparse for name, value in each.row(row)}
                self._wait(_Row(x, label, float(weights[row]), time))
        if start < count:
            rest = slice(start, None)
            columns = {name: part_of(x, rest) for name, x in columns.items()} if start else columns
            self.counts._welcome(dict.fromkeys(chain(columns, *(each.names for each in sparse))))
            features_bulk.feed(
                self.counts,
                Frame(self.counts, columns, [each.take(rest) for each in sparse]),
                None if target is None else part_of(target, rest),
                weights[rest],
                None if times is None else times[rest],
            )

    def export(self) -> State:
        waiting = None if self._waiting is None else [each.plain() for each in self._waiting]
        return super().export() | {"waiting": waiting}

    def restore(self, state: State) -> None:
        super().restore(state)
        waiting = state["waiting"]
        self._waiting = (
            None if waiting is None else [_Row(x, y, w, _as_time(t)) for x, y, w, t in waiting]
        )
