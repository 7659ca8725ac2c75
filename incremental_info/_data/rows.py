"""The rows of a stream of predictions, by column."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from incremental_info._core.base.arguments import microseconds
from incremental_info._core.base.windowed import NEVER
from incremental_info._data.columns import Column, as_column
from incremental_info._data.frames import is_frame, names_of
from incremental_info._data.mixed_column import ABSENT, MixedColumn
from incremental_info._data.samples import checked_times, checked_weights
from incremental_info._data.types import Array, Floats, Integers, State, Times, Values, Weights

# One checked row: the label, the prediction, the id, the weight, the time, then each feature.
Record = tuple[Any, ...]


def has_label(column: Column) -> Array:
    missing = column.missing()
    return np.ones(len(column.codes), bool) if missing is None else ~missing


def no_labels(length: int) -> Column:
    return Column(np.zeros(length, np.int64), [None])


def _times(t: Times, length: int, needs_time: bool) -> Integers | None:
    if not needs_time and t is None:
        return None
    if not needs_time and isinstance(t, list | tuple) and len(t) == length:
        return np.array([NEVER if each is None else microseconds(each) for each in t], np.int64)
    return checked_times(t, length)


def _features(features: Any, names: Sequence[str]) -> dict[str, MixedColumn]:
    if features is None:
        return {}
    if not (isinstance(features, Mapping) or is_frame(features)):
        raise TypeError(
            f"features must be a dataframe or a mapping of columns, not a {type(features).__name__}"
        )
    given = set(names_of(features))
    return {name: MixedColumn.of(features[name]) for name in names if name in given}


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
        feature_names: Sequence[str],
        *,
        needs_time: bool,
    ) -> Self:
        """From a caller's columns: `labels` are the true ones, the predictions and the ids."""
        true, pred, ids = (None if each is None else as_column(each) for each in labels)
        if true is None and pred is None:
            raise TypeError("y_true and y_pred cannot both be None")
        found = _features(features, feature_names)
        lengths = {len(each.codes) for each in (true, pred, ids) if each is not None}
        lengths |= {each.length for each in found.values()}
        if len(lengths) > 1:
            raise ValueError(f"the columns differ in length: {sorted(lengths)}")
        length = lengths.pop()
        return cls(
            true or no_labels(length),
            pred or no_labels(length),
            ids,
            checked_weights(w, length),
            _times(t, length, needs_time),
            {name: found.get(name) or MixedColumn.lacking(length) for name in feature_names},
        )

    @classmethod
    def of_records(cls, records: Sequence[Record], feature_names: Sequence[str]) -> Self:
        true, pred, ids, weights, times, *features = zip(*records, strict=True)
        return cls(
            as_column(true),
            as_column(pred),
            None if ids[0] is None and set(ids) == {None} else as_column(ids),
            np.array(weights, np.float64),
            None if times.count(NEVER) == len(times) else np.array(times, np.int64),
            dict(zip(feature_names, map(MixedColumn.of, features), strict=True)),
        )

    @property
    def length(self) -> int:
        return len(self.pred.codes)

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

    def first_state(self) -> State:
        """The first row, which must have a time, in plain values."""
        assert self.times is not None
        row = self.take(slice(1))
        labels = [None if each is None else each.listed()[0] for each in row[:3]]
        weight = 1.0 if row.weights is None else float(row.weights[0])
        return {
            "record": (*labels, weight, int(self.times[0])),
            "features": {
                name: column.state()
                for name, column in row.features.items()
                if column.absent is None or not column.absent[0]
            },
        }

    @classmethod
    def from_first_state(cls, state: State, feature_names: Sequence[str]) -> Self:
        record = (*state["record"], *[ABSENT] * len(feature_names))
        row = cls.of_records([record], feature_names)
        checked_weights(row.weights, 1)
        for name in row.features.keys() & state["features"].keys():
            row.features[name] = MixedColumn.from_state(state["features"][name])
        return row
