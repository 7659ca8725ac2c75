"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv

from incremental_info._data.mixed_column import NO_NUMBER
from incremental_info._reading.arrays import field_of, field_of_text
from incremental_info._reading.blocks import (
    NOT_UTF8,
    Block,
    Fault,
    InputError,
    Request,
    choose_columns,
    plain_name,
)
from incremental_info._reading.lines import (
    LONGEST_RECORD,
    count_byte,
    count_lines,
    end_of_last_line,
)

SEPARATORS = ",\t;|"
HEADER_WITHIN = 100
# For a lenient reader, a quote that stays open for longer is a stray one.
MOST_LINES_IN_FIELD = 20
OPEN_QUOTE = "a quote opens here and its field never closes: close it, or remove the row"
_MOST_TITLE_LINES = 5

csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_RECORD))


class _Candidate(NamedTuple):
    line: int
    last_line: int
    separator: str
    names: list[str]


def _candidates(lines: list[str]) -> list[_Candidate]:
    """Every line as a header, under every separator; of one line's, the widest first."""
    found = []
    for start, line in enumerate(lines):
        for separator in [s for s in SEPARATORS if s in line] or [","]:
            reader = csv.reader(
                lines[start : start + 8], delimiter=separator, skipinitialspace=True
            )
            names = next(reader)
            if any(name.strip() for name in names):
                found.append(_Candidate(start, start + reader.line_num, separator, names))
    return sorted(found, key=lambda candidate: (candidate.line, -len(candidate.names)))


def _is_word(cell: str) -> bool:
    return cell.strip()[:1].isalpha() and plain_name(cell) not in NO_NUMBER


def _likeliest_header(candidates: list[_Candidate]) -> _Candidate:
    """With no names to go by: the first line as wide as most are, and not a padded title."""
    shapes = Counter((c.separator, len(c.names)) for c in candidates)
    # Decimal commas can split every row but the header, so the longer run of rows wins.
    shape = max(shapes, key=lambda shape: (shapes[shape], shape[1], shape[0] != ","))
    alike = [c for c in candidates if (c.separator, len(c.names)) == shape]
    # Under a title as wide as the table, the header may be the only line without a number.
    wordy = [c for c in alike if all(map(_is_word, [c.names[0] or "index", *c.names[1:]]))]
    if len(wordy) == 1 and wordy[0] in alike[:-1][: _MOST_TITLE_LINES + 1]:
        return wordy[0]
    return next((c for c in alike if 2 * sum(map(bool, c.names[1:])) >= shape[1] - 1), alike[0])


