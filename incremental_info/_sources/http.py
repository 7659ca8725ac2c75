"""Rows that are posted. They go through an inbox on disk, so that each counts exactly once.

A batch is read when it is posted, and the stream counts the result of that same reading. The inbox
keeps the reader's state with each batch, so that after a restart it reads as it did.
"""

import hashlib
import json
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from incremental_info._data.rows import Rows, has_label
from incremental_info._data.types import State
from incremental_info._reading.blocks import NOT_UTF8, Fault, InputError, Notice
from incremental_info._reading.json_lines import JsonLines
from incremental_info._reading.rows import ReadRows, RowReader
from incremental_info._sources.bodies import as_lines
from incremental_info._sources.inbox import Inbox, StoredBatch
from incremental_info._sources.source import Deliveries, Delivery, Gap

# The stream is behind with this many bytes that it has yet to count, or to save.
_MOST_UNREAD, _MOST_KEPT = 32 << 20, 256 << 20
_READ_AT_A_TIME, _IDLE_SECONDS, _MOST_NAMED = 1 << 21, 0.2, 20
# Small batches cost far less if they are counted together.
_GATHERING_SECONDS = 0.2
_INBOX_LOST = (
    "the inbox is not the one that the state was saved with, so rows that were accepted but not "
    "yet saved are lost, and a batch that is sent again may count twice"
)


class TemporarilyUnavailable(Exception):
    """The rows were not taken, and may be sent again."""


class KeyReused(Exception):
    """An earlier batch had this key, and other rows."""


class NoReadableRow(Exception):
    """Its argument is the answer, which names the problems."""


