"""What a source hands to a monitor, and the sources that come to an end."""

import os
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from incremental_info._data.types import State
from incremental_info._reading.blocks import Block, InputError, Request
from incremental_info._sources.files import blocks_from, is_regular, open_input

_SPAN = 4096


class Loss(NamedTuple):
    # 0 for a gap of unknown size.
    rows: int
    text: str


class Outage(NamedTuple):
    # None once it is over.
    text: str | None
    # How long rows were kept from coming; the stream's clock is not to count that as silence.
    seconds: float = 0


class Delivery(NamedTuple):
    # None if there is nothing but a position.
    block: Block | None
    # Where to go on from, once the block is counted.
    position: State | None
    # Names the place of a fault, where a line number would not do.
    place: Callable[[int], str] | None = None
    trouble: Loss | Outage | None = None


def fingerprint(file: BinaryIO, length: int) -> tuple[int, int]:
    """Tells whether a file still begins with the same `length` bytes, by both ends of them."""
    position, span = file.tell(), min(length, _SPAN)
    file.seek(0)
    head = file.read(span)
    file.seek(length - span)
    tail = file.read(span)
    file.seek(position)
    return length, zlib.crc32(head + tail)


def continues(file: BinaryIO, position: State) -> bool:
    return fingerprint(file, position["fingerprint"][0]) == tuple(position["fingerprint"])


def read_to_end(
    path: str, request: Request, encoding: str | None, position: State | None
) -> Iterator[Delivery]:
    """A file or a pipe. A pipe cannot be read again, so it has no position."""
    with open_input(path) as file:
        if not is_regular(file):
            yield from (Delivery(block, None) for block, _ in blocks_from(file, request, encoding))
            return
        if position and not continues(file, position):
            raise InputError(
                "this is not the file that the state was saved on, nor that file grown: "
                "name another --state, or use --follow for a log that is rotated"
            )
        known = fingerprint(file, os.fstat(file.fileno()).st_size)
        for block, end in blocks_from(
            file, request, encoding, position["offset"] if position else 0
        ):
            yield Delivery(block, {"offset": end, "fingerprint": known})
