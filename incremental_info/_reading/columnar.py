"""Parquet and Arrow IPC."""

from collections.abc import Container, Iterable, Iterator
from functools import partial
from operator import add
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet

from incremental_info._data.vectors import Vectors
from incremental_info._reading.arrays import element_fields, field_of, no_values
from incremental_info._reading.blocks import Block, InputError, Request, choose_columns, shown

# The names that lead to a nested field.
Path = tuple[str, ...]
# A row of a model's inputs may hold thousands of values.
_BATCH, _BATCH_OF_INPUTS = 1 << 17, 1 << 13


def _paths(fields: Iterable[Any], above: Path = ()) -> dict[str, tuple[Path, Any]]:
    """Each column and nested field by its name, which a column has first claim to."""
    own = {".".join((*above, each.name)): ((*above, each.name), each.type) for each in fields}
    structs = [(path, kind) for path, kind in own.values() if pa.types.is_struct(kind)]
    return own | {x: y for path, kind in structs for x, y in _paths(kind, path).items()} | own


def _column(rows: Any, path: Path, instants: Container[str]) -> Any:
    column = rows[path[0]]
    for name in path[1:]:
        column = column.flatten()[column.type.get_field_index(name)]
    if ".".join(path) in instants and pa.types.is_timestamp(column.type) and not column.type.tz:
        return column.cast(pa.timestamp(column.type.unit, "UTC"))
    return column


def _instants(reader: Any) -> set[str]:
    """Spark's default type of time has no zone, and is in UTC."""
    if b"org.apache.spark.version" not in (reader.metadata.metadata or {}):
        return set()
    return {each.path for each in reader.schema if each.physical_type == "INT96"}


def _holds_numbers(kind: Any) -> bool:
    inner = getattr(getattr(kind, "storage_type", kind), "value_type", pa.null())
    return bool(pa.types.is_floating(inner) or pa.types.is_integer(inner))


def _chosen(schema: Any, request: Request) -> tuple[dict[str, Path], set[str]]:
    """The columns to read, and those that are left out as they hold lists."""
    found, paths, lists = _paths(schema), {}, set()
    names = [*schema.names, *(name for name, (path, _) in found.items() if path[1:])]
    for name, place in choose_columns(request, names).items():
        path, kind = found[names[place]]
        is_nested = pa.types.is_nested(getattr(kind, "storage_type", kind))
        # pandas stores its index as a column with this prefix.
        is_list = is_nested and not pa.types.is_struct(kind)
        is_of_numbers = is_list and _holds_numbers(kind) and request.takes_vectors(name)
        if (
            is_of_numbers
            or (is_list and request.is_input(name))
            or not (is_nested or name.startswith("__index_level_"))
        ):
            paths[name] = path
        elif name in request.names:
            raise InputError(f"column {shown(name)} holds {kind}, not single values")
        elif is_list:
            lists.add(name)
    return paths, lists


def _blocks(
    batches: Iterable[Any], paths: dict[str, Path], lists: set[str], instants: Container[str] = ()
) -> Iterator[Block]:
    first_row = 1
    for rows in batches:
        row_of = partial(add, first_row)
        block = Block(rows.num_rows, {}, row_of, size=rows.nbytes, unit="row", lists=lists)
        for name, column in ((x, _column(rows, path, instants)) for x, path in paths.items()):
            column = getattr(column, "storage", column) if _holds_numbers(column.type) else column
            if not pa.types.is_nested(column.type):
                block.fields[name] = field_of(column)
            elif vectors := Vectors.of_arrow(column):
                block.fields[name], block.vectors[name] = no_values(block.length), vectors
            else:
                block.fields |= element_fields(name, column)
        yield block
        first_row += rows.num_rows


def _parquet_blocks(file: IO[bytes], request: Request) -> Iterator[Block]:
    reader = pa.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
    paths, lists = _chosen(reader.schema_arrow, request)
    batches = reader.iter_batches(
        _BATCH_OF_INPUTS if request.inputs or request.vectors else _BATCH,
        columns=list({".".join(x) for x in paths.values()}),
    )
    return _blocks(batches, paths, lists, _instants(reader))


def _ipc_blocks(file: IO[bytes], request: Request, *, is_stream: bool) -> Iterator[Block]:
    reader = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(file)

    def batches() -> Iterator[Any]:
        for rows in (
            reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
        ):
            rows.validate(full=True)  # Arrow would trust the offsets in a damaged file.
            yield from (rows.slice(at, _BATCH) for at in range(0, rows.num_rows, _BATCH))

    return _blocks(batches(), *_chosen(reader.schema, request))


def columnar_blocks(file: IO[bytes], request: Request) -> Iterator[Block]:
    file.seek(0)
    start = file.read(4)
    file.seek(0)
    try:
        if start == b"PAR1":
            yield from _parquet_blocks(file, request)
        else:
            yield from _ipc_blocks(file, request, is_stream=start != b"ARRO")
    except (pa.ArrowException, OSError) as error:
        kind = "Parquet" if start == b"PAR1" else "Arrow"
        raise InputError(f"the {kind} data cannot be read ({error}): write it again") from None
