"""Parquet."""

from collections.abc import Iterator
from functools import partial
from operator import add
from typing import IO

import pyarrow as pa
import pyarrow.parquet

from incremental_info._reading.arrays import field_of
from incremental_info._reading.blocks import Block, InputError, Request, choose_columns, shown


def parquet_blocks(file: IO[bytes], request: Request) -> Iterator[Block]:
    try:
        reader = pa.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
        schema = reader.schema_arrow
        columns = {name: schema[p] for name, p in choose_columns(request, schema.names).items()}
        for name, column in list(columns.items()):
            nested = pa.types.is_nested(getattr(column.type, "storage_type", column.type))
            # pandas stores its index as a column with this prefix.
            if nested or name.startswith("__index_level_"):
                if name in request.names:
                    raise InputError(f"column {shown(name)} holds {column.type}, not single values")
                del columns[name]
        first_row = 1
        for rows in reader.iter_batches(1 << 17, columns=list({c.name for c in columns.values()})):
            fields = {name: field_of(rows[column.name]) for name, column in columns.items()}
            yield Block(
                rows.num_rows, fields, partial(add, first_row), size=rows.nbytes, unit="row"
            )
            first_row += rows.num_rows
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"the Parquet data cannot be read ({error}): write it again") from None
