"""Dataframes and matrices of any library, by column."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from incremental_info._data.columns import library_of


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


def columns_of(frame: Any) -> dict[Hashable, Any]:
    if isinstance(frame, Mapping) or is_frame(frame):
        return {name: frame[name] for name in names_of(frame)}
    return dict(enumerate(np.require(as_matrix(frame).T, requirements="C")))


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
