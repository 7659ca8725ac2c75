"""A growing file, through rotation, truncation, replacement, edits and half-written lines."""

import gzip
import io
import math
import os
import time
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from incremental_info._data.types import State
from incremental_info._reading.blocks import InputError, Notice, Request
from incremental_info._reading.rows import RowReader
from incremental_info._reading.splitter import Piece, Splitter
from incremental_info._sources import identity
from incremental_info._sources.files import CHUNK, is_regular, transcoder
from incremental_info._sources.identity import FinishedFile, Position
from incremental_info._sources.rotation import Folder
from incremental_info._sources.source import Deliveries, Delivery, Gap, Outage
from incremental_info._state.structs import from_state, to_state

_POLL_SECONDS = 0.05
# A writer may add a few more lines to a file after it has been rotated.
_GRACE_SECONDS = 0.5
# A file that is being written again in place may take this long to get back to where it was.
_REWRITING_SECONDS = 1.0
_MISSING_SECONDS = 5.0

# Ends with the file to go on with from the position, if there is one.
Steps = Generator[Delivery | None, None, Path | None]


def _has_successor(path: Path, file: Any) -> bool:
    """Until the new file has something in it, the writer may still be on the old one."""
    try:
        current = path.stat()
    except FileNotFoundError:
        return False
    return current.st_size > 0 and not os.path.samestat(current, os.fstat(file.fileno()))


class FollowedFile(NamedTuple):
    """The source for `--follow`."""

    address: str
    encoding: str | None

    @property
    def name(self) -> str:
        return Path(self.address).name

    @property
    def ends(self) -> bool:
        return False

    @property
    def blocks_while_silent(self) -> bool:
        return False

    def own_position(self, positions: Sequence[State], notice: Notice) -> State | None:
        """A file is known by its content, as it may have moved."""
        path, saved = Path(self.address), [(from_state(Position, x), x) for x in positions]
        can_look = path.parent.is_dir() and (path.is_file() or not path.exists())
        alike = (x for at, x in saved if can_look and at.fingerprint[0] and Folder(path, at).own)
        here = (x for at, x in saved if at.place in (os.path.abspath(path), None))
        if not (found := next(alike, None) or next(here, None)) and saved:
            notice(f"the state was saved on {saved[0][0].place}; this file's rows add to those")
        return found

    def deliveries(self, reader: RowReader, position: State | None, notice: Notice) -> Deliveries:
        if not position:
            os.stat(self.address)  # A wrong name is refused before anything is served.
        start = from_state(Position, position) if position else Position(None)
        return Follower(Path(self.address), reader.request, self.encoding, start, notice).run()


