"""Columns of labels from any library, as integer codes and the labels that they stand for."""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from incremental_info._core.base.counting import (
    extremes,
    number_objects,
    number_pairs,
    number_words,
)
from incremental_info._core.base.text_views import number_texts, number_views
from incremental_info._data.types import Array, Values

# In rows for each chunk.
_WORTH_OWN_NUMBERING = 50_000
# Up to this length, a compiled loop ends before one of NumPy's reductions has started.
_SHORT = 2048
# A grid of all possible pairs may exceed the samples by this many cells.
_SPARE_CELLS = 2048


class Column(NamedTuple):
    """Sample i has the label `labels[codes[i]]`. Labels are distinct; some may go unused."""

    codes: Array
    labels: Sequence[Any]

    def take(self, places: Array | slice) -> "Column":
        codes = self.codes[places]
        if len(self.labels) <= 2 * len(codes) + 64:
            return Column(codes, self.labels)
        used, codes = np.unique(codes, return_inverse=True)
        return Column(codes, [self.labels[code] for code in used.tolist()])

    def missing(self) -> Array | None:
        """Which samples have the label None; or None, if it is not among the labels."""
        if isinstance(self.labels, range) or None not in self.labels:
            return None
        return np.asarray(self.codes == self.labels.index(None))

    def matches(self, test: Callable[[Any], object]) -> Array:
        """Which samples have a label that passes the test. It is asked once for each label."""
        return np.array([test(label) for label in self.labels], bool)[self.codes]

    def counts(self) -> dict[Hashable, int]:
        """How often each label that is in use occurs."""
        totals = np.bincount(self.codes)
        used = np.flatnonzero(totals)
        return dict(zip(Column(used, self.labels).listed(), totals[used].tolist(), strict=True))

    def totals(self, weights: Array) -> dict[Hashable, float]:
        """The weight of each label that has any."""
        totals = np.bincount(self.codes, weights)
        used = np.flatnonzero(totals)
        return dict(zip(Column(used, self.labels).listed(), totals[used].tolist(), strict=True))

    def listed(self) -> list[Hashable]:
        return list(map(self.labels.__getitem__, self.codes.tolist()))


# Integer arrays stay as they are, since they can often be counted without being encoded.
Source: TypeAlias = Column | Array


def library_of(values: object) -> str:
    """The package that defines the object's class or, for a subclass, its dataframe base."""
    packages = [kind.__module__.partition(".")[0] for kind in type(values).__mro__]
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow")), packages[0])


def relabelled(codes: Array, labels: list[Any]) -> Column:
    """A column from labels that may repeat. The code -1 means the last of them."""
    numbers, distinct = number_objects(labels)
    if len(distinct) == len(labels) and not (len(codes) and codes.min() < 0):
        return Column(codes, distinct)
    return Column(numbers[codes], distinct)


def _number_chunk(chunk: Any, codes: Array) -> Array | None:
    _, places, *buffers = chunk.buffers()
    if (kind := str(chunk.type)) == "string_view":
        words = np.frombuffer(places, np.uint64, 2 * len(chunk), 16 * chunk.offset).reshape(-1, 2)
        return number_views(words, np.array([x.address for x in buffers], np.uint64), codes)
    offsets = np.frombuffer(places, np.int32 if kind == "string" else np.int64)[chunk.offset :]
    return number_texts(offsets, np.frombuffer(buffers[0] or b" ", np.uint8), codes)


def _from_texts(chunks: Sequence[Any]) -> Column | None:
    """For text with few labels. Arrow's own encoding takes several times as long."""
    codes, labels = np.empty(sum(map(len, chunks)), np.uint16), dict[str, int]()
    done = 0
    for chunk in filter(len, chunks):
        own, done = codes[done : done + len(chunk)], done + len(chunk)
        firsts = _number_chunk(chunk, own)
        if firsts is None or len(labels) + len(firsts) >= 2**16:
            return None
        numbers = [labels.setdefault(chunk[x].as_py(), len(labels)) for x in firsts.tolist()]
        if numbers != list(range(len(numbers))):
            own[:] = np.array(numbers, np.uint16)[own]
    return Column(codes, list(labels))


def _from_arrow(array: Any) -> Source:
    import pyarrow as pa

    if pa.types.is_integer(array.type) and not array.null_count:
        return np.asarray(array)
    chunks = getattr(array, "chunks", [array])
    is_text = array.type in (pa.string(), pa.large_string(), pa.string_view())
    is_long_text = is_text and len(array) >= _WORTH_OWN_NUMBERING * len(chunks)
    is_plain = is_long_text and not array.null_count and sys.byteorder == "little"
    if is_plain and (column := _from_texts(chunks)) is not None:
        return column
    if not pa.types.is_dictionary(array.type):
        try:
            array = array.dictionary_encode()
        except pa.ArrowNotImplementedError:
            return Column(*number_objects(array.to_pylist()))
    # Chunks are joined here, as Arrow cannot unify dictionaries that hold a null.
    labels: list[Any] = []
    parts, previous, start = [], None, 0
    for chunk in getattr(array, "chunks", [array]):
        if previous is None or not chunk.dictionary.equals(previous):
            previous, start = chunk.dictionary, len(labels)
            labels += previous.to_pylist()
        codes = chunk.indices
        if chunk.null_count:
            codes = codes.cast(pa.int64()).fill_null(-1 - start)
        parts.append(np.asarray(codes).astype(np.int64) + start if start else np.asarray(codes))
    if array.null_count:
        labels.append(None)
    if len(parts) == 1:
        return relabelled(parts[0], labels)
    return relabelled(np.concatenate(parts) if parts else np.empty(0, np.int64), labels)