class Delimited:
    """Parses the rows under one header."""

    def __init__(self, separator: str, names: list[str], request: Request) -> None:
        self._separator = separator
        self._width = len(names)
        self._places = choose_columns(request, names)
        # A quote is special only at the start of a field. Text may follow the closing one
        # on the same line; after a line break, that shows the opening one to be a stray.
        line = r'(?:[^"\r\n]++|"")*+'
        more = f"{{1,{MOST_LINES_IN_FIELD}}}+" if request.lenient else "++"
        one_line = rf'(?:"{line}"|(?!"))[^{separator}\r\n]*+'
        # So does a field whose many lines are each as wide as the table.
        cell = rf'[^"{separator}\r\n]*+'
        row = rf"\r?\n{cell}(?:[{separator}]{cell}){{{max(1, self._width - 1)}}}"
        rows = rf"(?:{row}){{{MOST_LINES_IN_FIELD}}}"
        field = rf'(?:{one_line}|"{line}(?!{rows})(?:(?:\r\n?|\n){line}){more}" *+)'
        self._lenient = request.lenient
        self._records = re.compile(rf"(?:{field}(?:[{separator}]{field})*+[\r\n]++)*+".encode())

    @classmethod
    def from_head(
        cls, head: bytes, request: Request, ended: bool
    ) -> tuple["Delimited", int] | None:
        """The parser and the size of all up to the header's end; None if more is needed."""
        raw = list(islice(re.finditer(rb"[^\r\n]*(?:\r\n|\r|\n)", head), HEADER_WITHIN))
        lines = [match[0].decode(errors="surrogateescape") for match in raw]
        candidates = _candidates(lines)
        wanted = {plain_name(name) for name in request.names}

        def matches(candidate: _Candidate) -> int:
            return len(wanted.intersection(map(plain_name, candidate.names)))

        header = next((c for c in candidates if wanted and matches(c) == len(wanted)), None)
        if header is None:
            if len(lines) < HEADER_WITHIN and not ended:
                return None
            if not candidates:
                raise InputError("there is no header row: the input is empty")
            if stray := next((n for n, line in enumerate(lines) if line.startswith('{"')), 0):
                raise InputError(
                    f"JSON Lines begin at line {stray + 1}: remove the text above that line"
                )
            header = max([_likeliest_header(candidates), *candidates], key=matches)
        if re.search("[\0\udc80-\udcff]", "".join(header.names)):
            raise InputError(f"line {header.line + 1}: {NOT_UTF8}")
        return cls(header.separator, header.names, request), raw[header.last_line - 1].end()

    def complete(self, data: bytes) -> int:
        """How many of the bytes make up whole records."""
        end = end_of_last_line(data)
        if b'"' in data and (self._lenient or count_byte(memoryview(data)[:end], b'"') % 2):
            match = self._records.match(data, 0, end)
            return match.end() if match else 0
        return end

    def parse(self, data: bytes, first_line: int) -> Block:
        block = self._parse_at_once(data, first_line)
        # Two stray quotes would make one field of all the rows between them. For a lenient
        # reader, `complete` has matched every record already.
        quotes_to_check = not self._lenient and b'"' in data
        if quotes_to_check and block.length + len(block.faults) < count_lines(data):
            match = self._records.match(data)
            if match and match.end() < len(data):
                block.faults.append(Fault(first_line + count_lines(match[0]), OPEN_QUOTE))
        return block

    def _parse_at_once(self, data: bytes, first_line: int) -> Block:
        names = [str(place) for place in range(self._width)]
        wanted = [names[place] for place in set(self._places.values())]
        try:
            table = pa.csv.read_csv(
                pa.py_buffer(data),
                pa.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
                pa.csv.ParseOptions(delimiter=self._separator, newlines_in_values=b'"' in data),
                pa.csv.ConvertOptions(
                    include_columns=wanted,
                    # As text, since inference would merge 01, 1 and 1.0.
                    column_types=dict.fromkeys(wanted, pa.dictionary(pa.int32(), pa.string())),
                ),
            )
        except pa.ArrowInvalid:
            return self._parse_row_by_row(data, first_line)
        lines = cache(lambda: [line for line, _ in self._rows(data, first_line)])
        return Block(
            table.num_rows,
            {name: field_of(table[names[place]]) for name, place in self._places.items()},
            lambda row: lines()[row],
            decimal_comma=self._separator != ",",
        )

    def _rows(self, data: bytes, first_line: int) -> Iterator[tuple[int, list[str]]]:
        text = io.StringIO(data.decode(errors="surrogateescape"), newline="")
        reader, line = csv.reader(text, delimiter=self._separator), first_line
        for row in reader:
            if len(row) == self._width or "".join(row).strip():
                yield line, row
            line = first_line + reader.line_num

    def _parse_row_by_row(self, data: bytes, first_line: int) -> Block:
        """Arrow stops at the first bad row, and does not know its line."""
        rows, lines, faults = [], [], []
        for line, row in self._rows(data, first_line):
            if len(row) != self._width:
                problem = (
                    f"the row has {len(row)} fields and the header {self._width}: mend or remove "
                    f"it, and quote any value that holds {self._separator!r}"
                )
                faults.append(Fault(line, problem))
            elif any(re.search("[\udc80-\udcff]", row[p]) for p in self._places.values()):
                faults.append(Fault(line, NOT_UTF8))
            else:
                rows.append(row)
                lines.append(line)
        fields = {
            name: field_of_text([row[place] for row in rows])
            for name, place in self._places.items()
        }
        return Block(
            len(rows), fields, lines.__getitem__, faults, decimal_comma=self._separator != ","
        )