class Follower:
    """One run over a followed file and its rotated copies."""

    def __init__(
        self, path: Path, request: Request, encoding: str | None, start: Position, notice: Notice
    ) -> None:
        self._path, self._request, self._encoding, self._notice = path, request, encoding, notice
        self._at, start.place = start, os.path.abspath(path)
        self._seen_at, self._is_down = time.monotonic(), False

    def _delivery(self, interruption: Gap | Outage | None = None) -> Delivery:
        return Delivery(None, to_state(self._at), interruption=interruption)

    def _folder(self) -> Folder:
        return Folder(self._path, self._at)

    def _leave_file(self, folder: Folder, *, was_finished: bool) -> Iterator[Delivery]:
        at, own = self._at, folder.own
        finished = []
        if own and own is not folder.live:
            finished = [own.known(own.size if was_finished else None)]
        elif at.marks and at.offset > len(at.header):
            finished = [FinishedFile(at.marks, at.inode)]
        doubts, passed = list(folder.doubts()), folder.passed(finished)
        self._at = Position(at.place, header=at.header, passed=passed, style=folder.style)
        yield from (self._delivery(Gap(0, doubt)) for doubt in doubts)

    def _lines_of_the_log(self) -> Iterator[bytes]:
        transcode, rest = transcoder(self._encoding, lenient=True), b""
        with self._path.open("rb") as file:
            while data := file.read(CHUNK):
                *lines, rest = (rest + transcode(data, False)).split(b"\n")
                yield from lines

    def _after_losing_the_file(self, what: str) -> Steps:
        """No file holds all that was read. The log may be that file, edited."""
        folder, at = self._folder(), self._at
        end = (
            identity.end_of_known_lines(self._lines_of_the_log(), at.last_lines)
            if folder.live
            else None
        )
        if end is not None:
            self._notice(
                f"{self._path} was edited; it is read on from the rows that were read last"
            )
            at.offset, at.fingerprint = end, (0, 0)
            return self._path
        yield from self._leave_file(folder, was_finished=False)
        if at.offset > len(at.header):
            yield self._delivery(
                Gap(
                    0,
                    f"{self._path} {what}, so any rows that were written after the last read are "
                    "lost, and any old ones that it still holds are counted again",
                )
            )
        return None

    def _find_again(self, what: str) -> Steps:
        if own := self._folder().own:
            return own.path
        return (yield from self._after_losing_the_file(what)) if self._at.fingerprint[0] else None

    def _next_file(self) -> Generator[Delivery, None, Path]:
        """The oldest rotated file that has not been read, or else the log itself."""
        yield from self._leave_file(folder := self._folder(), was_finished=False)
        if not (unread := folder.unread()):
            return self._path
        if folder.may_be_a_copy(unread[0]):
            text = f"{unread[0].path} begins as another does: if it is a copy, its rows count twice"
            yield self._delivery(Gap(0, text))
        return unread[0].path

    def run(self) -> Deliveries:
        if self._at.passed is None:
            self._at.passed = self._folder().older_than_own()
        gone = "is not the file that the state was saved on, which is gone"
        path = (yield from self._find_again(gone)) if self._at.fingerprint[0] else None
        while True:
            path = path or (yield from self._next_file())
            try:
                file = identity.open_log(path) if path != self._path else path.open("rb", 0)
            except FileNotFoundError:
                yield from self._pause()
                path = (yield from self._find_again(gone)) if self._at.fingerprint[0] else None
                continue
            if self._is_down:
                yield self._outage(False)
            with file:
                path = yield from self._read(file, is_live=path == self._path)

    def _pause(self) -> Deliveries:
        """There is nothing to read. A log that stays away for a while is an outage."""
        self._seen_at = time.monotonic() if self._path.exists() else self._seen_at
        if (is_down := time.monotonic() > self._seen_at + _MISSING_SECONDS) != self._is_down:
            yield self._outage(is_down)
        yield None
        time.sleep(_POLL_SECONDS)

    def _outage(self, is_down: bool) -> Delivery:
        self._is_down = is_down
        return self._delivery(Outage(f"{self._path} is not there" if is_down else None))

    def _note_start(self, file: Any, start: bytes, data: bytes) -> bytes:
        """Gives the file's start, as far as it has been seen."""
        at, is_packed = self._at, isinstance(file, gzip.GzipFile)
        if len(start) < identity.start_length(start):
            start = (start + data)[: identity.start_length(start + data)]
            at.marks = identity.marks_of(start)
        # Seeking in a gzip file means unpacking it again, so its start has to do.
        if (length := len(start) if is_packed else file.tell()) > at.fingerprint[0]:
            at.fingerprint = identity.fingerprint(io.BytesIO(start) if is_packed else file, length)
        return start

    def _delivered(self, splitter: Splitter, pieces: list[Piece]) -> Iterator[Delivery]:
        at = self._at
        at.header = splitter.header or at.header
        for piece in pieces:
            at.offset, at.last_lines = piece.end, identity.last_lines_of(at.last_lines, piece.text)
            yield Delivery(piece.parse(), to_state(at))

    def _read(self, file: Any, *, is_live: bool) -> Steps:
        if not is_regular(file) or (start := file.read(4)) == b"PAR1" or start[:1] == b"\x1f":
            raise InputError("only a plain text file can be followed: leave out --follow")
        file.seek(0)
        at, start, leave_at = self._at, b"", math.inf
        splitter = Splitter(self._request, at.offset, spare_header=at.header)
        transcode = transcoder(self._encoding, lenient=True)
        at.inode = os.fstat(file.fileno()).st_ino
        yield self._delivery()
        while True:
            data = file.read(CHUNK)
            if is_live and not identity.continues(file, at.fingerprint):
                return (yield from self._after_truncation())
            # Rows may have come and been copied away while the log seemed to have none.
            if data and is_live and self._is_the_log(file) and self._has_unread(file):
                return None
            if data:
                start, leave_at = self._note_start(file, start, data), math.inf
                yield from self._delivered(splitter, splitter.push(transcode(data, False)))
            elif time.monotonic() > leave_at:
                if same := (yield from self._after_replacement(file, is_live=is_live)):
                    return same
                if file.tell() and not (is_live and self._is_the_log(file)):
                    yield from self._delivered(
                        splitter, splitter.push(transcode(b"", True), ended=True)
                    )
                yield from self._leave_file(self._folder(), was_finished=True)
                return None
            elif not is_live or _has_successor(self._path, file) or self._has_unread(file):
                if not is_live and not (self._folder().live or self._has_unread(file)):
                    yield from self._pause()
                    continue
                leave_at = min(leave_at, time.monotonic() + _GRACE_SECONDS)
                time.sleep(_POLL_SECONDS)
            else:
                yield from self._pause()

    def _is_the_log(self, file: Any) -> bool:
        try:
            return os.path.samestat(self._path.stat(), os.fstat(file.fileno()))
        except FileNotFoundError:
            return False

    def _after_replacement(self, file: Any, *, is_live: bool) -> Steps:
        """The file may live on as a longer copy, as rsync leaves it, or as an edited one."""
        folder, at = self._folder(), self._at
        if (own := folder.own) and own.inode != at.inode and own.size > file.tell():
            return own.path
        if not is_live or self._is_the_log(file) or not folder.live or (own and own.style):
            return None
        if at.offset > len(at.header) and identity.goes_on_from(self._path, at):
            return self._path
        is_edited = identity.end_of_known_lines(self._lines_of_the_log(), at.last_lines) is not None
        return (yield from self._after_losing_the_file("was replaced")) if is_edited else None

    def _has_unread(self, file: Any) -> bool:
        """Whether a rotated file has come after this one, though the log itself has no rows."""
        if self._is_the_log(file) and self._at.offset > len(self._at.header):
            return False
        return bool(self._folder().unread())

    def _after_truncation(self) -> Steps:
        """The rows that came since the last read may be in a copy, or be written again."""
        deadline = time.monotonic() + _REWRITING_SECONDS
        while not (folder := self._folder()).own and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return (folder.own and folder.own.path) or (
            yield from self._after_losing_the_file("was truncated and no whole copy of it is there")
        )
