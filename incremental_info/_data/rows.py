"""The rows of a stream of predictions, by column."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from incremental_info._core.base.arguments import microseconds
from incremental_info._core.base.windowed import NEVER
from incremental_info._data.columns import Column, as_column, chained, constant
from incremental_info._data.embeddings import SHORTEST_EMBEDDING
from incremental_info._data.frames import element_name, elements_of, is_frame, named_by, names_of
from incremental_info._data.mixed_column import ABSENT, MixedColumn
from incremental_info._data.samples import checked_times, checked_weights
from incremental_info._data.types import Array, Floats, Integers, State, Times, Values, Weights
from incremental_info._data.vectors import Vectors

# For a monitor. A million such rows still total less than 2^53.
MOST_WEIGHT = 1e9


def has_label(column: Column) -> Array:
    missing = column.missing()
    return np.ones(len(column.codes), bool) if missing is None else ~missing


def no_labels(length: int) -> Column:
    return constant(None, length)


def _times(t: Times, length: int, needs_time: bool) -> Integers | None:
    if not needs_time and t is None:
        return None
    if not needs_time and isinstance(t, list | tuple) and len(t) == length:
        return np.array([NEVER if each is None else microseconds(each) for each in t], np.int64)
    return checked_times(t, length)


class FeatureNames(NamedTuple):
    """What a stream's rows bring beside their labels."""

    # Those that are watched for drift, and those that are always labels.
    watched: Sequence[str]
    labels: Sequence[str]
    # The model's inputs, by name or pattern.
    inputs: Collection[str]

    def is_input(self, name: object) -> bool:
        return bool(self.inputs) and isinstance(name, str) and bool(named_by(name, self.inputs))

    def has(self, name: object) -> bool:
        return name in self.watched or name in self.labels or self.is_input(name)


def _columns_for(name: str, values: Any, names: FeatureNames) -> dict[str, MixedColumn]:
    is_input = names.is_input(name)
    vectors = None if name in names.labels else Vectors.of(name, values)
    if vectors and not is_input and not vectors.keys and not (vectors.values % 1).any():
        # A short tuple of whole numbers is a label.
        vectors = vectors if vectors.lengths.max() >= SHORTEST_EMBEDDING else None
    if vectors is None:
        parts: Any = elements_of(name, values) if is_input else {name: values}
        return {part: MixedColumn.of(each) for part, each in parts.items()}
    if vectors.keys and name in names.watched:
        raise TypeError(f"{name!r} is sparse, so it cannot be watched for drift as one column")
    absent = np.array([x is ABSENT for x in values]) if type(values) is tuple else None
    found = {name: MixedColumn.of_vectors(vectors, absent)}
    if any(each.startswith(f"{name}[") for each in names.watched):
        elements = (element_name(name, place) for place in range(vectors.lengths.max()))
        own = ((place, each) for place, each in enumerate(elements) if each in names.watched)
        found |= {each: MixedColumn(vectors.element(place)) for place, each in own}
    return found


def mixed_columns(given: Any, names: FeatureNames) -> dict[str, MixedColumn]:
    """Those of a dataframe's or a mapping's columns that are named."""
    if given is None:
        return {}
    if not (isinstance(given, Mapping) or is_frame(given)):
        raise TypeError(
            f"features must be a dataframe or a mapping of columns, not a {type(given).__name__}"
        )
    found = (_columns_for(name, given[name], names) for name in names_of(given) if names.has(name))
    return {name: column for each in found for name, column in each.items()}


