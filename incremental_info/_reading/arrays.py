"""Arrow arrays as fields, text and floats."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from incremental_info._data.frames import check_feature_count, element_name
from incremental_info._data.types import Array, Floats
from incremental_info._reading.blocks import Field, InputError, shown


def as_numpy(array: Any) -> Array:
    """A numeric array without nulls. Arrow's `to_numpy` would import pandas to do the same."""
    return np.from_dlpack(array) if len(array) else np.empty(0, np.int64)


def as_arrow(places: Array) -> Any:
    """Nor does this import pandas, as `pa.array` would."""
    buffer = pa.py_buffer(np.ascontiguousarray(places, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(places), [None, buffer])


def field_of(column: Any) -> Field:
    array = column
    if isinstance(column, pa.ChunkedArray):
        array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if array.type == pa.uuid():
        array = pa.array([value and str(value) for value in array.to_pylist()], pa.string())
    elif isinstance(array, pa.ExtensionArray):
        array = array.storage
    if pa.types.is_null(array.type):
        array = array.cast(pa.string())
    # Arrow cannot number the values of these narrow types.
    if pa.types.is_decimal(array.type) and array.type.bit_width < 128:
        array = array.cast(pa.decimal128(array.type.precision, array.type.scale))
    elif array.type == pa.float16():
        codes, values = field_of(array.cast(pa.float32()))
        halves = [x if x is None else float(str(np.float16(x))) for x in values.to_pylist()]
        return Field(codes, pa.array(halves, pa.float64()))
    if pa.types.is_dictionary(array.type) and array.null_count:
        array = array.dictionary_decode()
    if not pa.types.is_dictionary(array.type):
        array = array.dictionary_encode(null_encoding="encode")
    return Field(as_numpy(array.indices), array.dictionary)


def field_of_text(texts: list[str | None]) -> Field:
    return field_of(pa.array(texts, pa.string()))


def texts_of(values: Any) -> list[str | None]:
    """Trimmed text, with None for what is empty or null."""
    if values.type == pa.string():
        texts = values.to_pylist()
    else:
        try:
            texts = values.cast(pa.string()).to_pylist()
        except pa.ArrowException:
            texts = [None if value is None else str(value) for value in values.to_pylist()]
        if pa.types.is_floating(values.type):
            texts = [None if text == "nan" else text for text in texts]
        elif pa.types.is_temporal(values.type):
            # As a CSV has them: Arrow pads a time's fraction of a second with zeros.
            texts = [text and re.sub(r"\.0+(?!\d)", "", text) for text in texts]
    return [(text and text.strip()) or None for text in texts]


def as_floats(values: Any) -> Floats | None:
    """The values, with NaN for nulls, if Arrow can read every one as a number."""
    if pa.types.is_temporal(values.type) or pa.types.is_boolean(values.type):
        return None
    try:
        numbers = values.cast(pa.float64(), safe=False)
    except pa.ArrowException:
        return None
    return np.asarray(numbers.to_pylist() if numbers.null_count else as_numpy(numbers), float)


def each_as_floats(columns: list[Any]) -> list[Floats | None]:
    """For columns of one length. In one call, as each would have to wait for the GIL again."""
    together = as_floats(pa.concat_arrays(columns)) if columns else None
    return [*map(as_floats, columns)] if together is None else [*together.reshape(len(columns), -1)]


def element_fields(name: str, lists: Any) -> dict[str, Field]:
    """A field for each place in the lists."""
    import pyarrow.compute as compute

    lists = lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
    lengths = as_numpy(compute.list_value_length(lists).fill_null(0)).astype(np.int64)
    check_feature_count(longest := int(lengths.max(initial=0)))
    values, starts, rows = lists.flatten(), lengths.cumsum() - lengths, np.arange(len(lengths))
    if pa.types.is_nested(values.type):
        raise InputError(f"column {shown(name)} holds lists of {values.type}, not of single values")
    values = pa.concat_arrays([values, pa.nulls(1, values.type)])
    places = (np.where(lengths > at, starts + at, len(values) - 1) for at in range(longest))
    return {
        element_name(name, at): Field(rows, values.take(as_arrow(x))) for at, x in enumerate(places)
    }


def no_values(length: int) -> Field:
    return Field(np.zeros(length, np.int32), pa.nulls(1, pa.string()))
