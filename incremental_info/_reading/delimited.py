"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from incremental_info._data.columns import Column
from incremental_info._reading.arrays import (
    as_arrow,
    each_as_floats,
    field_of,
    field_of_text,
    texts_of,
)
from incremental_info._reading.blocks import NOT_UTF8, Block, Fault, Field, Request, choose_columns
from incremental_info._reading.guessing.header import Header
from incremental_info._reading.lines import count_byte, count_lines, end_of_last_line

# For a lenient reader, a quote that stays open for longer is a stray one.
MOST_LINES_IN_FIELD = 20
# With fewer rows for each value, as ids have, the bytes are quicker to search than the values.
_ROWS_FOR_A_VALUE = 100
_MEASUREMENT = re.compile(rb"-?\d+\.\d{3,}([eE][+-]?\d+)?\r?")
_BAD_BYTE, _NO_CHARACTER = re.compile("[\udc80-\udcff]"), "\uffff"
OPEN_QUOTE = "a quote opens here and its field never closes: close it, or remove the row"


class Delimited:
    """Parses the rows under one header."""

    def __init__(self, header: Header, request: Request) -> None:
        self._separator = separator = header.separator
        self._width = len(names := header.names)
        # A row may leave off the last fields where they have no name.
        self._least_width = max((n for n, name in enumerate(names, 1) if name.strip()), default=1)
        self._places = choose_columns(request, names)
        # A quote is special only at the start of a field. Text may follow the closing one
        # on the same line; after a line break, that shows the opening one to be a stray.
        # Groups are atomic and not possessive, as those match wrongly before Python 3.11.5.
        line = r'(?>(?:[^"\r\n]++|"")*)'
        more = f"{{1,{MOST_LINES_IN_FIELD}}}" if request.lenient else "+"
        one_line = rf'(?:"{line}"|(?!"))[^{separator}\r\n]*+'
        # So does a field whose many lines are each as wide as the table.
        cell = rf'[^"{separator}\r\n]*+'
        row = rf"\r?\n{cell}(?:[{separator}]{cell}){{{max(1, self._width - 1)}}}"
        rows = rf"(?:{row}){{{MOST_LINES_IN_FIELD}}}"
        field = rf'(?:{one_line}|"{line}(?!{rows})(?>(?:(?:\r\n?|\n){line}){more})" *+)'
        blank = rf"(?<![^\r\n])(?: *+[{separator}]){{{self._width - 1}}} *+[\r\n]"
        self._blank_row = re.compile(blank.encode())
        self._lenient, self._takes_all = request.lenient, request.others
        self._may_be_missing, self._words = request.may_be_missing, request.missing_words
        self.columns_read = len(self._places)
        # In runs, as one repeat over all the records would keep a way back for each of them.
        record = rf"(?>{field}(?>(?:[{separator}]{field})*)[\r\n]++)"
        record = rf"(?:(?>{record}{{1,500}}))*"
        self._records = re.compile(record.encode())

    def complete(self, data: bytearray) -> int:
        """How many of the bytes make up whole records."""
        end = end_of_last_line(data)
        if b'"' in data and (self._lenient or count_byte(memoryview(data)[:end], b'"') % 2):
            match = self._records.match(data, 0, end)
            return match.end() if match else 0
        return end

    def parse(self, data: bytes, first_line: int) -> Block:
        block = self._block(data, first_line)
        for name in self._may_be_missing.intersection(block.fields):
            self._blank_missing_words(block, name, data)
        block.blank_rows = lambda: len(self._blank_row.findall(data)) if self._width > 1 else 0
        # Two stray quotes would make one field of all the rows between them. For a lenient
        # reader, `complete` has matched every record already.
        quotes_to_check = not self._lenient and b'"' in data
        if quotes_to_check and block.length + len(block.faults) < count_lines(data):
            match = self._records.match(data)
            if match and match.end() < len(data):
                block.faults.append(Fault(first_line + count_lines(match[0]), OPEN_QUOTE))
        return block

    def _blank_missing_words(self, block: Block, name: str, data: bytes) -> None:
        """In quotes such a word is a label, as "NA" is for Namibia."""
        codes, values = block.fields[name]
        has_many_values = _ROWS_FOR_A_VALUE * len(values) > len(codes)
        if has_many_values and not any(word.encode() in data for word in self._words):
            return
        if not (words := sorted(self._words.intersection(texts := texts_of(values)))):
            return
        if any(f'"{word}"'.encode() in data for word in words):
            spellings = [x for x, y in zip(values.to_pylist(), texts, strict=True) if y in words]
            marked = self._block(data, 0, spellings).fields[name]
            is_bare = Column(marked.codes, marked.values.to_pylist()).matches(lambda x: x is None)
        else:
            is_bare = Column(codes, texts).matches(words.__contains__)
        if is_bare.any():
            block.missing_words[name] = [str(texts[code]) for code in np.unique(codes[is_bare])]
            used, codes = np.unique(np.where(is_bare, -1, codes), return_inverse=True)
            kept = field_of_text([None if code < 0 else texts[code] for code in used.tolist()])
            block.fields[name] = Field(kept.codes[codes], kept.values)

    def _measurements(self, data: bytes) -> set[str]:
        """Columns that start with a long fraction. Finding their distinct values would not pay."""
        first = data[: data.find(b"\n")].split(self._separator.encode()) if self._takes_all else []
        places = self._places.items() if len(first) == self._width else ()
        return {name for name, place in places if _MEASUREMENT.fullmatch(first[place])}

    def _table(self, data: bytes, options: Any, on_bad_row: Any = None) -> Any:
        names = [str(place) for place in range(self._width)]
        return pa.csv.read_csv(
            pa.py_buffer(data),
            pa.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            pa.csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=b'"' in data,
                invalid_row_handler=on_bad_row,
            ),
            options,
        )

    def _block(self, data: bytes, first_line: int, nulls: Sequence[str] = ()) -> Block:
        """`nulls` are the words that, without quotes, stand for no value."""
        # As text, since inference would merge 01, 1 and 1.0.
        types = dict.fromkeys(
            map(str, self._places.values()), pa.dictionary(pa.int32(), pa.string())
        )
        measurements = self._measurements(data)
        types |= {str(self._places[name]): pa.string() for name in measurements}
        options = pa.csv.ConvertOptions(
            include_columns=[*types],
            column_types=types,
            null_values=nulls,
            strings_can_be_null=bool(nulls),
            quoted_strings_can_be_null=False,
        )
        try:
            table, faults = self._table(data, options), list[Fault]()
            lines = cache(lambda: self._lines(data, first_line, table.num_rows))
        except pa.ArrowInvalid:
            table, own_lines, faults = self._table_around_faults(data, first_line, options)
            lines = cache(lambda: own_lines)
        block = Block(table.num_rows, {}, lambda row: lines()[row], faults, size=len(data))
        block.decimal_comma, each_row = self._separator != ",", np.arange(table.num_rows)
        texts = {name: table[str(place)] for name, place in self._places.items()}
        plain = {x: y.chunk(0) for x, y in texts.items() if x in measurements and y.num_chunks == 1}
        for name, column in texts.items():
            block.fields[name] = Field(each_row, plain[name]) if name in plain else field_of(column)
        for name, numbers in zip(plain, each_as_floats([*plain.values()]), strict=True):
            block.parsed[name, "plain"] = numbers
        return block

    def _lines(self, data: bytes, first_line: int, records: int) -> Sequence[int]:
        """The first line of each record. Arrow numbers the records, and passes over empty lines."""
        if records == count_lines(data):
            return range(first_line, first_line + records)
        text = io.StringIO(data.decode(errors="replace"), newline="")
        reader = csv.reader(text, delimiter=self._separator)
        ends = [(0, False), *((reader.line_num, bool(row)) for row in reader)]
        return [first_line + start for (start, _), (_, is_record) in pairwise(ends) if is_record]

    def _table_around_faults(
        self, data: bytes, first_line: int, options: Any
    ) -> tuple[Any, list[int], list[Fault]]:
        """The rows that can be read, their lines, and what is wrong with the others."""
        text = _BAD_BYTE.sub(_NO_CHARACTER, data.decode(errors="surrogateescape")).encode()
        odd, faults, short = dict[int, Any](), [], {}
        table = self._table(text, options, lambda x: odd.setdefault(x.number - 1, x) and "skip")
        lines = self._lines(text, first_line, table.num_rows + len(odd))
        for number, (_, fields, _, row) in odd.items():
            if not row.strip(f'{self._separator}" \t'):
                continue
            if self._least_width <= fields < self._width:
                short[lines[number]] = row + self._separator * (self._width - fields) + "\n"
            else:
                problem = (
                    f"the row has {fields} fields and the header {self._width}: mend or remove "
                    f"it, and quote any value that holds {self._separator!r}"
                )
                faults.append(Fault(lines[number], problem))
        table = pa.concat_tables(
            [table, self._table(f"{''.join(short.values())}\n".encode(), options)]
        )
        own = np.append(np.delete(lines, [*odd]), [*short]).astype(np.int64)
        is_bad = np.zeros(len(own), bool)
        for codes, values in map(field_of, table.columns) if text != data else ():
            is_bad |= Column(codes, values.to_pylist()).matches(lambda x: x and _NO_CHARACTER in x)
        faults += [Fault(line, NOT_UTF8) for line in own[is_bad].tolist()]
        kept = (order := own.argsort())[~is_bad[order]]
        return table.take(as_arrow(kept)), own[kept].tolist(), sorted(faults)