class Rows(NamedTuple):
    """A label that is None has not arrived."""

    true: Column
    pred: Column
    ids: Column | None
    weights: Floats | None
    # Microseconds since 1970, or NEVER for a row that has no time.
    times: Integers | None
    features: dict[str, MixedColumn]

    @classmethod
    def checked(
        cls,
        labels: tuple[Values | None, Values | None, Values | None],
        w: Weights,
        t: Times,
        features: Any,
        names: FeatureNames,
        *,
        needs_time: bool,
    ) -> Self:
        """From a caller's columns: `labels` are the true ones, the predictions and the ids."""
        true, pred, ids = [None if each is None else as_column(each) for each in labels]
        if true is None and pred is None:
            raise TypeError("y_true and y_pred cannot both be None")
        found = mixed_columns(features, names)
        lengths = {len(each.codes) for each in (true, pred, ids) if each is not None}
        lengths.update([each.length for each in found.values()])
        if len(lengths) > 1:
            raise ValueError(f"the columns differ in length: {sorted(lengths)}")
        length = lengths.pop()
        for name in (*names.watched, *names.labels):
            if name not in found:
                found[name] = MixedColumn.lacking(length)
        weights, times = checked_weights(w, length), _times(t, length, needs_time)
        return cls(true or no_labels(length), pred or no_labels(length), ids, weights, times, found)

    @property
    def length(self) -> int:
        return len(self.pred.codes)

    @property
    def values_a_row(self) -> int:
        """The mean number of values that a row's features have, at least 1 for each."""
        sizes = (len(x.vectors.values) if x.vectors else 0 for x in self.features.values())
        return len(self.features) + sum(sizes) // max(1, self.length)

    def take(self, places: Array | slice) -> Self:
        return type(self)(
            self.true.take(places),
            self.pred.take(places),
            None if self.ids is None else self.ids.take(places),
            None if self.weights is None else self.weights[places],
            None if self.times is None else self.times[places],
            {name: column.take(places) for name, column in self.features.items()},
        )

    def where(self, wanted: Array) -> Self:
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    @classmethod
    def blank(cls, feature_names: Sequence[str]) -> Self:
        """One row that says nothing."""
        lacking = {name: MixedColumn.lacking(1) for name in feature_names}
        return cls(no_labels(1), no_labels(1), None, None, None, lacking)

    @classmethod
    def chained(cls, parts: Sequence["Rows"]) -> Self:
        """The rows of one after those of another."""

        def numbers(columns: Sequence[Array | None], default: float) -> Array | None:
            if all(each is None for each in columns):
                return None
            pairs = zip(columns, parts, strict=True)
            return np.concatenate(
                [np.full(x.length, default) if c is None else c for c, x in pairs]
            )

        has_ids = any(each.ids for each in parts)
        return cls(
            chained([each.true for each in parts]),
            chained([each.pred for each in parts]),
            chained([x.ids or no_labels(x.length) for x in parts]) if has_ids else None,
            numbers([each.weights for each in parts], 1.0),
            numbers([each.times for each in parts], NEVER),
            {
                name: MixedColumn.chained(
                    [x.features.get(name) or MixedColumn.lacking(x.length) for x in parts]
                )
                for name in dict.fromkeys(name for each in parts for name in each.features)
            },
        )

    def to_state(self) -> State:
        """For a few rows."""
        labels = [(each or no_labels(self.length)).listed() for each in self[:3]]
        weights = [1.0] * self.length if self.weights is None else self.weights.tolist()
        times = [NEVER] * self.length if self.times is None else self.times.tolist()
        return {
            "records": list(zip(*labels, weights, times, strict=True)),
            "features": {name: column._state() for name, column in self.features.items()},
        }

    @classmethod
    def from_state(cls, state: State, feature_names: Sequence[str]) -> Self:
        *labels, weights, times = zip(*state["records"], strict=True)
        (true, pred, ids), saved = map(as_column, labels), state["features"]
        rows = cls(
            true, pred, ids, checked_weights(weights, len(times)), np.array(times, np.int64), {}
        )
        for name in dict.fromkeys([*saved, *feature_names]):
            column = MixedColumn._from_state(saved[name]) if name in saved else None
            rows.features[name] = column or MixedColumn.lacking(rows.length)
            if rows.features[name].length != rows.length:
                raise ValueError("features and rows that do not match")
        return rows
