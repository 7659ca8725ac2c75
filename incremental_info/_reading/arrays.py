"""Arrow arrays as fields."""

from typing import Any

import numpy as np
import pyarrow as pa

from incremental_info._reading.blocks import Field
from incremental_info._types import Array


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
    if pa.types.is_null(array.type):
        array = array.cast(pa.string())
    if pa.types.is_dictionary(array.type) and array.null_count:
        array = array.dictionary_decode()
    if not pa.types.is_dictionary(array.type):
        array = array.dictionary_encode(null_encoding="encode")
    return Field(as_numpy(array.indices), array.dictionary)


def field_of_text(texts: list[str | None]) -> Field:
    return field_of(pa.array(texts, pa.string()))
