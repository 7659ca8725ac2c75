"""A column with a vector in each row: an embedding, a ragged list, or sparse values by key."""

import re
from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from incremental_info._core.base.counting import gather_runs
from incremental_info._data.columns import Column, as_column, chained, library_of, relabelled
from incremental_info._data.types import Array, Integers, State

# NumPy 2 writes the numbers in a list as np.float32(0.5).
_NUMPY_NUMBER = re.compile(r"np\.\w+\(([^)]*)\)")
_ARROW_LISTS = ("list", "large_list", "fixed_size_list")


def offsets_of(lengths: Sequence[int] | Array) -> Integers:
    return np.append(0, np.cumsum(lengths, dtype=np.int64))


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)


def list_in_text(text: object) -> list[str] | None:
    """The items of [1, 2, 3] or [1 2 3]; none where there is no text; None for other text."""
    if not (isinstance(text, str) and (text := text.strip())):
        return []
    if text[0] + text[-1] != "[]" or "[" in (inner := text[1:-1]) or "]" in inner:
        return None
    return (_NUMPY_NUMBER.sub(r"\1", inner) if "(" in inner else inner).replace(",", " ").split()


def shortened_error(name: Hashable) -> str:
    return (
        f"the vectors in {name!r} were shortened with '...' when they were written as text: "
        "write them again as lists, as with tolist(), or to Parquet"
    )


