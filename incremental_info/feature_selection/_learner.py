"""Feeds rows to the counts. With bins, the first rows wait until there are quantiles for them."""

from collections.abc import Hashable
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from incremental_info._bins import Bins
from incremental_info._core.base.arguments import checked_weight, microseconds
from incremental_info._core.base.labels import canonical
from incremental_info._core.selection import features_bulk
from incremental_info._core.selection.features import (
    MOST_PAIRED_VALUES,
    MOST_VALUES,
    TARGET,
    FeatureCounts,
)
from incremental_info._core.selection.variable import Binning
from incremental_info._data.columns import Column, Source, as_source, encoded, length_of, part_of
from incremental_info._data.frames import columns_of
from incremental_info._data.samples import Samples, checked_times, checked_weights
from incremental_info._data.types import Floats, State, Time, Times, Values, Weights
from incremental_info._state.table_state import clock_state
from incremental_info._windows import Window, set_window


class _Row(NamedTuple):
    x: dict[Hashable, Any]
    y: Hashable
    w: float
    t: Any


def most_values(depth: int) -> int:
    return MOST_PAIRED_VALUES if depth else MOST_VALUES


def warm_up_rows(n_bins: int) -> int:
    return max(200, 10 * n_bins)


def _edges(values: list[Any], n_bins: int) -> tuple[float, ...] | None:
    """Quantiles of the numbers among the values, if any of them is a finite float."""
    values = [float(value) if type(value) is Decimal else value for value in values]
    if not any(type(value) is float and np.isfinite(value) for value in values):
        return None
    return Bins.from_quantiles([v for v in values if type(v) in (int, float)], n_bins).edges


def _edges_when_ready(n_bins: int, values: list[float]) -> tuple[float, ...] | None:
    return None if len(values) < warm_up_rows(n_bins) else _edges(values, n_bins) or (0.0,)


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


def _listed(source: Source) -> list[Any]:
    if isinstance(source, Column):
        return source.listed()
    return [canonical(value) for value in source.tolist()]


class Learner:
    """Its caller holds `guard`."""

    def __init__(self, supervised: bool, depth: int, window: Window, n_bins: int | None) -> None:
        if depth not in (0, 1, 2):
            raise ValueError(f"impossible depth {depth!r}")
        # `depth` is how many joint tables are kept for each pair of features.
        self._supervised, self.depth = supervised, depth
        self._window, self._n_bins = window, n_bins
        self._waiting: list[_Row] | None = [] if n_bins else None
        self.counts = self._new_counts({})
        self.guard = self.counts._guard

    def _new_counts(self, edges: dict[Hashable, Any]) -> FeatureCounts:
        rule = partial(_edges_when_ready, self._n_bins or 0)
        binnings = {name: Binning(rule, *saved) for name, saved in edges.items()}
        new_binning = partial(Binning, rule) if self._n_bins else None
        counts = FeatureCounts(self._supervised, self.depth, binnings, new_binning)
        set_window(counts, self._window)
        return counts

    @property
    def rows(self) -> int:
        return self.counts._rows if self._waiting is None else len(self._waiting)

    def current_counts(self, fewest_values: int = 0) -> FeatureCounts:
        """During the warm-up, these are made afresh with the quantiles so far."""
        if self._waiting is None:
            return self.counts
        values: dict[Hashable, list[Any]] = {}
        for row in self._waiting:
            for name, value in [(TARGET, row.y), *row.x.items()]:
                if row.w and value is not None:
                    values.setdefault(name, []).append(value)
        values = {name: each for name, each in values.items() if len(each) >= fewest_values}
        n_bins = self._n_bins or 0
        counts = self._new_counts({n: (_edges(each, n_bins),) for n, each in values.items()})
        for row in self._waiting:
            counts._learn(*row)
        counts._move_clock(self.counts._clock)
        return counts

    def _wait(self, row: _Row) -> None:
        assert self._waiting is not None
        self._waiting.append(row)
        if len(self._waiting) == warm_up_rows(self._n_bins or 0):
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
        if self._n_bins:
            hash((*x.values(), y))  # Before any value goes towards bins.
        if self._waiting is None:
            self.counts._learn(x, y, w, t)
            return
        time = np.datetime64(microseconds(t), "us") if self.counts._timed else None
        row = _Row({n: canonical(v) for n, v in x.items()}, canonical(y), checked_weight(w), time)
        self._check_total(np.array([row.w]))
        self._check_width(x)
        self._wait(row)

    def learn_many(self, frame: Any, y: Values | None, w: Weights, t: Times) -> None:
        columns = {name: _source(values) for name, values in columns_of(frame).items()}
        target = None if y is None else _source(y)
        lengths = {length_of(each) for each in [*columns.values(), target] if each is not None}
        if len(lengths) > 1:
            raise ValueError(f"the columns and the target differ in length: {sorted(lengths)}")
        count = lengths.pop() if lengths else 0
        weights = checked_weights(w, count)
        weights = np.ones(count) if weights is None else weights
        times = checked_times(t, count) if self.counts._timed else None
        self._check_total(weights)
        start = 0
        if self._waiting is not None:
            self._check_width(columns)
            start = min(count, warm_up_rows(self._n_bins or 0) - len(self._waiting))
            head = {name: _listed(part_of(each, slice(start))) for name, each in columns.items()}
            labels = [None] * start if target is None else _listed(part_of(target, slice(start)))
            for row, label in enumerate(labels):
                time = None if times is None else times[row].view("datetime64[us]")
                x = {name: values[row] for name, values in head.items()}
                self._wait(_Row(x, label, float(weights[row]), time))
        if start < count:
            rest = slice(start, None)
            features_bulk.feed(
                self.counts,
                {name: part_of(each, rest) for name, each in columns.items()} if start else columns,
                None if target is None else part_of(target, rest),
                weights[rest],
                None if times is None else times[rest],
            )

    def export(self) -> State:
        """Plain values only, so that a pickle names no private class."""
        return {
            **clock_state(self.counts, self._window),
            "depth": self.depth,
            "waiting": None if self._waiting is None else [tuple(row) for row in self._waiting],
            "bins": {name: each.export() for name, each in self.counts._binnings.items()},
            "counts": features_bulk.export_counts(self.counts),
        }

    def restore(self, state: State) -> None:
        waiting = state["waiting"]
        self._waiting = None if waiting is None else [_Row(*row) for row in waiting]
        self.counts = self._new_counts(state["bins"])
        self.counts._restore_clock(state)
        features_bulk.import_counts(self.counts, state["counts"])
