"""Opens a file or standard input, whatever its format, and reads it in flat memory."""

import codecs
import gzip
import io
import os
import re
import stat
import sys
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import pyarrow as pa

from incremental_info._data.threads import WORKERS
from incremental_info._reading.blocks import Block, InputError, Request
from incremental_info._reading.splitter import Piece, Splitter

CHUNK = 1 << 21
_PACKED = re.compile(rb"(?P<bz2>BZh[1-9]1AY&SY)|(?P<zstd>\x28\xb5\x2f\xfd)")
_COLUMNAR = (b"PAR1\x15", b"ARROW1\0", b"\xff\xff\xff\xff")


def name_of(path: str) -> str:
    return "standard input" if path == "-" else path


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Put the input's name before whatever is found wrong with it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name_of(path)}: {error}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{name_of(path)}: the gzip data is damaged or cut short") from None


def transcoder(encoding: str | None, lenient: bool) -> Callable[[bytes, bool], bytes]:
    """A function from the next bytes, and whether they are the last, to UTF-8."""
    if encoding is None:
        return lambda data, ended: data
    decoder = codecs.getincrementaldecoder(encoding)("replace" if lenient else "strict")

    def transcode(data: bytes, ended: bool) -> bytes:
        try:
            text = decoder.decode(data, ended).encode()
            # A byte that UTF-8 never has makes a fault of just the row that holds it.
            return text.replace("\N{REPLACEMENT CHARACTER}".encode(), b"\xff") if lenient else text
        except UnicodeError:
            raise InputError(f"this is not {encoding} text: try another --encoding") from None

    return transcode


def open_input(path: str) -> io.BufferedReader:
    return open(sys.stdin.fileno(), "rb", closefd=False) if path == "-" else open(path, "rb")


def is_regular(file: io.BufferedReader) -> bool:
    return stat.S_ISREG(os.fstat(file.fileno()).st_mode)


@contextmanager
def on_disk(file: io.BufferedReader) -> Iterator[io.BufferedReader]:
    """The file itself or, for a pipe, a temporary copy: either can be read from any place."""
    if is_regular(file):
        yield file
        return
    import shutil
    import tempfile

    with tempfile.TemporaryFile() as spool:
        shutil.copyfileobj(file, spool)
        spool.seek(0)
        with open(spool.fileno(), "rb", closefd=False) as copy:
            yield copy


def _chunk_for(columns: int) -> int:
    """Each column of each block has a fixed cost, so a wide file is read in larger blocks."""
    return min(max(CHUNK, columns << 14), 8 * CHUNK)


def _pieces(
    file: io.BufferedReader, request: Request, start: int, encoding: str | None
) -> Iterator[Piece | None]:
    """None stands for a stretch of input in which no record ended."""
    live = not is_regular(file)
    stream: Any = file
    if file.peek(1)[:1] == b"\x1f":
        # A pipe's `read` would wait for a full buffer.
        stream = gzip.GzipFile(fileobj=SimpleNamespace(read=file.read1) if live else file)
    elif packed := _PACKED.match(file.peek(10)):
        stream = pa.CompressedInputStream(file, packed.lastgroup)
    if stream is not file:
        request = request._replace(on_unfinished_line=None)
    splitter, ended = Splitter(request, start), False
    transcode = transcoder(encoding, request.lenient)
    while not ended:
        try:
            data = stream.read1(CHUNK) if live else stream.read(_chunk_for(splitter.columns_read))
        except (OSError, EOFError, zlib.error):
            if stream is file:
                raise
            raise InputError("the compressed data is damaged or cut short") from None
        ended = not data
        yield from (pieces := splitter.push(transcode(data, ended), ended=ended))
        if not pieces:
            yield None


def _parsed_ahead(pieces: Iterable[Piece | None]) -> Iterator[tuple[Block, int]]:
    waiting: deque[tuple[Future[Block], int]] = deque()
    pool = ThreadPoolExecutor(WORKERS)
    try:
        for piece in pieces:
            if piece:
                waiting.append((pool.submit(piece.parse), piece.end))
            # What is ready does not wait for the end of a line that may have none.
            while len(waiting) > (WORKERS + 1 if piece else 0):
                future, end = waiting.popleft()
                yield future.result(), end
        for future, end in waiting:
            yield future.result(), end
    finally:
        # An abandoned reader may be collected on a worker's thread, which cannot wait for itself.
        pool.shutdown(wait=False, cancel_futures=True)


def _columnar(file: io.BufferedReader, request: Request, start: int) -> Iterator[tuple[Block, int]]:
    from incremental_info._reading.columnar import columnar_blocks

    with on_disk(file) as whole:  # Such a file is read from its end.
        rows = 0
        for block in columnar_blocks(whole, request):
            rows += block.length
            if rows > start:
                yield block, rows


def blocks_from(
    file: io.BufferedReader, request: Request, encoding: str | None, start: int = 0
) -> Iterator[tuple[Block, int]]:
    """Each block, faults and all, with the position to `start` from to go on after it."""
    if file.peek(7).startswith(_COLUMNAR):
        return _columnar(file, request, start)
    pieces = _pieces(file, request, start, encoding)
    if is_regular(file):
        return _parsed_ahead(pieces)
    return ((piece.parse(), piece.end) for piece in pieces if piece)


def refuse_faults(block: Block) -> None:
    if block.faults:
        line, message, _ = min(block.faults)
        raise InputError(f"{block.unit} {line}: {message}")