class Vectors(NamedTuple):
    """Row i has `values[offsets[i]:offsets[i + 1]]`, so the cost follows the values present."""

    offsets: Integers
    values: Array
    # The key of each value, if they are sparse. Otherwise a value's place in its row is its key.
    keys: Column | None = None

    @classmethod
    def of_matrix(cls, matrix: Array) -> Self:
        kind = np.float32 if matrix.dtype in (np.float16, np.float32) else np.float64
        values = np.ascontiguousarray(matrix, kind).ravel()
        return cls(np.arange(len(matrix) + 1) * matrix.shape[1], values)

    @classmethod
    def of_rows(cls, rows: Sequence[Any]) -> Self | None:
        """From lists, or from mappings. None unless all that they hold are numbers."""
        mappings = [row if isinstance(row, Mapping) else {} for row in rows]
        lists = [row if is_list(row) else () for row in rows]
        keys = None
        if any(mappings):
            lists, keys = [[*row.values()] for row in mappings], as_column([*chain(*mappings)])
        parts = [row for row in lists if len(row)]
        are_arrays = all(type(row) is np.ndarray for row in parts)
        try:
            values = np.concatenate(parts) if are_arrays and parts else np.array([*chain(*parts)])
            if values.dtype == object and not any(isinstance(x, str | bool) for x in values):
                values = values.astype(np.float64)
        except (TypeError, ValueError):
            return None
        if values.ndim != 1 or not _holds_exact_numbers(values):
            return None
        values = values if values.dtype == np.float32 else values.astype(np.float64)
        return cls(offsets_of([*map(len, lists)]), values, keys)

    @classmethod
    def of_arrow(cls, lists: Any) -> Self | None:
        import pyarrow as pa
        import pyarrow.compute as compute

        lists = lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
        values = lists.flatten()
        if not (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
            return None
        kind = pa.float32() if values.type in (pa.float16(), pa.float32()) else pa.float64()
        values = values.cast(kind, safe=False)
        # A scalar for the gaps would have Arrow import pandas.
        values = np.array(values.to_pylist(), float) if values.null_count else _from_arrow(values)
        lengths = compute.list_value_length(lists).to_pylist()
        return cls(offsets_of([each or 0 for each in lengths]), values)

    @classmethod
    def of_texts(cls, name: Hashable, texts: Sequence[Any]) -> Self | None:
        """From lists as a CSV has them. A row without text has no vector."""
        rows = [each for text in texts if (each := list_in_text(text)) is not None]
        if len(rows) < len(texts):
            return None
        if any("..." in row for row in rows):
            raise ValueError(shortened_error(name))
        try:
            values = np.array([*chain(*rows)], np.float64)
        except ValueError:
            return None
        return cls(offsets_of([*map(len, rows)]), values) if len(values) else None

    @classmethod
    def of(cls, name: Hashable, column: Any) -> Self | None:
        """None if the column holds anything but vectors of numbers."""
        library, kind = library_of(column), str(getattr(column, "dtype", "object"))
        if library == "scipy":
            matrix = column.tocsr(copy=True)
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
            values, keys = matrix.data.astype(np.float64), as_column(matrix.indices)
            return cls(matrix.indptr.astype(np.int64), values, keys)
        if isinstance(column, np.ndarray) and column.ndim == 2:
            matrix = np.asarray(column)
            return cls.of_matrix(matrix) if _holds_exact_numbers(matrix) else None
        if library == "polars" and kind.startswith(("List", "Array")):
            return cls.of_arrow(column.to_arrow())
        if library == "pyarrow":
            if (kind := str(column.type)).startswith(_ARROW_LISTS):
                return cls.of_arrow(column)
            column = column.to_pylist() if "string" in kind else ()
        elif not kind.lower().startswith(("object", "str", "<u", "list")) or hasattr(
            column, "codes"
        ):
            return None
        first = next((x for x in column if isinstance(x, str | Mapping) or is_list(x)), None)
        if isinstance(first, str):
            return cls.of_texts(name, list(column)) if first.lstrip().startswith("[") else None
        if first is None:
            return None
        return cls.of_rows([vector_in(name, x) if isinstance(x, str) else x for x in column])

    @classmethod
    def none(cls, length: int) -> Self:
        return cls(np.zeros(length + 1, np.int64), np.empty(0, np.float32))

    @classmethod
    def chained(cls, parts: Sequence["Vectors"]) -> Self:
        offsets = offsets_of(np.concatenate([part.lengths for part in parts]))
        is_sparse = any(part.keys for part in parts)
        keys = chained([part.key_column() for part in parts]) if is_sparse else None
        return cls(offsets, np.concatenate([part.values for part in parts]), keys)

    @property
    def lengths(self) -> Integers:
        return np.diff(self.offsets)

    @property
    def width(self) -> int:
        """The number of keys."""
        return len(self.keys.labels) if self.keys else int(self.lengths.max(initial=0))

    @property
    def rows(self) -> Integers:
        """The row of each value."""
        return np.arange(len(self.offsets) - 1).repeat(self.lengths)

    def key_column(self) -> Column:
        if self.keys:
            return self.keys
        places = np.arange(len(self.values)) - self.offsets[:-1].repeat(self.lengths)
        return Column(places, range(self.width))

    def take(self, places: Array | slice) -> Self:
        """A view for a run of rows, and otherwise a copy."""
        starts, ends = self.offsets[:-1][places], self.offsets[1:][places]
        offsets = offsets_of(ends - starts)

        def kept(array: Array) -> Array:
            if isinstance(places, slice) and places.step is None:
                return array[starts[0] : ends[-1]] if len(starts) else array[:0]
            data, size = np.ascontiguousarray(array).view(np.uint8), array.itemsize
            return gather_runs(data, starts * size, (ends - starts) * size).view(array.dtype)

        keys = self.keys and Column(kept(self.keys.codes), self.keys.labels).take(slice(None))
        return type(self)(offsets, kept(self.values), keys)

    def element(self, key: int) -> Array:
        """The value that each row has under the key of this code, or NaN."""
        found, is_own = np.full(len(self.offsets) - 1, np.nan), self.key_column().codes == key
        found[self.rows[is_own]] = self.values[is_own]
        return found

    def matrix(self, width: int) -> tuple[Integers, Array]:
        """The rows that have exactly so many values, and those values."""
        is_whole = (self.lengths == width) & (self.keys is None)
        own = self if is_whole.all() else self.take(np.flatnonzero(is_whole))
        return np.flatnonzero(is_whole), own.values.reshape(-1, max(1, width))

    def to_state(self) -> State:
        keys = self.keys and self.keys.listed()
        kind = self.values.dtype.newbyteorder("<")
        values = kind.str, self.values.astype(kind).tobytes()
        return {"offsets": self.offsets.astype("<i8").tobytes(), "values": values, "keys": keys}

    @classmethod
    def from_state(cls, state: State) -> Self:
        offsets = np.frombuffer(state["offsets"], "<i8").astype(np.int64)
        values = np.frombuffer(state["values"][1], state["values"][0])
        keys = state["keys"] and relabelled(np.arange(len(values)), list(state["keys"]))
        if offsets[0] or offsets[-1] != len(values) or (np.diff(offsets) < 0).any():
            raise ValueError("vectors and offsets that do not match")
        return cls(offsets, values.astype(values.dtype.newbyteorder("=")), keys or None)


def vector_in(name: Hashable, text: str) -> Array | str:
    """The text itself, unless it spells a vector."""
    found = Vectors.of_texts(name, [text])
    return text if found is None else found.values


def _holds_exact_numbers(values: Array) -> bool:
    """Larger whole numbers are codes, which a float could not tell apart."""
    if values.dtype.kind in "iu":
        return not values.size or bool(np.abs(values).max() < 2**53)
    return values.dtype.kind == "f"


def _from_arrow(values: Any) -> Array:
    return np.from_dlpack(values) if len(values) else np.empty(0)
