"""JSON Lines: one object to a line."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from incremental_info._reading.arrays import field_of, field_of_text
from incremental_info._reading.blocks import (
    NOT_UTF8,
    Block,
    Fault,
    InputError,
    Request,
    choose_columns,
    find_column,
    plain_name,
    shown,
)
from incremental_info._reading.lines import end_of_last_line

# Arrow recurses on nesting without a limit, so it gets no line long enough to overflow the stack.
_LONGEST_FOR_ARROW = 2048

# Numbers keep their spelling, so that 1 and 1.0 stay the labels that they are in a CSV.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda name: None if name == "NaN" else name
)


def _text(value: object) -> str | None:
    if value is None or (type(value) is str and value.isascii()):
        return value
    if isinstance(value, bool):
        return json.dumps(value)
    return str(value).encode(errors="backslashreplace").decode()


class JsonLines:
    """A record that lacks a key has no value there."""

    def __init__(self, request: Request) -> None:
        self._request = request

    def complete(self, data: bytes) -> int:
        """How many of the bytes make up whole records."""
        return end_of_last_line(data)

    def parse(self, data: bytes, first_line: int) -> Block:
        try:
            block = self._parse_uniform(data, first_line)
        except (pa.ArrowException, InputError, UnicodeDecodeError):
            block = None
        return block or self._parse_one_by_one(data, first_line)

    def _parse_uniform(self, data: bytes, first_line: int) -> Block | None:
        """Arrow's fast reader serves where each column has one type that keeps its spelling."""
        raw = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(raw == ord("\n"))
        starts = np.concatenate([[0], ends[:-1] + 1])
        if not len(ends) or (raw[starts] != ord("{")).any():
            return None
        if (ends - starts).max() > _LONGEST_FOR_ARROW:
            return None
        options = pa.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        table = pa.json.read_json(pa.BufferReader(data), options)
        # Text that looks like a time was turned into one, so it is read again as text.
        times = [(f.name, pa.string()) for f in table.schema if pa.types.is_timestamp(f.type)]
        if times:
            as_text = pa.json.ParseOptions(explicit_schema=pa.schema(times))
            table = pa.json.read_json(pa.BufferReader(data), options, as_text)
        table.validate(full=True)
        keys = table.column_names
        if table.num_rows != len(ends) or len(set(map(plain_name, keys))) < len(keys):
            return None
        columns = {name: table.column(place) for name, place in self._places(keys).items()}
        for name, column in columns.items():
            faithful = column.type in (pa.string(), pa.int64(), pa.bool_(), pa.null())
            if not (faithful or (column.type == pa.float64() and name in self._request.numeric)):
                return None
        absent = {name: pa.nulls(len(ends)) for name in self._request.names}
        fields = {name: field_of(column) for name, column in (absent | columns).items()}
        return Block(len(ends), fields, lambda row: first_line + row, keys=keys)

    def _places(self, keys: list[str]) -> dict[str, int]:
        present = [name for name in self._request.names if find_column(name, keys) is not None]
        return choose_columns(self._request._replace(names=present), keys)

    def _row(self, record: dict[str, Any], layout: dict[str, str]) -> dict[str, str | None]:
        """Lists and objects are left out, unless their column was asked for by name."""
        row = {}
        for name, key in layout.items():
            if not isinstance(value := record[key], list | dict):
                row[name] = _text(value)
            elif name in self._request.names:
                raise InputError(
                    f"column {shown(name)} holds a list or an object: give it a single value"
                )
        return row

    def _parse_one_by_one(self, data: bytes, first_line: int) -> Block:
        """Slow, but takes records whatever their types and faults."""
        layouts: dict[tuple[str, ...], dict[str, str]] = {}
        rows: list[dict[str, Any]] = []
        lines, faults = [], []
        for line, raw in enumerate(data.splitlines(), first_line):
            try:
                if not (text := raw.decode().strip("\ufeff \t\r\n")):
                    continue
                record = _DECODER.decode(text)
                if not isinstance(record, dict):
                    raise InputError(f"{shown(text)} is not a JSON object: write one to a line")
                if (keys := tuple(record)) not in layouts:
                    layouts[keys] = {name: keys[p] for name, p in self._places(list(keys)).items()}
                rows.append(self._row(record, layouts[keys]))
                lines.append(line)
            except UnicodeDecodeError:
                faults.append(Fault(line, NOT_UTF8))
            except InputError as error:
                faults.append(Fault(line, str(error)))
            except (ValueError, RecursionError):
                faults.append(Fault(line, f"{shown(text)} is not JSON: write one object to a line"))
        names = dict.fromkeys([*self._request.names, *(name for row in rows for name in row)])
        fields = {name: field_of_text([row.get(name) for row in rows]) for name in names}
        seen = list(dict.fromkeys(key for keys in layouts for key in keys))
        return Block(len(rows), fields, lines.__getitem__, faults, keys=seen)