class PostedRows:
    """The source for rows that come over HTTP."""

    address, ends, blocks_while_silent = "http", False, False

    def __init__(self, name: str, state: Path) -> None:
        self.name, self.path = name, state.with_name(f"{state.name}.inbox")
        self._inbox: Inbox | None = None
        self._reader_lock = threading.Lock()
        # The batches that have been read and are waiting to be counted, by their number.
        self._ready: dict[int, ReadRows] = {}
        self._has_lost_its_inbox = False
        # Why no rows can be taken, if they cannot.
        self.interruption: str | None = "it has not started"

    def open(
        self, problems_of: Callable[[Rows], Mapping[int, str]], wording: Callable[[str], str]
    ) -> None:
        """`problems_of` says which readable rows the stream will skip, and why."""
        self._problems_of, self._wording, self.interruption = problems_of, wording, None

    def close(self) -> None:
        self.interruption = self.interruption or "it is stopping"
        if self._inbox:
            self._inbox.close()

    @property
    def _box(self) -> Inbox:
        try:
            self._inbox = self._inbox or Inbox(self.path)
        except sqlite3.Error as error:
            raise InputError(f"{self.path} cannot be opened ({error})") from None
        return self._inbox

    def _parsed(self, lines: bytes) -> ReadRows:
        block = self._parser.parse(lines, 1)
        self._reader.is_in_doubt(block)  # It learns from all the rows before it reads the first.
        return self._reader.read_with_faults(block)

    def _answer(self, read: ReadRows) -> dict[str, object]:
        found, line_of = self._problems_of(read.rows), read.line_of
        faults = [fault for _, fault in read.faults[:_MOST_NAMED]]
        faults += [Fault(line_of(row), found[row]) for row in sorted(found)[:_MOST_NAMED]]
        named = [
            f"row {x.line}: {self._wording(x.message.replace(NOT_UTF8, 'it is not UTF-8'))}"
            for x in sorted(faults)[:_MOST_NAMED]
        ]
        counts = {
            "accepted": read.rows.length - len(found),
            "skipped": len(read.faults) + len(found),
        }
        return {**counts, **({"problems": named} if named else {})}

    def _store(
        self, body: bytes, key: str | None, digest: bytes, is_abandoned: Callable[[], bool]
    ) -> str:
        lines, before = as_lines(body), self._reader.to_state()
        try:
            answer = self._answer(read := self._parsed(lines))
            has_a_label = np.any([has_label(read.rows.pred), has_label(read.rows.true)])
            if not (answer["accepted"] or has_a_label):
                raise NoReadableRow({"error": "the body has no row that can be read", **answer})
            if is_abandoned():
                raise TemporarilyUnavailable("the sender has hung up")
            text = json.dumps(answer)
            self._ready[self._box.add(StoredBatch(lines, before), key, digest, text)] = read
        except BaseException:
            self._reader.restore(before)  # It must not learn from rows that do not count.
            raise
        return text

    def take(self, body: bytes, key: str | None, is_abandoned: Callable[[], bool]) -> str:
        """Gives the answer, as JSON, once the rows would outlive a kill."""
        if self.interruption:
            raise TemporarilyUnavailable(f"the stream is down: {self.interruption}")
        digest = hashlib.sha256(body).digest()
        try:
            with self._reader_lock:
                if earlier := self._box.answer_to(key):
                    if earlier.digest not in (None, digest):
                        raise KeyReused
                    return earlier.text
                if self._box.bytes_unread > _MOST_UNREAD or self._box.bytes_kept > _MOST_KEPT:
                    raise TemporarilyUnavailable("the stream is behind")
                return self._store(body, key, digest, is_abandoned)
        except sqlite3.Error as error:
            raise TemporarilyUnavailable(f"the rows cannot be kept ({error})") from None

    def forget(self, position: State | None) -> None:
        """The rows up to it have been saved. If they cannot be removed now, they will be later."""
        with suppress(sqlite3.Error):
            self._box.forget(position["batch"] if position else 0)

    def own_position(self, positions: Sequence[State], notice: Notice) -> State | None:
        found = next((x for x in positions if x.get("inbox") == self._box.identity), None)
        self._has_lost_its_inbox = bool(positions) and found is not positions[0]
        return found

    def _read_again(self, number: int) -> ReadRows:
        """As when it was posted. The reader is left as it was after that batch."""
        lines, state = self._box.batch(number)
        if state is not None:
            self._reader.restore(state)
        return self._parsed(lines)

    def _result_of(self, number: int) -> ReadRows:
        with self._reader_lock:
            if number in self._ready:
                return self._ready.pop(number)
            current = self._reader.to_state()
            found = self._read_again(number)
            self._reader.restore(current)
            return found

    def deliveries(self, reader: RowReader, position: State | None, notice: Notice) -> Deliveries:
        self._reader, self._parser = reader, JsonLines(reader.request)
        done, gaps = position["batch"] if position else 0, []
        if self._box.skip_past(done) or self._has_lost_its_inbox:
            gaps.append(Gap(0, _INBOX_LOST))
        if (missing := self._box.drop_gap(done)) and position:
            done += missing
            text = f"the state is older than its inbox, and lacks {missing:,} of the batches"
            gaps.append(Gap(0, f"{text}: send them again"))
        if (latest := self._box.latest) > done:
            self._ready[latest] = self._read_again(latest)
        return self._deliver(done, gaps)

    def _deliver(self, done: int, gaps: list[Gap]) -> Deliveries:
        inbox = self._box
        # Even without rows the state notes its inbox, so that the loss of that can be noticed.
        for gap in [*gaps, None]:
            yield Delivery(None, {"inbox": inbox.identity, "batch": done}, interruption=gap)
        while True:
            if not (numbers := inbox.after(done, _READ_AT_A_TIME, _IDLE_SECONDS)):
                yield None
                continue
            done, read = numbers[-1], ReadRows.chained([*map(self._result_of, numbers)])
            position = {"inbox": inbox.identity, "batch": done}
            yield Delivery(None, position, lambda _: "a posted row", read=read)
            if not inbox.bytes_unread:
                time.sleep(_GATHERING_SECONDS)
