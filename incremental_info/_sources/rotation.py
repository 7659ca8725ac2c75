"""A log's rotated files: which there are, in what order, and which have been read."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from incremental_info._sources.identity import (
    UNREADABLE,
    FinishedFile,
    Position,
    begins_with,
    goes_on_from,
    is_telling,
    marks_of,
    open_log,
    read_start,
    shared_length,
)

# A number, a date or a time, however it is spelled.
_STAMP = r"([._@-]\d(?:[\d._:+ -]|T|Z|UTC)*?)"
_DATE = re.compile(r"20\d\d[-_.]?[01]\d[-_.]?[0-3]\d")
# A file may be hidden for a moment while it is renamed, and a copy may outlive its original.
_MOST_GONE_REMEMBERED = 5


class File(NamedTuple):
    """A file that may belong to the log."""

    path: Path
    inode: int
    # Unpacked, as `start` is.
    size: int
    start: bytes
    modified: int
    # The shape of the number or date in its name; None if it is not named as a rotated file is.
    style: str | None

    def known(self, size: int | None = None) -> FinishedFile:
        return FinishedFile(marks_of(self.start), self.inode, size)


def _style(log: Path, name: str) -> str | None:
    """For log.csv: log.csv.1, log.csv-20240131, log.1, log-2024-01-31.csv; gzipped or not."""
    stem, suffix = re.escape(log.stem), re.escape(log.suffix)
    for pattern in (f"{stem}{suffix}{_STAMP}", f"{stem}{_STAMP}{suffix}", f"{stem}{_STAMP}"):
        if match := re.fullmatch(rf"{pattern}(\.gz)?", name):
            return re.sub(r"\d+", lambda x: "#" if len(x[0]) < 4 else "####", match[1])
    return None


def _age(file: File) -> tuple[int, int]:
    """In a tie, a date counts up and a small number down, as logrotate has them."""
    numbers = re.findall(r"\d+", file.path.name) or ["0"]
    is_dated = any(len(each) >= 4 for each in numbers)
    return file.modified, int("".join(numbers)[-18:]) if is_dated else -int(numbers[-1])


@lru_cache(256)
def _start_and_size(path: Path, size: int, *version: int) -> tuple[bytes, int]:
    with open_log(path) as file:
        start = read_start(file)
    if path.suffix == ".gz":
        with path.open("rb") as packed:
            packed.seek(-4, os.SEEK_END)
            size = int.from_bytes(packed.read(4), "little")
    return start, size


def _files_like(log: Path) -> list[File]:
    """Those whose names begin as the log's does, and that are not empty; oldest first."""
    found = []
    for path in (each for each in log.parent.iterdir() if each.name.startswith(log.stem)):
        with suppress(*UNREADABLE):
            # While a file is being compressed, it is there twice.
            if path.is_file() and not (path.suffix == ".gz" and path.with_suffix("").exists()):
                stat = path.stat()
                start, size = _start_and_size(path, stat.st_size, stat.st_ino, stat.st_ctime_ns)
                found.append(
                    File(path, stat.st_ino, size, start, stat.st_mtime_ns, _style(log, path.name))
                )
    return sorted((each for each in found if each.start), key=_age)


