"""A column that may hold numbers, text or both; or else vectors."""

import math
from collections.abc import Callable, Hashable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple, Self

import numpy as np

from incremental_info._core.base.counting import number_objects
from incremental_info._data.columns import Column, as_column, library_of, relabelled
from incremental_info._data.types import Array, Floats, State, Values
from incremental_info._data.vectors import Vectors

NO_NUMBER = frozenset({"nan", "na", "n/a", "#n/a", "null", "none"})
# Stands for a key that a row does not have, which is not the same as a missing value.
ABSENT = object()

_NUMERIC_TYPES = ("float", "double", "halffloat", "int", "uint")
_BOOLEANS = frozenset({bool, np.bool_})


def _number_in(label: Hashable) -> float:
    if type(label) is float or (type(label) in (int, Decimal) and abs(label) < 2**1000):  # type: ignore[arg-type]
        return float(label)  # type: ignore[arg-type]
    return math.nan


def _label_of(number: float) -> Hashable:
    if number != number:
        return None
    return int(number) if number.is_integer() and abs(number) <= 2**53 else number


class MixedColumn(NamedTuple):
    """Labels are made on request, as numbers seldom need them."""

    # For each row, with NaN where it holds no number.
    numbers: Floats
    # Row i has the label `spell([codes[i]])[0]`. Without codes, the numbers say all.
    codes: Array | None = None
    spell: Callable[[Array], list[Any]] | None = None
    # The rows that lack the column's key, and so say nothing; None if there is no such row.
    absent: Array | None = None
    # A column of vectors has neither numbers nor labels.
    vectors: Vectors | None = None

    @classmethod
    def of(cls, values: Values) -> "MixedColumn":
        if isinstance(values, MixedColumn):
            return values
        kind = str(values.type if library_of(values) == "pyarrow" else getattr(values, "dtype", ""))  # type: ignore[attr-defined]
        if kind.lower().startswith(_NUMERIC_TYPES) and not np.ma.isMaskedArray(values):
            array = np.asarray(values)
            if array.ndim == 1 and array.dtype.kind in "fiu":
                numbers = np.ascontiguousarray(array, np.float64)
                is_float = kind.lower().startswith(_NUMERIC_TYPES[:3])
                if is_float or not (np.abs(numbers) >= 2**53).any():
                    return cls(numbers)
        if kind == "object" and np.ndim(values) == 1:  # type: ignore[arg-type]
            values = list(values)
        if isinstance(values, list | tuple) and not isinstance(values, Column):
            return cls._of_objects(values)
        return cls._of_column(as_column(values))

    @classmethod
    def _of_objects(cls, values: Sequence[Any]) -> "MixedColumn":
        kinds = set(map(type, values))
        if object in kinds:
            absent = np.array([value is ABSENT for value in values])
            if absent.any():
                filled = [None if value is ABSENT else value for value in values]
                return cls._of_objects(filled)._replace(absent=absent)
        if kinds <= {float, np.float64, np.float32, type(None)}:
            return cls(np.array(values, np.float64))
        if kinds & _BOOLEANS and not kinds <= {*_BOOLEANS, str, type(None)}:
            return cls._of_booleans_and_others(values)
        return cls._of_column(as_column(values))

    @classmethod
    def _of_booleans_and_others(cls, values: Sequence[Any]) -> Self:
        """True stays apart from 1, or both would be of whichever kind came first."""
        is_boolean = np.array([type(x) in _BOOLEANS for x in values])
        parts = np.flatnonzero(is_boolean), np.flatnonzero(~is_boolean)
        columns = (as_column([values[place] for place in part.tolist()]) for part in parts)
        both = cls.chained([*map(cls._of_column, columns)])
        return both.take(np.argsort(np.concatenate(parts)))

    @classmethod
    def _of_column(cls, column: Column) -> Self:
        numbers = np.array([_number_in(label) for label in column.labels], np.float64)
        labels = [_label_of(x) if type(x) is float else x for x in column.labels]
        return cls._of_codes(numbers[column.codes], column.codes, labels)

    @classmethod
    def _of_codes(cls, numbers: Floats, codes: Array, labels: Sequence[Hashable]) -> Self:
        return cls(numbers, codes, lambda which: Column(which, labels).listed())

    @classmethod
    def of_labels(cls, column: Column) -> Self:
        """No value is taken for a number."""
        return cls._of_codes(np.full(len(column.codes), math.nan), *column)

    @classmethod
    def of_vectors(cls, vectors: Vectors, absent: Array | None = None) -> Self:
        return cls(np.full(len(vectors.offsets) - 1, math.nan), absent=absent, vectors=vectors)

    @classmethod
    def lacking(cls, length: int) -> Self:
        return cls(np.full(length, math.nan), absent=np.ones(length, bool))

    @classmethod
    def chained(cls, parts: Sequence["MixedColumn"]) -> Self:
        """The rows of one after those of another."""
        numbers, absent = np.concatenate([np.empty(0), *(part.numbers for part in parts)]), None
        if any(part.absent is not None for part in parts):
            masks = [np.zeros(x.length, bool) if x.absent is None else x.absent for x in parts]
            absent = np.concatenate(masks)
        if any(part.vectors for part in parts):
            vectors = Vectors.chained([x.vectors or Vectors.none(x.length) for x in parts])
            return cls.of_vectors(vectors, absent)
        if all(part.codes is None for part in parts):
            return cls(numbers, absent=absent)
        starts = np.cumsum([0, *(part.length for part in parts)])

        def spell(rows: Array) -> list[Any]:
            runs = np.split(rows, np.searchsorted(rows, starts[1:-1]))
            return [
                label
                for part, start, run in zip(parts, starts, runs, strict=False)
                for label in (part.take(run - start).labels().listed() if len(run) else ())
            ]

        return cls(numbers, np.arange(len(numbers)), spell, absent)

    @property
    def length(self) -> int:
        return len(self.numbers)

    def take(self, places: Array | slice) -> Self:
        return type(self)(
            self.numbers[places],
            None if self.codes is None else self.codes[places],
            self.spell,
            None if self.absent is None else self.absent[places],
            self.vectors and self.vectors.take(places),
        )

    def labels(self) -> Column:
        if self.codes is None or self.spell is None:
            numbers, codes = np.unique(self.numbers, return_inverse=True)
            return Column(codes, [_label_of(number) for number in numbers.tolist()])
        if self.codes.max(initial=0) < len(self.codes):  # Counting is then faster than sorting.
            is_used = np.bincount(self.codes) > 0
            used, codes = np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[self.codes]
        else:
            used, codes = np.unique(self.codes, return_inverse=True)
        return relabelled(codes, self.spell(used) if len(used) else [])

    def others(self) -> tuple[Array, Column]:
        """The rows that hold no number, and their labels: None for text that says as much."""
        places = np.flatnonzero(np.isnan(self.numbers))
        if not len(places):
            return places, Column(places, [])
        codes, labels = self.take(places).labels()
        labels = [None if type(x) is str and x.casefold() in NO_NUMBER else x for x in labels]
        return places, relabelled(codes, labels)

    def has_value(self) -> Array:
        if self.vectors:
            return self.vectors.lengths > 0
        found: Array = ~np.isnan(self.numbers)
        if self.codes is None or found.all():
            return found
        missing = self.take(others := np.flatnonzero(~found)).labels().missing()
        found[others] = True if missing is None else ~missing
        return found

    def _state(self) -> State:
        return {
            "numbers": self.numbers.astype("<f8").tobytes(),
            "labels": None if self.codes is None else self.labels().listed(),
            "absent": None if self.absent is None else self.absent.tobytes(),
            **({"vectors": self.vectors.to_state()} if self.vectors else {}),
        }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        numbers = np.frombuffer(state["numbers"], "<f8").astype(np.float64)
        labels, absent = state["labels"], state["absent"]
        if any(each is not None and len(each) != len(numbers) for each in (labels, absent)):
            raise ValueError("labels and numbers that do not match")
        column = (
            cls(numbers) if labels is None else cls._of_codes(numbers, *number_objects([*labels]))
        )
        if "vectors" in state:
            column = cls.of_vectors(Vectors.from_state(state["vectors"]))
        return column._replace(absent=None if absent is None else np.frombuffer(absent, bool))
