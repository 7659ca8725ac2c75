"""The body of a post as JSON Lines, however its sender has packed and framed the rows."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec
import pyarrow as pa

from incremental_info._reading.blocks import InputError

LARGEST_BODY = 10 << 20
# For each content encoding, Arrow's codec. That for gzip also reads zlib, which HTTP calls deflate.
CODECS = {"identity": None, "gzip": "gzip", "x-gzip": "gzip", "deflate": "gzip", "zstd": "zstd"}

# Only finds where a value ends, so numbers stay text. Unlike msgspec, it takes NaN.
_SCANNER = json.JSONDecoder(parse_int=str, parse_float=str)
_SPACE = re.compile(r"[ \t\r\n]*")
_NOT_ONE_TO_A_LINE = re.compile(rb"\}[ \t]*\{|\n[^{\r\n]")
_ON_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")


class TooLarge(Exception):
    """The body is over the limit, as sent or once it is decoded."""


def decoded(body: bytes, encoding: str) -> bytes:
    if codec := CODECS[encoding]:
        try:
            body = pa.input_stream(pa.BufferReader(body), codec).read(LARGEST_BODY + 1)
        except (OSError, pa.ArrowException):
            raise InputError(f"the body is not {encoding} data, or is cut short") from None
    if len(body) > LARGEST_BODY:
        raise TooLarge
    return body


def _after_space(text: str, place: int) -> int:
    return _SPACE.match(text, place).end()  # type: ignore[union-attr]


def _values_in(text: str, separator: str = "") -> Iterator[str]:
    """Each as it is spelled. Raises ValueError at the first that is not JSON."""
    start = _after_space(text, 0)
    while start < len(text):
        end = _SCANNER.raw_decode(text, start)[1]
        yield text[start:end]
        start = _after_space(text, end)
        if start < len(text) and not text.startswith(separator, start):
            raise ValueError(f"expected {separator!r} at character {start + 1}")
        start = _after_space(text, start + len(separator))


def _split(data: bytes, separator: str = "") -> list[bytes]:
    """Bytes that are not UTF-8 pass through, and make their own row a bad one."""
    values = _values_in(data.decode(errors="surrogateescape"), separator)
    return [each.encode(errors="surrogateescape") for each in values]


def _elements(array: bytes) -> list[bytes]:
    with suppress(msgspec.DecodeError, RecursionError):
        return [*map(bytes, msgspec.json.decode(array, type=list[msgspec.Raw]))]
    try:
        if not array.endswith(b"]"):
            raise ValueError("it has no end")
        return _split(array[1:-1], ",")
    except (ValueError, RecursionError) as error:
        raise InputError(f"the body is not a JSON array ({error})") from None


def _objects(data: bytes) -> list[bytes]:
    """They may be run together, or spread over lines. A line that is not JSON stays as it is."""
    with suppress(ValueError, RecursionError):
        return _split(data)
    lines = data.splitlines()
    return [row for line in lines for row in _objects(line) or [b""]] if lines[1:] else [data]


def as_lines(body: bytes) -> bytes:
    body = body.removeprefix(b"\xef\xbb\xbf").strip()
    is_array = body.startswith(b"[")
    if not (is_array or _NOT_ONE_TO_A_LINE.search(body)):
        return body + b"\n"
    rows = _elements(body) if is_array else _objects(body)
    return b"".join(row.translate(_ON_ONE_LINE) + b"\n" for row in rows)
