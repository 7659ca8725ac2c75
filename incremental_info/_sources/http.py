"""Rows that are posted. They go through an inbox on disk, so that each counts exactly once."""

import json
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from incremental_info._data.rows import MOST_WEIGHT, has_label
from incremental_info._data.types import State
from incremental_info._reading.blocks import NOT_UTF8, InputError, Notice
from incremental_info._reading.json_lines import JsonLines
from incremental_info._reading.rows import RowReader
from incremental_info._sources.inbox import Inbox
from incremental_info._sources.source import Deliveries, Delivery, Gap

# It is behind with so many bytes that it has yet to count, or to save.
_MOST_UNREAD, _MOST_KEPT = 32 << 20, 256 << 20
_READ_AT_A_TIME, _IDLE_SECONDS, _MOST_NAMED = 1 << 21, 0.2, 20
# Small batches cost far less if they are counted together.
_GATHERING_SECONDS = 0.2
_REASONS = "its weight is too large", "it has no prediction", "it has no true label"


class TemporarilyUnavailable(Exception):
    """The rows were not taken, and may be sent again."""


def _as_lines(body: bytes) -> bytes:
    """Numbers keep their spelling. A line that is no JSON is a bad row, which is for later."""
    body = body.removeprefix(b"\xef\xbb\xbf")
    try:
        is_array = body.lstrip().startswith(b"[")
        rows = (
            msgspec.json.decode(body, type=list[msgspec.Raw])
            if is_array
            else [msgspec.json.decode(body, type=msgspec.Raw)]
        )
    except (msgspec.DecodeError, RecursionError) as error:
        if is_array:
            raise InputError(f"the body is not a JSON array ({error})") from None
        return body if body.endswith(b"\n") else body + b"\n"
    return b"".join(bytes(row).replace(b"\n", b" ").replace(b"\r", b" ") + b"\n" for row in rows)


class PostedRows:
    """The source for rows that come over HTTP."""

    address, ends, blocks_while_silent = "http", False, False

    def __init__(self, name: str, state: Path) -> None:
        self.name, self.path = name, state.with_name(f"{state.name}.inbox")
        self._inbox: Inbox | None = None
        # Why no rows can be taken, if they cannot.
        self.interruption: str | None = "it has not started"

    def open(self, reader: RowReader) -> None:
        """The reader is its own, and tells it which rows will be skipped."""
        self._reader, self._parser, self.interruption = reader, JsonLines(reader.request), None

    @property
    def _box(self) -> Inbox:
        try:
            self._inbox = self._inbox or Inbox(self.path)
        except sqlite3.Error as error:
            raise InputError(f"{self.path} cannot be opened ({error})") from None
        return self._inbox

    def _answer(self, lines: bytes) -> str:
        block = self._parser.parse(lines, 1)
        (rows, usable), unreadable = self._reader.read(block), len(block.faults)
        columns, predicted = self._reader.columns, has_label(rows.pred)
        counts = predicted & has_label(rows.true) if columns.true else predicted
        if rows.ids is not None:
            halves = [
                rows.pred,
                rows.true,
                *(rows.features[x].labels() for x in columns.challengers),
            ]
            counts = counts | (has_label(rows.ids) & np.any([*map(has_label, halves)], axis=0))
        is_heavy = (
            np.zeros(rows.length, bool) if rows.weights is None else rows.weights > MOST_WEIGHT
        )
        reasons = np.where(is_heavy, 0, 1 + predicted)[~(counts := counts & ~is_heavy)]
        lacking = np.flatnonzero(usable)[~counts]
        problems = [(x.line, x.message.replace(NOT_UTF8, "it is not UTF-8")) for x in block.faults]
        for row, reason in zip(lacking[:_MOST_NAMED].tolist(), reasons.tolist(), strict=False):
            problems.append((block.line_of(row), _REASONS[reason]))
        named = [f"row {line}: {text}" for line, text in sorted(problems)[:_MOST_NAMED]]
        answer = {"accepted": int(counts.sum()), "skipped": unreadable + len(lacking)}
        return json.dumps(answer | ({"problems": named} if named else {}))

    def take(self, body: bytes, key: str | None) -> str:
        """Gives the answer, as JSON, once the rows would outlive a kill. One call at a time."""
        if self.interruption:
            raise TemporarilyUnavailable(f"the stream is down: {self.interruption}")
        try:
            if earlier := self._box.answer_to(key):
                return earlier
            if self._box.bytes_unread > _MOST_UNREAD or self._box.bytes_kept > _MOST_KEPT:
                raise TemporarilyUnavailable("the stream is behind")
            return self._box.add(lines := _as_lines(body), key, self._answer(lines))
        except sqlite3.Error as error:
            raise TemporarilyUnavailable(f"the rows cannot be kept ({error})") from None

    def forget(self, position: State | None) -> None:
        """The rows up to it have been saved. If they cannot be removed now, they will be later."""
        with suppress(sqlite3.Error):
            self._box.forget(position["batch"] if position else 0)

    def own_position(self, positions: Sequence[State], notice: Notice) -> State | None:
        return next((x for x in positions if x.get("inbox") == self._box.identity), None)

    def deliveries(self, reader: RowReader, position: State | None, notice: Notice) -> Deliveries:
        done = position["batch"] if position else 0
        return self._read(
            JsonLines(reader.request), done, self._box.drop_gap(done) * bool(position)
        )

    def _read(self, parser: JsonLines, done: int, missing: int) -> Deliveries:
        inbox = self._box
        if missing:
            done += missing
            text = f"the state is older than its inbox, and lacks {missing:,} of the batches"
            position = {"inbox": inbox.identity, "batch": done}
            yield Delivery(None, position, interruption=Gap(0, f"{text}: send them again"))
        while True:
            before, (done, lines) = done, inbox.after(done, _READ_AT_A_TIME, _IDLE_SECONDS)
            position = {"inbox": inbox.identity, "batch": done}
            yield (
                Delivery(parser.parse(lines, 1), position, lambda _: "a posted row")
                if done > before
                else None
            )
            if 0 < len(lines) < _READ_AT_A_TIME:
                time.sleep(_GATHERING_SECONDS)
