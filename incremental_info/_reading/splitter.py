"""Cuts a stream of UTF-8 text into pieces that hold whole records."""

import codecs
import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from incremental_info._reading.blocks import Block, Fault, InputError, Request
from incremental_info._reading.delimited import SEPARATORS, Delimited
from incremental_info._reading.lines import LONGEST_RECORD, count_lines

if TYPE_CHECKING:
    from incremental_info._reading.json_lines import JsonLines

_STUCK_AFTER_LINES = 20


class Piece(NamedTuple):
    """Parsing is left to the caller, who may do it on another thread."""

    parse: Callable[[], Block]
    # The bytes of text up to the piece's end.
    end: int


class Splitter:
    """Takes bytes as they arrive, so that a live pipe's rows never wait for later ones."""

    def __init__(self, request: Request, resume_at: int = 0, spare_header: bytes = b"") -> None:
        """`spare_header` serves if the text opens with a row that fits it, and no header."""
        self._spare_header = spare_header
        self.header = b""
        self._request = request
        self._resume_at = resume_at
        self._format: Delimited | JsonLines | None = None
        self._pending = b""
        self._offset = 0
        self._line = 1
        self._discarding = False

    def _take(self, size: int) -> bytes:
        taken, self._pending = self._pending[:size], self._pending[size:]
        self._offset += len(taken)
        self._line += count_lines(taken)
        return taken

    def _recognise(self, ended: bool) -> None:
        if self._offset == 0 and self._pending.startswith(codecs.BOM_UTF8):
            self._take(len(codecs.BOM_UTF8))
        if self._pending.startswith(b"PK\3\4"):
            raise InputError("this is a zip archive or a spreadsheet: save the table as CSV")
        if re.match(rb"\s*\[\s*\{", self._pending):
            raise InputError("this is a JSON array: write it as JSON Lines, one object to a line")
        start = rb"\s*\{[^\0]|(?:.*\n){1,100}?\{\"" if self._request.lenient else rb"\s*\{[^\0]"
        if re.match(start, self._pending):
            from incremental_info._reading.json_lines import JsonLines

            self._format = JsonLines(self._request)
        elif self._lacks_header():
            found = Delimited.from_head(self._spare_header, self._request, ended=True)
            self._format = found and found[0]
        elif found := Delimited.from_head(self._pending, self._request, ended):
            self._format = found[0]
            self.header = self._take(found[1])
        elif len(self._pending) > LONGEST_RECORD:
            raise InputError("there is no header row in the first 4 MB: is this the right file?")

    def _lacks_header(self) -> bool:
        line, ended, _ = self._pending.partition(b"\n")
        if not (self._spare_header and ended):
            return False
        separator = max(SEPARATORS.encode(), key=self._spare_header.splitlines()[-1].count)
        fits = line.count(separator) >= self._spare_header.splitlines()[-1].count(separator)
        return fits and not Delimited.from_head(line + ended, self._request, ended=False)

    def unstick(self) -> list[Piece]:
        """In a pause, many whole lines that wait mean a wrong header or a stray quote."""
        if self._pending.count(b"\n") < _STUCK_AFTER_LINES:
            return []
        if self._format is None:
            self._recognise(ended=True)
            return self.push(b"")
        return [self._give_up_on_line(self._format), *self.push(b"")]

    def push(self, data: bytes, *, ended: bool = False) -> list[Piece]:
        self._pending += data
        size_in_all = self._offset + len(self._pending)
        if ended and self._pending and not self._pending.endswith(b"\n"):
            self._pending += b"\n"
        if self._format is None:
            self._recognise(ended)
        if self._format is None:
            return []
        if self._offset < self._resume_at:
            self._take(self._resume_at - self._offset)
        pieces = []
        while True:
            if self._discarding:
                line_end = self._pending.find(b"\n") + 1
                self._take(line_end or len(self._pending))
                self._discarding = not line_end
            if size := self._format.complete(self._pending):
                line = self._line
                pieces.append(
                    Piece(
                        partial(self._format.parse, self._take(size), line),
                        min(self._offset, size_in_all),
                    )
                )
            if len(self._pending) <= (0 if ended else LONGEST_RECORD):
                return pieces
            pieces.append(self._give_up_on_line(self._format))

    def _give_up_on_line(self, parser: "Delimited | JsonLines") -> Piece:
        problem = "the record is longer than the limit of 4 MB"
        if line_end := self._pending.find(b"\n") + 1:
            problem = "a quote opens here and is never closed: close it, or remove the row"
        block = parser.parse(b"\n", self._line)
        block.faults.append(Fault(self._line, problem))
        self._take(line_end or len(self._pending))
        self._discarding = not line_end
        return Piece(lambda: block, self._offset)
