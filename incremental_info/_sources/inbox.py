"""Batches of rows that have been promised, kept on disk until a checkpoint has them."""

import hashlib
import sqlite3
import threading
import uuid
from pathlib import Path
from typing import NamedTuple

import msgpack

from incremental_info._data.types import State

# The keys of the latest so many batches are remembered, each under its batch's number.
_MOST_KEYS = 100_000
_SCHEMA = """
pragma auto_vacuum = full; pragma journal_mode = wal; pragma synchronous = full;
pragma journal_size_limit = 16000000;
create table if not exists batches (number integer primary key autoincrement, lines blob);
create table if not exists answers (number integer primary key, key blob unique, answer text);
create table if not exists identity (name text);
"""
# Format 4 added these columns. Rows from before have none of their values.
_MIGRATION = """
begin;
alter table batches add column reader blob;
alter table answers add column digest blob;
pragma user_version = 4;
commit;
"""


class StoredBatch(NamedTuple):
    """A batch's rows, and the state of the reader before it read them."""

    lines: bytes
    reader: State | None


class Answer(NamedTuple):
    """What a batch was answered, and the digest of its body."""

    text: str
    digest: bytes | None


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


class Inbox:
    """Any thread may use it. A method that fails raises sqlite3.Error, and has changed nothing."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.Condition()
        self._database = database = sqlite3.connect(path, check_same_thread=False)
        database.executescript(_SCHEMA)
        if not database.execute("pragma user_version").fetchone()[0]:
            database.executescript(_MIGRATION)
        with database:
            new = "insert into identity select ? where not exists (select * from identity)"
            database.execute(new, [uuid.uuid4().hex])
        # Tells it from an earlier file at its place, whose numbers meant other batches.
        self.identity: str = database.execute("select name from identity").fetchone()[0]
        self._sizes: dict[int, int] = dict(
            database.execute("select number, length(lines) from batches")
        )
        self.bytes_kept = self.bytes_unread = sum(self._sizes.values())

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @property
    def latest(self) -> int:
        """The number of the last batch that it holds, or 0."""
        return next(reversed(self._sizes), 0)

    def answer_to(self, key: str | None) -> Answer | None:
        """That which an earlier batch with this key got."""
        with self._lock:
            query = "select answer, digest from answers where key = ?"
            found = key and self._database.execute(query, [_digest(key)]).fetchone()
            return Answer(*found) if found else None

    def add(self, batch: StoredBatch, key: str | None, digest: bytes, answer: str) -> int:
        """Gives the batch's number."""
        with self._lock:
            with (database := self._database):
                new = "insert into batches (lines, reader) values (?, ?)"
                values = batch.lines, msgpack.packb(batch.reader)
                number = database.execute(new, values).lastrowid or 0
                if key:
                    answered = "insert into answers values (?, ?, ?, ?)"
                    database.execute(answered, [number, _digest(key), answer, digest])
                    database.execute("delete from answers where number <= ?", [number - _MOST_KEYS])
            self._sizes[number] = size = len(batch.lines)
            self.bytes_kept, self.bytes_unread = self.bytes_kept + size, self.bytes_unread + size
            self._lock.notify()
            return number

    def batch(self, number: int) -> StoredBatch:
        with self._lock:
            query = "select lines, reader from batches where number = ?"
            lines, reader = self._database.execute(query, [number]).fetchone()
        return StoredBatch(lines, reader and msgpack.unpackb(reader))

    def after(self, number: int, most_bytes: int, seconds: float) -> list[int]:
        """The numbers of the next batches, which then count as read. It waits so long for one."""
        with self._lock:
            self._lock.wait_for(lambda: self.latest > number, seconds)
            unread, found, taken = {x: y for x, y in self._sizes.items() if x > number}, [], 0
            for each, size in unread.items():
                if taken < most_bytes:
                    found.append(each)
                    taken += size
            self.bytes_unread = sum(unread.values()) - taken
            return found

    def _last_number(self) -> int:
        return self._database.execute("select max(seq) from sqlite_sequence").fetchone()[0] or 0

    def skip_past(self, done: int) -> bool:
        """If it is an older copy, its next batch must not get a number that has been counted."""
        with self._lock, self._database as database:
            if is_older := self._last_number() < done:
                database.execute("delete from sqlite_sequence")
                database.execute("insert into sqlite_sequence values ('batches', ?)", [done])
            return is_older

    def forget(self, up_to: int) -> None:
        with self._lock:
            with self._database:
                self._database.execute("delete from batches where number <= ?", [up_to])
            self._sizes = {number: size for number, size in self._sizes.items() if number > up_to}
            self.bytes_kept = sum(self._sizes.values())

    def drop_gap(self, done: int) -> int:
        """Gives how many batches after `done` are gone, as they are if the state is an older one.

        Their keys go too, so that they count if they are sent again.
        """
        with self._lock, self._database as database:
            kept_from = min(self._sizes, default=self._last_number() + 1)
            database.execute(
                "delete from answers where number > ? and number < ?", [done, kept_from]
            )
            return max(0, kept_from - done - 1)