def _from_pandas(values: Any) -> Source:
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biufO":
        return _from_numpy(values.to_numpy())
    if getattr(dtype, "storage", None) == "python":
        return Column(*number_objects(values.tolist()))
    if dtype.name == "category":
        categorical = getattr(values, "array", values)
        codes, labels = categorical.codes, categorical.categories
    else:
        codes, labels = values.factorize()
    return relabelled(codes, [*labels.tolist(), None])


def _from_polars(values: Any) -> Source:
    if values.dtype.is_object() or str(values.dtype).endswith("Int128"):
        return Column(*number_objects(values.to_list()))
    import pyarrow as pa

    return _from_arrow(pa.chunked_array(values))


def _from_numpy(values: Array) -> Source:
    kind = values.dtype.kind
    if type(values) is not np.ndarray and np.ma.is_masked(values):
        return Column(*number_objects(values.tolist()))
    values = np.asarray(values, None if values.dtype.isnative else values.dtype.newbyteorder("="))
    if kind in "iu":
        return values
    if kind == "b":
        return Column(values.astype(np.uint8), (False, True))
    if kind in "fmM" and values.itemsize <= 8:
        wide = values.astype(np.float64, copy=False) if kind == "f" else values
        codes, words = number_words(wide.view(np.uint64))
        distinct = words.view(wide.dtype)
        return relabelled(codes, distinct.tolist() if kind == "f" else list(distinct))
    return Column(*number_objects(values.tolist()))


def as_source(values: Values) -> Source:
    if isinstance(values, Column):
        return values
    if type(values) is list:
        return Column(*number_objects(values))
    if type(values) is np.ndarray and values.ndim == 1:
        return _from_numpy(values)
    if isinstance(values, str | bytes | Mapping | Set):
        raise TypeError(f"expected a sequence of labels, not a {type(values).__name__}")
    shape = getattr(values, "shape", (0,))
    if len(shape) != 1:
        raise ValueError(f"labels must be one-dimensional, but these have the shape {shape}")
    if isinstance(values, np.ndarray):
        return _from_numpy(values)
    convert = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}.get(
        library_of(values)
    )
    if convert:
        return convert(values)
    if hasattr(values, "__array__"):
        return _from_numpy(np.asarray(values))
    return Column(*number_objects(list(values)))


def encoded(source: Source) -> Column:
    if isinstance(source, Column):
        return source
    if not len(source):
        return Column(source, ())
    wide: Array = source.astype(np.uint64 if source.dtype.kind == "u" else np.int64, copy=False)
    is_short = len(wide) <= _SHORT and wide.dtype.kind == "i"
    low, high = extremes(wide) if is_short else (int(wide.min()), int(wide.max()))
    if high - low <= len(source) // 4 + 64:
        offsets = (wide - low if low else wide).view(np.int64)
        return Column(offsets, range(low, high + 1))
    codes, words = number_words(wide.view(np.uint64))
    return Column(codes, words.view(wide.dtype).tolist())


def as_column(values: Values) -> Column:
    return encoded(as_source(values))


def length_of(source: Source) -> int:
    return len(source.codes if isinstance(source, Column) else source)


def part_of(source: Source, places: Array | slice) -> Source:
    return source.take(places) if isinstance(source, Column) else source[places]


def chained(columns: Sequence[Column]) -> Column:
    """The samples of one after those of another."""
    if not columns:
        return Column(np.empty(0, np.int64), [])
    codes = np.concatenate([x.codes for x in columns], dtype=np.int64, casting="unsafe")
    if all(each.labels is columns[0].labels for each in columns):
        return Column(codes, columns[0].labels)
    numbers, labels = number_objects([label for each in columns for label in each.labels])
    # The first column, often much the longest, keeps its codes unless two of its labels merge.
    if (count := len(columns[0].labels)) and numbers[count - 1] != count - 1:
        codes[: len(columns[0].codes)] = numbers[columns[0].codes]
    later = codes[len(columns[0].codes) :]
    starts = np.array([*accumulate(len(each.labels) for each in columns[:-1])], np.int64)
    later[:] = numbers[later + starts.repeat([len(each.codes) for each in columns[1:]])]
    return Column(codes, labels)


def joined(columns: Sequence[Column]) -> Column:
    """One column whose labels are tuples of the columns' labels."""
    codes = columns[0].codes.astype(np.int64, copy=False)
    labels: list[tuple[Hashable, ...]] = [(label,) for label in columns[0].labels]
    for column in columns[1:]:
        width, own = len(column.labels), column.codes.astype(np.int64, copy=False)
        if len(labels) * width <= len(own) + _SPARE_CELLS:
            codes, distinct = number_pairs(codes, own, len(labels), width)
        else:
            codes, distinct = number_words((codes * width + own).view(np.uint64))
        labels = [(*labels[key // width], column.labels[key % width]) for key in distinct.tolist()]
    return Column(codes, labels)


def parts_of_labels(column: Column, width: int) -> list[Column]:
    """The columns that `joined` made this one of."""
    return [relabelled(column.codes, [label[at] for label in column.labels]) for at in range(width)]


def constant(label: Hashable, length: int) -> Column:
    return Column(np.zeros(length, np.int64), [label])


def places_by_label(column: Column) -> dict[Hashable, Array]:
    """For each label that is in use, in order of first appearance."""
    if len(column.labels) == 1 and len(column.codes):
        return {column.labels[0]: np.arange(len(column.codes))}
    order = np.argsort(column.codes, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(column.codes[order])) + 1) if len(order) else []
    return {column.labels[column.codes[run[0]]]: run for run in sorted(runs, key=lambda x: x[0])}
