"""Knows a log by its content, under whatever name, and how far it has been read."""

import gzip
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from msgspec import Struct

from incremental_info._reading.lines import LONGEST_RECORD

UNREADABLE = (OSError, EOFError, zlib.error)
_ENDS = 4096
# A file's start is its first line, which may be a header of any width, and so many bytes more.
_PAST_THE_HEADER = 1 << 16
# Rows that pack into fewer bytes, as a few labels in turn do, could be alike by coincidence.
_TELLING_BYTES = 150
# So many of the last lines are remembered. Half of them, running, are to be found after an edit.
LAST_LINES = 48

# The CRC-32 of a file's first so many bytes, at ever wider steps.
Marks = tuple[tuple[int, int], ...]


class FinishedFile(Struct, frozen=True):
    """A rotated file that needs no reading."""

    marks: Marks
    inode: int | None = None
    # How many bytes of it were read, if it was.
    size: int | None = None


class Position(Struct):
    """How far a log has been read, and what identifies its content."""

    # The log's path. A saved position without one fits any.
    place: str | None
    # In bytes of UTF-8 text.
    offset: int = 0
    # How many of the file's own bytes have been seen, and a checksum of both ends of them.
    fingerprint: tuple[int, int] = (0, 0)
    # The rest is noted only of a log that is followed.
    inode: int | None = None
    marks: Marks = ()
    last_lines: tuple[int, ...] = ()
    # The last header, for a successor that has none of its own.
    header: bytes = b""
    passed: list[FinishedFile] | None = None
    # How the log's rotated files are named.
    style: str | None = None


def open_log(path: Path) -> Any:
    """Unbuffered, since a buffer would go on showing what a truncation has removed."""
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb", buffering=0)


def fingerprint(file: BinaryIO, length: int) -> tuple[int, int]:
    position, span = file.tell(), min(length, _ENDS)
    file.seek(0)
    head = file.read(span)
    file.seek(length - span)
    tail = file.read(span)
    file.seek(position)
    return length, zlib.crc32(head + tail)


def continues(file: BinaryIO, known: tuple[int, int]) -> bool:
    """Whether it still begins with the bytes of that fingerprint."""
    return fingerprint(file, known[0]) == known


def goes_on_from(path: Path, position: Position) -> bool:
    try:
        with open_log(path) as file:
            return continues(file, position.fingerprint)
    except UNREADABLE:
        return False


def start_length(data: bytes) -> int:
    """Of the start of a file that begins with these bytes, or more if they are too few to tell."""
    return (data.find(b"\n", 0, LONGEST_RECORD) + 1 or LONGEST_RECORD) + _PAST_THE_HEADER


def read_start(file: BinaryIO) -> bytes:
    data = b""
    while len(data) < start_length(data) and (more := file.read(2 * _PAST_THE_HEADER)):
        data += more
    return data[: start_length(data)]


def marks_of(start: bytes) -> Marks:
    marks, header, length, crc = [], start.find(b"\n") + 1, 0, 0
    while length < len(start):
        end = min(len(start), max(header, length) + max(8, (length - header) // 4))
        length, crc = end, zlib.crc32(start[length:end], crc)
        marks.append((length, crc))
    return tuple(marks)


def shared_length(marks: Marks, start: bytes) -> int:
    """How far a file's start is seen to be that of the marked file; 0 if the two differ."""
    length, crc = max((mark for mark in marks if mark[0] <= len(start)), default=(0, 0))
    return length if zlib.crc32(start[:length]) == crc else 0


def begins_with(start: bytes, marks: Marks) -> bool:
    return bool(marks) and shared_length(marks, start) == marks[-1][0]


def is_telling(start: bytes) -> bool:
    """Whether another file can begin with these bytes only by being a copy."""
    return len(zlib.compress(start.partition(b"\n")[2], 1)) >= _TELLING_BYTES


def last_lines_of(earlier: Sequence[int], text: bytes) -> tuple[int, ...]:
    """The checksums of the last lines, once these whole ones have been read too."""
    lines = text.rsplit(b"\n", LAST_LINES + 1)[:-1][-LAST_LINES:]
    return (*earlier, *map(zlib.crc32, lines))[-LAST_LINES:]


def end_of_known_lines(lines: Iterable[bytes], last_lines: Sequence[int]) -> int | None:
    """Where, in an edited text, the lines that were read last now end; None if that is unclear."""
    run, known = max(1, len(last_lines) // 2 - 1), set(last_lines)
    runs = [tuple(last_lines[at : at + run]) for at in range(len(last_lines) - run + 1)]
    if len(set(runs)) < len(runs) or len(runs) < 4:
        return None
    ends_at, found, offset = {each: at + run for at, each in enumerate(runs)}, Counter[int](), 0
    latest: tuple[int, ...] = ()
    end, left = None, list[int]()
    for line in lines:
        offset, crc = offset + len(line) + 1, zlib.crc32(line)
        latest = (*latest, crc)[-run:] if crc in known else ()
        if (place := ends_at.get(latest)) is not None:
            end, left = offset, list(last_lines[place:])
            found[place] += 1
        elif crc in left:  # It comes after the line that was edited.
            end, left = offset, left[left.index(crc) + 1 :]
    return end if found and max(found.values()) == 1 else None
