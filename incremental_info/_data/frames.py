"""Dataframes and matrices of any library, by column."""

from collections.abc import Callable, Collection, Container, Hashable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import zip_longest
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from incremental_info._core.base.labels import canonical
from incremental_info._data.columns import Column, library_of, places_by_label
from incremental_info._data.mixed_column import MixedColumn
from incremental_info._data.types import Array
from incremental_info._data.vectors import Vectors, is_list

MOST_FEATURES = 10_000
_ROWS_IN_CACHE = 512


def by_name(name: Hashable) -> tuple[int, Any]:
    """A sort key for names of any type: numbers in their order, then the rest as text."""
    if isinstance(name, str):
        return 1, str(name)
    # `int` comes first, as the test for `Real` is slow.
    return (0, name) if isinstance(name, (int, Real)) else (2, str(name))


def as_matrix(frame: Any) -> Any:
    if library_of(frame) == "scipy":
        raise TypeError("X is a sparse matrix: pass X.toarray(), in parts if it is large")
    # Objects, as NumPy would turn a list's 1 and "1" into one label.
    matrix = frame if isinstance(frame, np.ndarray) else np.array(frame, object)
    matrix = np.asarray(matrix) if isinstance(matrix, np.matrix) else matrix
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be a dataframe or a two-dimensional array, but has the shape {matrix.shape}"
        )
    return matrix


def is_frame(frame: Any) -> bool:
    return (
        library_of(frame) in ("pandas", "polars", "pyarrow")
        and len(getattr(frame, "shape", ())) == 2
    )


def names_of(frame: Any) -> list[Any]:
    """An array's columns are named 0, 1, ..."""
    if isinstance(frame, Mapping):
        return list(frame)
    if not is_frame(frame):
        return list(range(as_matrix(frame).shape[1]))
    names = list(frame.column_names if library_of(frame) == "pyarrow" else frame.columns)
    if len(set(names)) < len(names):
        raise ValueError("X has two columns of one name: rename one")
    return names


def _transposed(matrix: Array) -> Array:
    """A few rows at a time, as NumPy would fetch all of them from memory for each column."""
    if matrix.flags.f_contiguous:
        return matrix.T
    columns = np.empty_like(matrix.T, order="C")
    for start in range(0, len(matrix), _ROWS_IN_CACHE):
        rows = slice(start, start + _ROWS_IN_CACHE)
        columns[:, rows] = matrix[rows].T
    return columns


def columns_of(frame: Any) -> dict[Hashable, Any]:
    if isinstance(frame, Mapping) or is_frame(frame):
        return {name: frame[name] for name in names_of(frame)}
    return dict(enumerate(_transposed(as_matrix(frame))))


def categorical_kinds(columns: Mapping[Hashable, Any]) -> dict[Hashable, str]:
    """A column that its library calls categorical holds labels, even if they are numbers."""
    types = {name: getattr(x, "dtype", getattr(x, "type", "")) for name, x in columns.items()}
    marks = ("category", "dictionary")
    return {name: "labels" for name, kind in types.items() if str(kind).startswith(marks)}


def select_columns(frame: Any, names: list[Any]) -> Any:
    """Those of the named columns that it has, in its own order and type."""
    wanted = set(names)
    kept = [name for name in names_of(frame) if name in wanted]
    if isinstance(frame, Mapping):
        return {name: frame[name] for name in kept}
    if not is_frame(frame):
        if any(isinstance(name, str) for name in names):
            raise ValueError("the features were learned by name, so X must be a dataframe")
        return as_matrix(frame)[:, kept]
    return frame.loc[:, kept] if library_of(frame) == "pandas" else frame.select(kept)


def element_name(name: Hashable, place: Hashable) -> str:
    return f"{name}[{place}]"


def with_elements(row: Mapping[Any, Any]) -> dict[Hashable, Any]:
    """A list or a dict counts as its elements."""
    found: dict[Hashable, Any] = {}
    for name, value in row.items():
        if is_list(value) or type(value) is dict:
            elements = value.items() if type(value) is dict else enumerate(value)
            found |= {element_name(name, key): each for key, each in elements}
        else:
            found[name] = value
    return found


def _lists_in(values: Any) -> Any:
    """The column as a sequence of lists and gaps, or None if it holds single values."""
    kind = str(
        values.type if library_of(values) == "pyarrow" else getattr(values, "dtype", "object")
    )
    if kind.startswith(("List", "Array", "list", "large_list", "fixed_size_list")):
        return values.to_pylist() if library_of(values) == "pyarrow" else values.to_list()
    is_plain = isinstance(values, list | tuple) and not isinstance(values, Column | MixedColumn)
    if not (is_plain or (kind == "object" and hasattr(values, "dtype"))):
        return None
    return list(values) if {list, tuple, np.ndarray} & set(map(type, values)) else None


