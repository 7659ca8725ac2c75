"""A growing file, through rotation, truncation and half-written lines."""

import io
import os
import time
from collections.abc import Iterator
from pathlib import Path

from incremental_info._reading.blocks import InputError, Request
from incremental_info._reading.deliveries import Delivery, Notice, continues, fingerprint
from incremental_info._reading.files import CHUNK, is_regular, transcoder
from incremental_info._reading.splitter import Piece, Splitter
from incremental_info._types import State

_POLL_SECONDS = 0.05
# A writer may add a few more lines to a file after it has been rotated.
_GRACE_SECONDS = 0.5


def _is_at(path: Path, file: io.BufferedReader) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(file.fileno()))
    except FileNotFoundError:
        return True  # Its successor is not there yet.


def _find_again(path: Path, position: State) -> Path | None:
    """The file that was being read, which may have been rotated to a name like its own."""
    siblings = (other for other in path.parent.iterdir() if other.name.startswith(path.stem))
    for candidate in (path, *sorted(siblings)):
        if candidate.is_file() and os.access(candidate, os.R_OK):
            with candidate.open("rb") as file:
                if continues(file, position):
                    return candidate
    return None


class Follower:
    """Gives None whenever there is nothing new."""

    def __init__(self, path: str, request: Request, encoding: str | None, notice: Notice) -> None:
        self._path, self._request = Path(path), request
        self._encoding, self._notice = encoding, notice
        # The last CSV header, for a successor that has none of its own.
        self._header = b""

    def deliveries(self, position: State | None) -> Iterator[Delivery | None]:
        start = _find_again(self._path, position) if position else self._path
        if position:
            self._header = position.get("header", b"")
        if start is None:
            self._notice(f"the file that the state was saved on is gone; reading {self._path} anew")
        offset = position["offset"] if position and start else 0
        while True:
            with (start or self._path).open("rb") as file:
                if (
                    not is_regular(file)
                    or file.peek(4)[:4] == b"PAR1"
                    or file.peek(1)[:1] == b"\x1f"
                ):
                    raise InputError("only a plain text file can be followed: leave out --follow")
                yield from self._until_replaced(file, offset)
            start, offset = self._path, 0

    def _until_replaced(self, file: io.BufferedReader, offset: int) -> Iterator[Delivery | None]:
        splitter = Splitter(self._request, offset, spare_header=self._header)
        transcode = transcoder(self._encoding)
        position: State = {"fingerprint": fingerprint(file.raw, 0)}  # type: ignore[arg-type]
        last_grew = time.monotonic()

        def delivered(pieces: list[Piece]) -> Iterator[Delivery]:
            self._header = splitter.header or self._header
            for piece in pieces:
                yield Delivery(
                    piece.parse(), {**position, "offset": piece.end, "header": self._header}
                )

        # Unbuffered, since a buffer would go on showing what a truncation has removed.
        raw: io.BufferedReader = file.raw  # type: ignore[assignment]
        raw.seek(0)
        while True:
            data = raw.read(CHUNK)
            if not continues(raw, position):
                self._notice(f"{self._path} was truncated, so it is read from its start")
                return
            if data:
                position, last_grew = (
                    {"fingerprint": fingerprint(raw, raw.tell())},
                    time.monotonic(),
                )
                yield from delivered(splitter.push(transcode(data, False)))
            elif time.monotonic() > last_grew + _GRACE_SECONDS and not _is_at(self._path, raw):
                if raw.tell():
                    yield from delivered(splitter.push(transcode(b"", True), ended=True))
                return
            else:
                yield from delivered(splitter.unstick())
                yield None
                time.sleep(_POLL_SECONDS)
