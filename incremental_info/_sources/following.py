"""A growing file, through rotation, truncation and half-written lines."""

import io
import math
import os
import time
from collections.abc import Iterator
from pathlib import Path

from incremental_info._data.types import State
from incremental_info._reading.blocks import InputError, Notice, Request
from incremental_info._reading.splitter import Piece, Splitter
from incremental_info._sources.deliveries import Delivery, continues, fingerprint
from incremental_info._sources.files import CHUNK, is_regular, transcoder

_POLL_SECONDS = 0.05
# A writer may add a few more lines to a file after it has been rotated.
_GRACE_SECONDS = 0.5


def _has_successor(path: Path, file: io.BufferedReader) -> bool:
    """Until the new file has something in it, the writer may still be on the old one."""
    try:
        current = path.stat()
    except FileNotFoundError:
        return False
    return current.st_size > 0 and not os.path.samestat(current, os.fstat(file.fileno()))


def _find_again(path: Path, position: State) -> Path | None:
    """The file that was being read, which may have been rotated to a name like its own."""
    siblings = sorted(other for other in path.parent.iterdir() if other.name.startswith(path.stem))
    candidates = [each for each in (path, *siblings) if each.is_file() and os.access(each, os.R_OK)]
    # Every log begins alike, so where little was read, only the inode tells them apart.
    for candidate in sorted(
        candidates, key=lambda each: each.stat().st_ino != position.get("inode")
    ):
        with candidate.open("rb") as file:
            if continues(file, position):
                return candidate
    return None


class Follower:
    """Gives None whenever there is nothing new."""

    def __init__(self, path: str, request: Request, encoding: str | None, notice: Notice) -> None:
        self._path, self._request = Path(path), request
        self._encoding, self._notice = encoding, notice
        # The last file's header, for a successor that has none of its own.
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
        # Unbuffered, since a buffer would go on showing what a truncation has removed.
        raw: io.BufferedReader = file.raw  # type: ignore[assignment]
        raw.seek(0)
        splitter = Splitter(self._request, offset, spare_header=self._header)
        transcode = transcoder(self._encoding, lenient=True)
        known: State = {"inode": os.fstat(raw.fileno()).st_ino, "fingerprint": fingerprint(raw, 0)}
        leave_at = math.inf

        def delivered(pieces: list[Piece]) -> Iterator[Delivery]:
            self._header = splitter.header or self._header
            for piece in pieces:
                yield Delivery(
                    piece.parse(), {**known, "offset": piece.end, "header": self._header}
                )

        if not offset:
            yield Delivery(None, {**known, "offset": 0, "header": self._header})
        while True:
            data = raw.read(CHUNK)
            if not continues(raw, known):
                self._notice(f"{self._path} was truncated, so it is read from its start")
                return
            if data:
                known["fingerprint"], leave_at = fingerprint(raw, raw.tell()), math.inf
                yield from delivered(splitter.push(transcode(data, False)))
            elif time.monotonic() > leave_at:
                if raw.tell():
                    yield from delivered(splitter.push(transcode(b"", True), ended=True))
                return
            else:
                if _has_successor(self._path, raw):
                    leave_at = min(leave_at, time.monotonic() + _GRACE_SECONDS)
                else:
                    yield None
                time.sleep(_POLL_SECONDS)