def elements_of(name: Hashable, values: Any) -> dict[Hashable, Any]:
    """A column of lists as a column for each place in them, and any other as it is."""
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return {element_name(name, n): x for n, x in columns_of(values).items()}
    if (lists := _lists_in(values)) is None:
        return {name: values}
    columns = zip_longest(*(each if is_list(each) else () for each in lists))
    return {element_name(name, place): list(each) for place, each in enumerate(columns)}


def check_feature_count(count: int) -> None:
    if count > MOST_FEATURES:
        raise ValueError(
            f"feature_ami takes up to {MOST_FEATURES:,} features, and these are {count:,}: "
            "name fewer, or take a sample of an embedding's dimensions"
        )


class Elements(NamedTuple):
    """Features whose values are the elements of vectors, so that an absent one costs nothing."""

    vectors: Vectors
    # By key.
    names: Sequence[Hashable]

    @classmethod
    def of(cls, column: Hashable, vectors: Vectors) -> Self:
        keys = vectors.keys.labels if vectors.keys else range(vectors.width)
        return cls(vectors, [element_name(column, key) for key in keys])

    def take(self, rows: Array | slice) -> Self:
        keys = self.vectors.keys and Column(self.vectors.keys.codes, range(len(self.names)))
        own = self.vectors._replace(keys=keys).take(rows)
        names = [self.names[key] for key in own.keys.labels] if own.keys else self.names
        return type(self)(own, names)

    def places(self) -> dict[Hashable, Array]:
        """Where each feature's values are among all of them."""
        present = np.flatnonzero(~np.isnan(self.vectors.values))
        names = Column(self.vectors.key_column().codes[present], self.names)
        return {name: present[own] for name, own in places_by_label(names).items()}

    def columns(self) -> Iterator[tuple[Hashable, MixedColumn]]:
        """Each feature's values, without the gaps."""
        for name, places in self.places().items():
            yield name, MixedColumn(self.vectors.values[places].astype(np.float64))

    def first_values(self, is_wanted: Callable[[Hashable], bool]) -> list[tuple[int, int, Any]]:
        """The row and the place of each wanted feature's first value, and its name."""
        if not (wanted := np.array([*map(is_wanted, self.names)], bool)).any():
            return []
        keys = self.vectors.key_column().codes
        places = np.flatnonzero(wanted[keys] & ~np.isnan(self.vectors.values))
        used, firsts = np.unique(keys[places], return_index=True)
        rows, names = self.vectors.rows[places[firsts]], Column(used, self.names).listed()
        return [*zip(rows.tolist(), places[firsts].tolist(), names, strict=True)]

    def row(self, row: int) -> Iterator[tuple[Hashable, Hashable]]:
        own = self.take(slice(row, row + 1))
        names = Column(own.vectors.key_column().codes, own.names).listed()
        return zip(names, map(canonical, own.vectors.values.tolist()), strict=True)


class Features(NamedTuple):
    # With a list counted as its elements.
    columns: dict[Hashable, Any]
    sparse: list[Elements]


def _sparse(values: Any) -> Vectors | None:
    """Of a SciPy matrix, or of a dict for each row."""
    rows = values if isinstance(values, list | tuple) or library_of(values) == "pandas" else ()
    is_of_dicts = getattr(rows, "ndim", 1) == 1 and isinstance(next(iter(rows), None), Mapping)
    if not (is_of_dicts or library_of(values) == "scipy"):
        return None
    if (vectors := Vectors.of(None, values)) is None:
        raise TypeError("rows that are dicts must hold numbers only: pass a dataframe instead")
    return vectors


def features_of(frame: Any) -> Features:
    if whole := _sparse(frame):
        return Features({}, [Elements(whole, whole.key_column().labels)])
    found = Features({}, [])
    for name, values in columns_of(frame).items():
        vectors = _sparse(values) or Vectors.of(name, values)
        if vectors and (vectors.keys or len(np.unique(vectors.lengths)) != 1):
            found.sparse.append(Elements.of(name, vectors))
        elif vectors:
            found.columns.update(
                elements_of(name, vectors.values.reshape(len(vectors.lengths), -1))
            )
        else:
            found.columns.update(elements_of(name, values))
    return found


def named_by(column: str, names: Collection[str], reserved: Container[str] = ()) -> str | None:
    """Which of the names stands for a column: its own, its list's, or one with a `*` in it.

    No such pattern stands for a column that is `reserved`.
    """
    whole = column.rpartition("[")[0] if column.endswith("]") else column
    if own := next((each for each in (column, whole) if each in names), None):
        return own
    patterns = () if column in reserved else (name for name in names if "*" in name)
    plain = column.strip().casefold()
    return next((x for x in patterns if fnmatchcase(plain, x.casefold().replace("[", "[[]"))), None)