class Folder:
    """The files around a log at one moment, sorted out by what a position says of them."""

    def __init__(self, log: Path, position: Position) -> None:
        self._log, self._position, files = log, position, _files_like(log)
        self.live = next((each for each in files if each.path == log), None)
        self._others = [each for each in files if each is not self.live]
        # Each known file is matched with one at most, so that two alike are not taken for one.
        self._read: dict[File, FinishedFile] = {}
        self._gone: list[FinishedFile] = []
        self.own = self._same_file()
        for known in sorted(position.passed or (), key=lambda each: -each.marks[-1][0]):
            if file := self._match(known):
                self._read[file] = known
            else:
                self._gone.append(known)
        # A backup may have been given the inode of a file that lives on elsewhere.
        own, copy = self.own, self._longest_copy()
        if copy and (not own or (copy.size > own.size and is_telling(own.start))):
            self.own = copy

    def _same_file(self) -> File | None:
        inode = self._position.inode if self._position.fingerprint[0] else None
        files = (x for x in (self.live, *self._others) if x and x.inode == inode)
        return next((each for each in files if goes_on_from(each.path, self._position)), None)

    def _match(self, known: FinishedFile) -> File | None:
        free = [x for x in self._others if x not in self._read and x is not self.own]
        alike, length = [x for x in free if begins_with(x.start, known.marks)], known.marks[-1][0]
        if alike and known.inode is not None and not is_telling(alike[0].start[:length]):
            # Another file may begin so too, so it must be no longer, and be the same or packed.
            alike = [x for x in alike if x.inode == known.inode or x.path.suffix == ".gz"]
            alike = [each for each in alike if len(each.start) == length]
        return min(alike, key=lambda each: each.inode != known.inode, default=None)

    def _longest_copy(self) -> File | None:
        """Of the file that was being read, unless no more than its header was."""
        position = self._position
        if position.fingerprint[0] <= len(position.header):
            return None
        files = [x for x in (self.live, *self._others) if x and x not in self._read]
        copies = [each for each in files if goes_on_from(each.path, position)]
        if copies and not is_telling(copies[0].start[: position.fingerprint[0]]):
            return min(copies, key=_age)  # A later file may begin alike.
        return max(copies, key=lambda each: each.size, default=None)

    def _shared(self, file: File) -> bytes:
        """The most that it is seen to share with a file that holds all of it."""
        longer = [x for x in (self.live, self.own) if x and x is not file and x.size >= file.size]
        longer += [
            x
            for x in self._others
            if (x.size, x in self._read, _age(file)) > (file.size, False, _age(x))
        ]
        if any(each.start.startswith(file.start) for each in longer):
            return file.start
        marks = [each.marks for each in self._gone] + [self._position.marks] * (not self.own)
        lengths = (shared_length(x, file.start) for x in marks if x and x[-1][0] >= len(file.start))
        return file.start[: max(lengths, default=0)]

    def _is_rotated(self, file: File) -> bool:
        """log-2.csv may be another worker's live log, unless this one is rotated so."""
        name, log = file.path.name, self._log
        is_plain = name.startswith(log.name) or _DATE.match(name, len(log.stem) + 1)
        return file.style is not None and bool(is_plain or file.style == self.style)

    @property
    def style(self) -> str | None:
        """That of the log's rotated files, where their names alone would leave a doubt."""
        is_telling_name = self.own and not self.own.path.name.startswith(self._log.name)
        return (self.own.style if self.own and is_telling_name else None) or self._position.style

    def _new(self) -> Iterator[File]:
        return (each for each in self._others if each not in self._read and each is not self.own)

    def unread(self) -> list[File]:
        """Oldest first. A copy of another file is none."""
        return [x for x in self._new() if self._is_rotated(x) and not is_telling(self._shared(x))]

    def may_be_a_copy(self, file: File) -> bool:
        """Of an unread file that begins as another does, with rows too plain to tell."""
        return self._shared(file).count(b"\n") > 1

    def doubts(self) -> Iterator[str]:
        """What may hold rows that will not be read."""
        for file in self._new():
            is_numbered = re.search(r"\d", file.path.name.removeprefix(self._log.name))
            is_like_a_log = file.path.name.startswith(self._log.name) and is_numbered
            if file.style is None and is_like_a_log and not self._shared(file):
                yield f"{file.path} is not read, as it is not named or packed as a log is"
        for file, known in self._read.items():
            if known.size is not None and file.size > known.size:
                yield f"{file.path} has grown since it was read, and its new rows are missed"

    def passed(self, finished: Sequence[FinishedFile] = ()) -> list[FinishedFile]:
        """All that need no reading from now on, with the files just `finished`."""
        # A copy of a file that is still to be read must not pass for that file.
        to_come = [*self.unread(), *filter(None, [self.live])]
        others = [
            x.known() for x in self._new() if not any(y.start.startswith(x.start) for y in to_come)
        ]
        read = [
            x.known(None if known.size is None else max(x.size, known.size))
            for x, known in self._read.items()
        ]
        return [*self._gone[-_MOST_GONE_REMEMBERED:], *read, *others, *finished]

    def older_than_own(self) -> list[FinishedFile]:
        """What is taken for read where nobody has noted it: all, if the file in hand is the log."""
        return [each.known() for each in takewhile(lambda x: x is not self.own, self._others)]
