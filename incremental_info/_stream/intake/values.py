"""Checks the features that a caller gives, so that a call is refused before it changes anything."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from incremental_info._data.embeddings import EmbeddingCheck
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.rows import Rows, mixed_columns
from incremental_info._data.vectors import Vectors, is_list, vector_in
from incremental_info._stream.settings import Settings


class ValueCheck:
    """Refuses an embedding that cannot be right, and copies values that their owner may change."""

    def __init__(self, settings: Settings) -> None:
        self._names, self._version = settings.feature_names, settings.model_version
        self.forget()

    def forget(self) -> None:
        self._embeddings = EmbeddingCheck(has_versions=self._version is not None)

    def check(self, rows: Rows) -> None:
        for name, column in rows.features.items():
            if column.vectors:
                versions = rows.features[self._version].labels() if self._version else None
                self._embeddings.check(name, column.vectors, versions)

    def frozen(self, name: str, value: Any) -> Any:
        """A copy of one row's value, which its owner may change."""
        is_input = self._names.is_input(name)
        if isinstance(value, Mapping) and is_input and name not in self._names.watched:
            if Vectors.of_rows([value]) is None:
                raise TypeError(f"the dict in {name!r} must hold numbers only")
            return dict(value)
        if isinstance(value, str) and name not in self._names.labels:
            value = vector_in(name, value)
        if is_list(value) and name not in self._names.labels:
            vector = np.array(value)
            if vector.dtype.kind == "f" and vector.ndim == 1:
                if not self._embeddings.is_surely_fine(name, vector):
                    self._embeddings.check(name, Vectors.of_matrix(vector[None]))
                return vector
        if is_list(value):
            value = tuple(value.tolist() if isinstance(value, np.ndarray) else value)
        hash(value)
        return value

    def columns(self, given: dict[str, tuple[Any, ...]]) -> dict[str, MixedColumn]:
        """Of single rows, which have been taken and so can no longer be refused."""
        found: dict[str, MixedColumn] = {}
        for name, values in given.items():
            try:
                found |= mixed_columns({name: values}, self._names)
            except (TypeError, ValueError):
                texts = (str(x) if isinstance(x, np.ndarray | dict) else x for x in values)
                found[name] = MixedColumn.of(list(texts))
        return found
