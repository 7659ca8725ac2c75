"""Turns a model's features into small codes once, for all who judge clusters by them."""

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec import Struct, field

from incremental_info._core.base.counting import in_order_of_appearance, number_bins
from incremental_info._core.selection.features import MOST_VALUES
from incremental_info._data.columns import Column
from incremental_info._data.frames import MOST_FEATURES
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.types import Array, Integers, State
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.binning import FEATURE_BINS, BinningRules

# The rows that set the bins. A feature that has few values in them goes on to collect as many.
FIRST_ROWS = BinningRules(FEATURE_BINS, {}).warm_up_rows
_NEVER = 2**62


def binner_of(name: Hashable, values: MixedColumn, rules: BinningRules) -> Binner | None:
    """None for ids and times."""
    found = rules.column_type(name, values)
    return None if found.objection and name not in rules.kinds else found.binner


def values_of_bins(binner: Binner) -> list[Hashable]:
    """The pair of each bin's ends."""
    return (
        [] if binner.edges is None else [*pairwise([-math.inf, *binner.edges.tolist(), math.inf])]
    )


class Feature:
    """Code 0 stands for a missing value. The bins come next, and then labels as they appear."""

    def __init__(self, name: str, binner: Binner, first_code: int | None) -> None:
        self.name, self._binner, self._first_code = name, binner, first_code
        self.values: list[Hashable] = [None, *values_of_bins(binner)]
        self._code_of: dict[Hashable, int] = {None: 0}
        # The first row at which it had a second value.
        self.varied_at = _NEVER

    def _codes_of_labels(self, column: Column) -> Array:
        codes, labels = np.ascontiguousarray(column.codes, np.int64), column.labels
        own = np.zeros(len(labels), np.uint16)
        for code in in_order_of_appearance(codes, len(labels)).tolist():
            if labels[code] not in self._code_of and len(self.values) < MOST_VALUES:
                self._code_of[labels[code]] = len(self.values)
                self.values.append(labels[code])
            own[code] = self._code_of.get(labels[code], 0)
        return own[codes]

    def codes(self, values: MixedColumn, rows: Integers) -> Array:
        if (edges := self._binner.edges) is None:
            codes = self._codes_of_labels(self._binner.column(values))
        else:
            codes = number_bins(np.ascontiguousarray(values.numbers), edges) + 1
            places, others = values.others()
            if len(places):
                codes[places] = self._codes_of_labels(self._binner.spelled_alike(others))
        if self.varied_at == _NEVER and len(codes):
            self._first_code = int(codes[0]) if self._first_code is None else self._first_code
            if (differs := codes != self._first_code).any():
                self.varied_at = int(rows[differs.argmax()])
        return codes

    @property
    def outer_bins(self) -> tuple[int, ...]:
        """The codes of the lowest and the highest finite numbers, if those are cut at quantiles."""
        edges = self._binner.edges
        return (2, len(edges)) if edges is not None and len(edges) == FEATURE_BINS + 1 else ()

    def texts_among_numbers(self) -> list[Hashable]:
        return [] if self._binner.edges is None else [*self._code_of][1:]

    def _state(self) -> State:
        return {
            "name": self.name,
            "binner": self._binner.state(),
            "labels": [*self._code_of][1:],
            "first_code": self._first_code,
            "varied_at": self.varied_at,
        }

    @classmethod
    def _from_state(cls, state: State) -> "Feature":
        feature = cls(state["name"], Binner.from_state(state["binner"]), state["first_code"])
        feature._codes_of_labels(Column(np.arange(len(state["labels"])), state["labels"]))
        feature.varied_at = int(state["varied_at"])
        return feature


class Coder(Struct):
    """Its first batch sets the bins."""

    kinds: dict[str, str]
    # In the order in which they got their bins.
    features: list[Feature] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    # The first values of the features that have too few for bins, as saved columns.
    waiting: dict[str, Any] = field(default_factory=dict)
    has_begun: bool = False

    def _sample(self, name: str, values: MixedColumn) -> tuple[MixedColumn, int] | None:
        """The values that are to set a new feature's bins, and the place of its first row."""
        places = np.flatnonzero(values.has_value())
        if not self.has_begun and len(places) >= max(1, min(FIRST_ROWS, values.length) // 4):
            return values, 0
        earlier = [MixedColumn._from_state(self.waiting[name])] if name in self.waiting else []
        places = places[: FIRST_ROWS - sum(each.length for each in earlier)]
        sample = MixedColumn.chained([*earlier, values.take(places)])
        if sample.length < FIRST_ROWS:
            self.waiting[name] = sample._state()
            return None
        self.waiting.pop(name, None)
        return sample, int(places[-1])

    def _welcome(self, columns: Mapping[str, MixedColumn]) -> dict[str, int]:
        """Gives the first row of each new feature. Past the limit, further ones are passed over."""
        known, ready = {*(x.name for x in self.features), *self.left_out}, []
        room = MOST_FEATURES - len(known) - len(self.waiting)
        new = [name for name in columns if name not in known]
        for name in [x for x in new if x in self.waiting] + [
            x for x in new if x not in self.waiting
        ][:room]:
            if found := self._sample(name, columns[name]):
                ready.append((found[1], name, found[0]))
        rules = BinningRules(FEATURE_BINS, {**self.kinds})  # type: ignore[dict-item]
        for place, name, sample in sorted(ready, key=lambda each: each[0]):
            if binner := binner_of(name, sample, rules):
                self.features.append(Feature(name, binner, 0 if place or self.has_begun else None))
            else:
                self.left_out.append(name)
        self.has_begun = True
        return {name: place for place, name, _ in ready}

    def codes(self, columns: Mapping[str, MixedColumn], rows: Integers) -> Array:
        """By row and feature. `rows` are the rows' numbers."""
        firsts = self._welcome(columns) if len(rows) else {}
        codes = np.zeros((len(self.features), len(rows)), np.uint16)
        for own, feature in zip(codes, self.features, strict=True):
            part = slice(firsts.get(feature.name, 0), None)
            values = columns.get(feature.name) or MixedColumn.lacking(len(rows))
            own[part] = feature.codes(values.take(part), rows[part])
        return np.ascontiguousarray(codes.T)

    def varied(self, row: int = _NEVER - 1) -> list[str]:
        """The features that had had two values by that row."""
        return [each.name for each in self.features if each.varied_at <= row]


def stacked(codes: Array, features: Sequence[Feature]) -> Column:
    """Each row's features in turn, as pairs of a name and a value."""
    starts = np.cumsum([0, *(len(each.values) for each in features)])
    labels = [(each.name, value) for each in features for value in each.values]
    return Column((codes + starts[:-1]).ravel(), labels)
