"""A batch of predicted probabilities, as one prediction for each sample."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any

from incremental_info._data.frames import columns_of, is_frame, names_of
from incremental_info._data.numbers import as_numbers

_BOOLEANS = {"false": "0", "true": "1"}


def _labels_named(names: list[Any], labels: set[Hashable]) -> list[Hashable]:
    """Polars and Arrow can name a column by text only, so "True" may stand for the label 1."""
    spelled = {str(label): label for label in labels - set(names)}
    if not any(isinstance(label, str) for label in labels):
        for name in names:
            if isinstance(name, str) and name not in spelled:
                with suppress(ValueError):
                    spelled[name] = float(_BOOLEANS.get(name.lower(), name))
    return [spelled.get(name, name) for name in names]


def predictions_of(predictions: Any, labels: list[Hashable]) -> list[Any]:
    """A frame, with a column for each label, gives a dict for each row."""
    if is_frame(predictions):
        keys = _labels_named(names_of(predictions), set(labels))
        columns = [as_numbers(column).tolist() for column in columns_of(predictions).values()]
        return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
    if isinstance(predictions, Mapping):
        raise TypeError("expected a prediction for each sample, not one dict")
    if len(getattr(predictions, "shape", ())) > 1:
        raise ValueError("a matrix does not name its labels: give a dataframe, or dicts")
    return predictions.to_pylist() if hasattr(predictions, "to_pylist") else list(predictions)
