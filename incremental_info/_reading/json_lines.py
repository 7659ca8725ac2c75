"""JSON Lines: one object to a line."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from incremental_info._data.columns import as_column
from incremental_info._data.frames import MOST_FEATURES, element_name
from incremental_info._data.types import Array, Integers
from incremental_info._data.vectors import Vectors, offsets_of
from incremental_info._reading.arrays import as_numpy, field_of, field_of_text
from incremental_info._reading.blocks import (
    NOT_UTF8,
    Block,
    Fault,
    Field,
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
# Arrow learns the types from about this many lines. Shown all, it would make a column as long
# as the block for every key that any line has.
_SAMPLED_LINES = 32
_MOST_KEYS_UNASKED = 16
_MOST_LAYOUTS = 1000

# Numbers keep their spelling, so that 1 and 1.0 stay the labels that they are in a CSV.
_DECODER = json.JSONDecoder(
    parse_int=lambda text: "0" if text == "-0" else text,
    parse_float=str,
    parse_constant=lambda name: None if name == "NaN" else name,
)


def _text(value: object) -> str | None:
    if value is None or (type(value) is str and value.isascii()):
        return value
    if isinstance(value, bool):
        return json.dumps(value)
    return str(value).encode(errors="backslashreplace").decode()


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    """Each nested field under its path, unless a key has that very name."""
    nested = {
        f"{key}.{path}": inner
        for key, value in record.items()
        if type(value) is dict
        for path, inner in _flattened(value).items()
    }
    return record | nested | record if nested else record


def _key(name: str) -> bytes:
    """A pattern for the key, up to its value."""
    return re.escape(json.dumps(name, ensure_ascii=False).encode()) + rb"\s*+:\s*+"


def _read_json(data: bytes, schema: Any = None, others: str = "infer") -> Any:
    return pa.json.read_json(
        pa.BufferReader(data),
        pa.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        pa.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior=others),
    )


def _lacking(data: bytes, ends: Integers, key: str | None, field: Field) -> Array | None:
    """Arrow gives null for a key that is absent too, so the text has to tell which it was."""
    if not field.values.null_count:
        return None
    lacking: Array = as_numpy(field.values.is_null().cast(pa.uint8())).astype(bool)[field.codes]
    if key is not None:
        nulls = [match.start() for match in re.finditer(_key(key) + b"null", data)]
        lacking[np.searchsorted(ends, nulls)] = False
    return lacking


class JsonLines:
    """A record that lacks a key has no value there. The cost follows the columns asked for."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._wanted = set(map(plain_name, request.names))

    def complete(self, data: bytearray) -> int:
        """How many of the bytes make up whole records."""
        return end_of_last_line(data)

    def parse(self, data: bytes, first_line: int) -> Block:
        try:
            block = self._parse_uniform(data, first_line)
        except (pa.ArrowException, InputError, UnicodeError):
            block = None
        return block or self._parse_one_by_one(data, first_line)

    def _sample(self, data: bytes, starts: Integers, ends: Integers) -> Any:
        """Some lines from all over, and the first with a value for each name, as a table."""
        lines = {*range(0, len(ends), len(ends) // _SAMPLED_LINES + 1), len(ends) - 1}
        for name in self._request.names:
            if match := re.search(_key(name) + b"[^n]", data):
                lines.add(int(np.searchsorted(ends, match.start())))
        return _read_json(b"".join(data[starts[line] : ends[line] + 1] for line in sorted(lines)))

    def _has_other_spellings(self, data: bytes, keys: Sequence[str]) -> bool:
        """Whether a name may also stand in another case, padded or escaped."""
        if not all(name.isascii() and re.fullmatch(r'[^"\\/]+', name) for name in self._wanted):
            return True
        names = b"|".join(re.escape(name.encode()) for name in self._wanted)
        found = re.findall(rb'(?i)"(\s*+(?:%b)\s*+)"\s*+:' % names, data)
        return not set(found) <= {key.encode() for key in keys}

    def _table(self, data: bytes, sample: Any, keys: list[str]) -> Any:
        """The lines by the sample's types: at least the columns of these keys, or None."""
        # Text that looks like a time stays text.
        types = {
            f.name: pa.string() if pa.types.is_timestamp(f.type) else f.type for f in sample.schema
        }
        # Where a few keys are all there is, one pass also shows that no name has two spellings.
        is_flat = not any(map(pa.types.is_nested, types.values()))
        if is_flat and len(types) <= len(keys) + _MOST_KEYS_UNASKED:
            with suppress(pa.ArrowInvalid):
                return _read_json(data, pa.schema(types), "error")
        if self._request.others or self._request.patterns or self._has_other_spellings(data, keys):
            return None
        return _read_json(data, pa.schema({key: types[key] for key in keys}), "ignore")

    def _parse_uniform(self, data: bytes, first_line: int) -> Block | None:
        """Arrow's fast reader serves where each column has one type that keeps its spelling."""
        raw = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(raw == ord("\n"))
        starts = np.concatenate([[0], ends[:-1] + 1])
        if not len(ends) or (raw[starts] != ord("{")).any():
            return None
        if (ends - starts).max() > _LONGEST_FOR_ARROW:
            return None
        data.decode()  # Arrow would let bad bytes through.
        sample = self._sample(data, starts, ends)
        all_keys = sample.column_names
        keys = self._keys(all_keys)
        if any("." in name and name not in all_keys for name in self._request.names):
            return None  # It may be the path of a nested field.
        if len(set(map(plain_name, all_keys))) < len(all_keys) or not keys:
            return None
        for name, key in keys.items():
            kind = sample[key].type
            faithful = kind in (pa.string(), pa.int64(), pa.bool_(), pa.null())
            is_numeric = name in self._request.numeric or (
                name not in self._request.names and self._request.is_input(name)
            )
            is_number = kind == pa.float64() and is_numeric
            if not (faithful or is_number or pa.types.is_timestamp(kind)):
                return None
        has_dates = any(map(pa.types.is_timestamp, sample.schema.types))
        is_whole = len(ends) < _SAMPLED_LINES and not has_dates
        table = sample if is_whole else self._table(data, sample, [*dict.fromkeys(keys.values())])
        if table is None or table.num_rows != len(ends):
            return None
        table.validate(full=True)
        absent = {name: pa.nulls(len(ends)) for name in self._request.names}
        columns = absent | {name: table[key] for name, key in keys.items()}
        fields = {name: field_of(column) for name, column in columns.items()}
        return Block(
            len(ends),
            fields,
            lambda row: first_line + row,
            size=len(data),
            keys=all_keys,
            lacking=lambda name: _lacking(data, ends, keys.get(name), fields[name]),
        )

    def _keys(self, keys: Sequence[str]) -> dict[str, str]:
        """For each column to read, its key among these."""
        if not self._request.others:
            keys = [
                key
                for key in keys
                if plain_name(key) in self._wanted or self._request.is_input(key)
            ]
        present = [name for name in self._request.names if find_column(name, keys) is not None]
        places = choose_columns(self._request._replace(names=present, optional=True), keys)
        return {name: keys[place] for name, place in places.items()}

    def _row(
        self, record: dict[str, Any], layout: dict[str, str], lists: set[str]
    ) -> dict[str, Any]:
        """Other lists are left out, and noted in `lists`. An object's fields are columns too."""
        row, request = dict[str, Any](), self._request
        for name, key in layout.items():
            if not isinstance(value := record[key], list | dict):
                row[name] = _text(value)
            elif isinstance(value, dict) and name in request.inputs:
                row[name] = value
            elif isinstance(value, list) and (
                request.is_input(name) or (request.takes_vectors(name) and _numbers(value))
            ):
                row[name] = value[:MOST_FEATURES]
            elif name in request.names:
                raise InputError(
                    f"column {shown(name)} holds a list or an object: give it a single value"
                )
            elif isinstance(value, list):
                lists.add(name)
        return row

    def _parse_one_by_one(self, data: bytes, first_line: int) -> Block:
        """Slow, but takes records whatever their types and faults."""
        layouts: dict[tuple[str, ...], dict[str, str]] = {}
        # For each column, the text of the rows that have its key.
        columns: dict[str, dict[int, Any]] = {name: {} for name in self._request.names}
        lines: list[int] = []
        faults: list[Fault] = []
        seen: dict[str, None] = {}
        lists: set[str] = set()
        for line, raw in enumerate(data.splitlines(), first_line):
            try:
                if not (text := raw.decode().strip("\ufeff \t\r\n")):
                    continue
                record = _DECODER.decode(text)
                if not isinstance(record, dict):
                    raise InputError(f"{shown(text)} is not a JSON object: write one to a line")
                record = _flattened(record) if raw.count(b"{") > 1 else record
                if (keys := tuple(record)) not in layouts:
                    if len(layouts) == _MOST_LAYOUTS:
                        layouts.clear()
                    layouts[keys] = self._keys(keys)
                    seen |= dict.fromkeys(keys)
                for name, value in self._row(record, layouts[keys], lists).items():
                    columns.setdefault(name, {})[len(lines)] = value
                lines.append(line)
            except UnicodeDecodeError:
                faults.append(Fault(line, NOT_UTF8))
            except InputError as error:
                faults.append(Fault(line, str(error)))
            except RecursionError:
                faults.append(Fault(line, "the record is nested too deeply: flatten it"))
            except ValueError:
                faults.append(Fault(line, f"{shown(text)} is not JSON: write one object to a line"))
        vectors = _take_vectors(columns, len(lines))
        fields = {name: _sparse_field(texts, len(lines)) for name, texts in columns.items()}
        return Block(
            len(lines),
            fields,
            lines.__getitem__,
            faults,
            size=len(data),
            keys=list(seen),
            lists=lists,
            vectors=vectors,
            lacking=partial(_not_among, columns, len(lines)),
        )


def _numbers(texts: list[Any]) -> Vectors | None:
    """As one row. The decoder gives numbers as text."""
    try:
        values = np.array(
            ["nan" if x is None else x for x in texts] if None in texts else texts, float
        )
    except (TypeError, ValueError):
        return None
    is_plain = values.ndim == 1 and bool not in set(map(type, texts))
    return Vectors.of_matrix(values[None]) if is_plain else None


def _take_vectors(columns: dict[str, dict[int, Any]], length: int) -> dict[str, Vectors]:
    """Leaves text only in the columns: a list that holds any becomes a column for each place."""
    found = {}
    for name, column in list(columns.items()):
        if not (rows := {x: y for x, y in column.items() if isinstance(y, list | dict)}):
            continue
        columns[name] = dict.fromkeys(column)
        parts = [[*each.values()] if isinstance(each, dict) else each for each in rows.values()]
        is_sparse = {isinstance(each, dict) for each in rows.values()}
        if len(is_sparse) == 1 and (numbers := _numbers([*chain(*parts)])):
            (lengths := np.zeros(length, np.int64))[list(rows)] = [*map(len, parts)]
            keys = as_column([*chain(*rows.values())]) if True in is_sparse else None
            found[name] = Vectors(offsets_of(lengths), numbers.values, keys)
            continue
        for row, each in rows.items():
            for key, value in each.items() if isinstance(each, dict) else enumerate(each):
                columns.setdefault(element_name(name, key), {})[row] = _text(value)
    return found


def _sparse_field(texts: dict[int, str | None], length: int) -> Field:
    if len(texts) == length:
        return field_of_text(list(texts.values()))
    # Null comes first, so that the rows without the key keep the code 0 and cost no memory.
    present, codes = field_of_text([None, *texts.values()]), np.zeros(length, np.int32)
    codes[list(texts)] = present.codes[1:]
    return Field(codes, present.values)


def _not_among(columns: dict[str, dict[int, str | None]], length: int, name: str) -> Array | None:
    if len(present := columns.get(name, ())) == length:
        return None
    lacking = np.ones(length, bool)
    lacking[list(present)] = False
    return lacking
