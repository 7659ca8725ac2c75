"""A log's rotated files: which there are, in what order, and which have been read."""

import gzip
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from incremental_info._data.types import State
from incremental_info._sources.deliveries import continues

HEAD = 4096
_STAMP = r"([._-]\d[\d._T:-]*?)"
_UNREADABLE = (OSError, EOFError, zlib.error)


def open_log(path: Path) -> Any:
    """Unbuffered, since a buffer would go on showing what a truncation has removed."""
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb", buffering=0)


class Rotated(NamedTuple):
    path: Path
    # Its first bytes, by which it is known under any name.
    head: bytes
    # Its name without its number or date. Files of another style are another writer's.
    style: str


def _style(path: Path, name: str) -> str | None:
    """For log.csv: log.csv.1, log.csv-20240131, log.1, log-2024-01-31.csv; gzipped or not."""
    stem, suffix = re.escape(path.stem), re.escape(path.suffix)
    for pattern in (f"{stem}{suffix}{_STAMP}", f"{stem}{_STAMP}{suffix}", f"{stem}{_STAMP}"):
        if match := re.fullmatch(rf"{pattern}(\.gz)?", name):
            return pattern + re.sub(r"\d+", lambda x: "#" if len(x[0]) < 4 else "####", match[1])
    return None


def _age(path: Path) -> tuple[int, int]:
    """In a tie, a date counts up and a small number down, as logrotate has them."""
    number = int("".join(re.findall(r"\d", path.name))[-18:])
    last = int(re.findall(r"\d+", path.name)[-1])
    return path.stat().st_mtime_ns, number if re.search(r"\d{4}", path.name) else -last


def rotated_files(path: Path) -> list[Rotated]:
    """Those that are not empty, oldest first."""
    found = []
    for other in path.parent.iterdir():
        if (style := _style(path, other.name)) and other.is_file():
            try:
                with open_log(other) as file:
                    found.append((_age(other), Rotated(other, file.read(HEAD), style)))
            except _UNREADABLE:
                continue
    # While a file is being compressed, it is there twice.
    names = {each.path for _, each in found}
    return [
        each
        for _, each in sorted(found)
        if each.head and not (each.path.suffix == ".gz" and each.path.with_suffix("") in names)
    ]


def begin_alike(one: bytes, other: bytes) -> bool:
    return bool(one and other) and (one.startswith(other) or other.startswith(one))


def sort_out(
    files: Sequence[Rotated], heads: Sequence[bytes]
) -> tuple[list[Rotated], list[Rotated]]:
    """The files that begin with these heads, one for each; and the others."""
    known: list[Rotated] = []
    others: list[Rotated] = []
    left = sorted(heads, key=len, reverse=True)
    for file in files:
        head = next((head for head in left if begin_alike(head, file.head)), None)
        (others if head is None else known).append(file)
        if head is not None:
            left.remove(head)
    return known, others


def is_usual_style(path: Path, file: Rotated) -> bool:
    """Whether it is rotated beyond doubt; log-2.csv might be another worker's live log."""
    return file.path.name.startswith(path.name)


def goes_on_from(path: Path, position: State) -> bool:
    try:
        with open_log(path) as file:
            return continues(file, position)
    except _UNREADABLE:
        return False


def find_again(path: Path, position: State) -> Path | None:
    """The file that was being read, which may have been rotated to a name like its own."""
    siblings = sorted(other for other in path.parent.iterdir() if other.name.startswith(path.stem))
    inodes: dict[Path, int] = {}
    for each in (path, *siblings):
        with suppress(FileNotFoundError):
            inodes |= {each: each.stat().st_ino} if each.is_file() else {}
    # Every log begins alike, so where little was read, only the inode tells them apart.
    candidates = sorted(inodes, key=lambda each: inodes[each] != position.get("inode"))
    return next((each for each in candidates if goes_on_from(each, position)), None)
