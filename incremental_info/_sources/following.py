"""A growing file, through rotation, truncation, replacement and half-written lines."""

import gzip
import io
import math
import os
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

from incremental_info._data.types import State
from incremental_info._reading.blocks import InputError, Request
from incremental_info._reading.splitter import Piece, Splitter
from incremental_info._sources import rotation
from incremental_info._sources.deliveries import Delivery, Loss, Outage, continues, fingerprint
from incremental_info._sources.files import CHUNK, is_regular, transcoder

_POLL_SECONDS = 0.05
# A writer may add a few more lines to a file after it has been rotated.
_GRACE_SECONDS = 0.5
# A file that is being written again in place may take this long to get back to where it was.
_REWRITING_SECONDS = 1.0
_MISSING_SECONDS = 5.0

_NO_FILE: State = {"inode": None, "fingerprint": (0, 0), "head": b"", "offset": 0}

Deliveries = Iterator[Delivery | None]


def _has_successor(path: Path, file: Any) -> bool:
    """Until the new file has something in it, the writer may still be on the old one."""
    try:
        current = path.stat()
    except FileNotFoundError:
        return False
    return current.st_size > 0 and not os.path.samestat(current, os.fstat(file.fileno()))


class Follower:
    """Gives None whenever there is nothing new."""

    def __init__(self, path: str, request: Request, encoding: str | None) -> None:
        self._path, self._request = Path(path), request
        self._encoding = encoding
        # The file being read: its inode, fingerprint and head, and the offset reached in it.
        self._file: State = _NO_FILE
        # The last header, for a successor that has none of its own.
        self._header = b""
        # The heads of the rotated files that have been read, or that were there at the start.
        self._passed: list[bytes] = []
        self._style: str | None = None
        self._seen_at, self._is_down = time.monotonic(), False

    def _position(self) -> State:
        return {**self._file, "header": self._header, "passed": self._passed, "style": self._style}

    def _lost(self, what: str) -> Delivery:
        text = f"{self._path} {what}, so any rows that were written after the last read are lost"
        return Delivery(None, self._position(), trouble=Loss(0, text))

    def _resume(self, position: State) -> Generator[Delivery, None, Path | None]:
        """Gives back the file to go on with, if that is still there."""
        self._file = {key: position.get(key, empty) for key, empty in _NO_FILE.items()}
        self._header, self._style = position.get("header", b""), position.get("style")
        found = rotation.find_again(self._path, position) if position["fingerprint"][0] else None
        if (passed := position.get("passed")) is None:
            # Nobody noted them, so those are taken for read that are older than the file itself.
            found = found or rotation.find_again(self._path, position)
            files = rotation.rotated_files(self._path)
            paths = [each.path for each in files]
            passed = [each.head for each in files[: paths.index(found) if found in paths else None]]
        self._passed = list(passed)
        if found is None and position["fingerprint"][0] and not self._leave_file():
            yield self._lost("is not the file that the state was saved on, which is gone")
        return found

    def _leave_file(self) -> bool:
        """Note the current file as read. Tells whether it is among the rotated ones."""
        known, others = rotation.sort_out(rotation.rotated_files(self._path), self._passed)
        own, _ = rotation.sort_out(others, [self._file["head"]])
        self._style = own[0].style if own else self._style
        # A file may be hidden for a moment while it is renamed, so its head is kept for a while.
        heads = [each.head for each in known]
        hidden = [x for x in self._passed if not any(rotation.begin_alike(x, y) for y in heads)]
        self._passed = [*hidden[-3:], *heads, *filter(None, [self._file["head"]])]
        self._file = _NO_FILE
        return bool(own)

    def _next_file(self, passed: list[bytes]) -> Path:
        """The oldest rotated file that has not been read, or else the log itself."""
        _, unread = rotation.sort_out(rotation.rotated_files(self._path), passed)
        for each in unread:
            if (
                each.style == self._style
                if self._style
                else rotation.is_usual_style(self._path, each)
            ):
                return each.path
        return self._path

    def deliveries(self, position: State | None) -> Deliveries:
        path = None
        if position:
            path = yield from self._resume(position)
        else:
            self._passed = [each.head for each in rotation.rotated_files(self._path)]
        while True:
            offset = self._file["offset"] if path else 0
            path = path or self._next_file(self._passed)
            try:
                file = rotation.open_log(path) if path != self._path else path.open("rb", 0)
            except FileNotFoundError:
                yield from self._pause()
                path = rotation.find_again(self._path, self._file) if offset else None
                continue
            if self._is_down:
                yield self._outage(False)
            with file:
                path = yield from self._read(file, offset, is_live=path == self._path)

    def _pause(self) -> Deliveries:
        """There is nothing to read. A log that stays away for a while is an outage."""
        self._seen_at = time.monotonic() if self._path.exists() else self._seen_at
        if (is_down := time.monotonic() > self._seen_at + _MISSING_SECONDS) != self._is_down:
            yield self._outage(is_down)
        yield None
        time.sleep(_POLL_SECONDS)

    def _outage(self, is_down: bool) -> Delivery:
        self._is_down = is_down
        text = f"{self._path} is not there" if is_down else None
        return Delivery(None, self._position(), trouble=Outage(text))

    def _read(
        self, file: Any, offset: int, is_live: bool
    ) -> Generator[Delivery | None, None, Path | None]:
        """Gives back a file that holds the same rows and goes on from them, if there is one."""
        if not is_regular(file) or (start := file.read(4)) == b"PAR1" or start[:1] == b"\x1f":
            raise InputError("only a plain text file can be followed: leave out --follow")
        file.seek(0)
        splitter = Splitter(self._request, offset, spare_header=self._header)
        transcode = transcoder(self._encoding, lenient=True)
        inode, leave_at = os.fstat(file.fileno()).st_ino, math.inf
        is_packed = isinstance(file, gzip.GzipFile)
        if not offset:
            self._file = {**_NO_FILE, "inode": inode}
            yield Delivery(None, self._position())
        self._file, head = {**self._file, "inode": inode}, b""

        def delivered(pieces: list[Piece]) -> Iterator[Delivery]:
            self._header = splitter.header or self._header
            for piece in pieces:
                self._file["offset"] = piece.end
                yield Delivery(piece.parse(), self._position())

        while True:
            data = file.read(CHUNK)
            if is_live and not continues(file, self._file):
                return (yield from self._after_truncation())
            if data:
                head, leave_at = head + data[: rotation.HEAD - len(head)], math.inf
                self._file["head"] = head
                # Seeking in a gzip file means unpacking it again, so its head has to do.
                length = min(file.tell(), rotation.HEAD) if is_packed else file.tell()
                if length > self._file["fingerprint"][0]:
                    known = fingerprint(io.BytesIO(head) if is_packed else file, length)
                    self._file["fingerprint"] = known
                yield from delivered(splitter.push(transcode(data, False)))
            elif time.monotonic() > leave_at:
                if is_live and self._is_replaced_by_a_copy():
                    return self._path
                if file.tell():
                    yield from delivered(splitter.push(transcode(b"", True), ended=True))
                self._leave_file()
                return None
            elif is_packed or _has_successor(self._path, file) or self._has_unread(file):
                leave_at = min(leave_at, time.monotonic() + _GRACE_SECONDS)
                time.sleep(_POLL_SECONDS)
            else:
                yield from self._pause()

    def _is_replaced_by_a_copy(self) -> bool:
        """As rsync leaves it. After a rotation, the old file is still there under another name."""
        inodes = {each.path.stat().st_ino for each in rotation.rotated_files(self._path)}
        is_rotated = self._file["inode"] in inodes or not self._file["offset"]
        return not is_rotated and rotation.goes_on_from(self._path, self._file)

    def _has_unread(self, file: Any) -> bool:
        """Whether a rotated file has come after this one, though the log itself is empty."""
        if self._path.exists() and os.path.samestat(self._path.stat(), os.fstat(file.fileno())):
            return False
        return self._next_file([*self._passed, self._file["head"]]) != self._path

    def _after_truncation(self) -> Generator[Delivery, None, Path | None]:
        """The rows that came since the last read may be in a copy, or be written again."""
        deadline = time.monotonic() + _REWRITING_SECONDS
        while not (found := rotation.find_again(self._path, self._file)):
            if time.monotonic() > deadline:
                # A copy that is shorter than what was read holds nothing new.
                if not self._leave_file():
                    yield self._lost("was truncated and no copy of it is there")
                return None
            time.sleep(_POLL_SECONDS)
        return found
