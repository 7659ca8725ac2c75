"""Cuts a stream of UTF-8 text into pieces that hold whole records."""

import codecs
import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from incremental_info._reading.blocks import Block, Fault, InputError, Request
from incremental_info._reading.delimited import MOST_LINES_IN_FIELD, OPEN_QUOTE, Delimited
from incremental_info._reading.guessing.header import find_header
from incremental_info._reading.lines import LONGEST_RECORD, count_lines, end_of_last_line

if TYPE_CHECKING:
    from incremental_info._reading.json_lines import JsonLines

_LINES_WITHOUT_HEADER = 8
_TOO_MANY_LINES = re.compile(rb"(?:[^\n]*+\n){%d}" % (MOST_LINES_IN_FIELD + 1))
_WORDS_OVER_NUMBERS = re.compile(
    rb"[^\W\d]\w*(?:[,;\t|][^\W\d]\w*)+\r?\n(?:.*[,;\t|])?\d+[,;\t|\r\n]"
)
_ANOTHER_HEADER = "this looks like a header with other names, but the rows are read by the last one"
# Stands for the header of JSON Lines, which have none.
_JSON = b"{"


class Piece(NamedTuple):
    """Parsing is left to the caller, who may do it on another thread."""

    parse: Callable[[], Block]
    # The bytes of text up to the piece's end.
    end: int
    text: bytes = b""


class Splitter:
    """Takes bytes as they arrive, so that a live pipe's rows never wait for later ones."""

    def __init__(self, request: Request, resume_at: int = 0, spare_header: bytes = b"") -> None:
        """`spare_header` is the `header` of the text before, for text that has none."""
        self._spare_header = spare_header
        self.header = b""
        self._request = request
        self._resume_at = resume_at
        self._format: Delimited | JsonLines | None = None
        self._pending = bytearray()
        self._offset = 0
        self._line = 1
        self._discarding = self._has_another_header = False

    @property
    def columns_read(self) -> int:
        return self._format.columns_read if isinstance(self._format, Delimited) else 0

    def _take(self, size: int) -> bytes:
        taken = bytes(memoryview(self._pending)[:size])
        del self._pending[:size]
        self._offset += len(taken)
        self._line += count_lines(taken)
        return taken

    def _recognise(self, ended: bool) -> None:
        lenient = self._request.lenient
        names = () if self._request.optional else self._request.names
        if self._offset == 0 and self._pending.startswith(codecs.BOM_UTF8):
            self._take(len(codecs.BOM_UTF8))
        if self._spare_header:
            # What a writer leaves that goes on at its old offset after a truncation.
            self._take(len(self._pending) - len(self._pending.lstrip(b"\0")))
        elif self._pending.startswith(b"PK\3\4"):
            raise InputError("this is a zip archive or a spreadsheet: save the table as CSV")
        elif self._pending[257:262] == b"ustar":
            raise InputError("this is a tar archive: unpack it first")
        elif self._pending.startswith(b"PAR1\x15"):
            raise InputError("this is Parquet that has been gzipped: unpack it first")
        elif re.match(rb"BZh[1-9]1AY&SY|\xfd7zXZ\0|\x28\xb5\x2f\xfd", self._pending):
            raise InputError(
                "this is compressed in a way that cannot be read here: unpack it first"
            )
        elif re.match(rb"\s*\[\s*\{", self._pending):
            raise InputError("this is a JSON array: write it as JSON Lines, one object to a line")
        start = rb'\s*\{[^\0]|(?:.*\n){1,100}?\{"' if lenient else rb"\s*\{[^\0]"
        if self._spare_header == _JSON or (
            not self._spare_header and re.match(start, self._pending)
        ):
            from incremental_info._reading.json_lines import JsonLines

            if self._pending.strip(b"\0"):
                self._format, self.header = JsonLines(self._request), _JSON
            return
        # A live stream may never bring the 100 lines that a header is looked for in.
        enough = ended or (lenient and self._pending.count(b"\n") >= _LINES_WITHOUT_HEADER)
        enough |= bool(self._spare_header)
        try:
            found = find_header(bytes(self._pending), names, enough)
            self._format = found and Delimited(found, self._request)
        except InputError:
            if not self._spare_header:
                raise
        if self._format and found:
            self.header = self._take(found.size)
        elif self._spare_header and b"\n" in self._pending.lstrip():
            found = find_header(self._spare_header + self._pending, names, True)
            self._format = found and Delimited(found, self._request)
            self._has_another_header = bool(_WORDS_OVER_NUMBERS.match(self._pending))
        elif len(self._pending) > LONGEST_RECORD:
            raise InputError("there is no header row in the first 4 MB: is this the right file?")

    def push(self, data: bytes, *, ended: bool = False) -> list[Piece]:
        self._pending += data
        size_in_all = self._offset + len(self._pending)
        on_unfinished = self._request.on_unfinished_line if ended else None
        is_cut = bool(self._pending) and not self._pending.endswith((b"\n", b"\r"))
        if on_unfinished and is_cut:
            del self._pending[end_of_last_line(self._pending) :]
        if ended and self._pending and not self._pending.endswith(b"\n"):
            self._pending += b"\n"
        if self._format is None:
            self._recognise(ended)
        if on_unfinished and is_cut and size_in_all > self._resume_at:
            on_unfinished()
        if self._format is None:
            return []
        if self._offset < self._resume_at:
            self._take(self._resume_at - self._offset)
        pieces = []
        if self._has_another_header and not self._offset:
            pieces.append(self._give_up_on_line(self._format, _ANOTHER_HEADER))
        while True:
            if self._discarding:
                line_end = self._pending.find(b"\n") + 1
                self._take(line_end or len(self._pending))
                self._discarding = not line_end
            if size := self._format.complete(self._pending):
                line, text = self._line, self._take(size)
                end = min(self._offset, size_in_all)
                pieces.append(Piece(partial(self._format.parse, text, line), end, text))
            stuck = self._request.lenient and _TOO_MANY_LINES.match(self._pending)
            if not stuck and len(self._pending) <= (
                0 if ended and not on_unfinished else LONGEST_RECORD
            ):
                return pieces
            pieces.append(self._give_up_on_line(self._format))

    def _give_up_on_line(self, parser: "Delimited | JsonLines", problem: str = OPEN_QUOTE) -> Piece:
        if not (line_end := self._pending.find(b"\n") + 1):
            problem = "the record is longer than the limit of 4 MB"
        block = parser.parse(b"\n", self._line)
        block.faults.append(Fault(self._line, problem))
        self._take(line_end or len(self._pending))
        self._discarding = not line_end
        return Piece(lambda: block, self._offset)
