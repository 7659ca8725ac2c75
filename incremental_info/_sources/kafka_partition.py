"""How far a partition has been read, and whether it still holds what was."""

import zlib
from typing import Any

from msgspec import Struct

from incremental_info._sources.source import Gap

# Marks are kept of so many of the latest messages, and of as many before them at this step.
_MOST_MARKS, _STEP = 256, 1024


def _mark(message: Any) -> tuple[int, int, int]:
    """Tells a message from another that has since taken its offset."""
    return message.offset(), message.timestamp()[1], zlib.crc32(message.value() or b"")


class PartitionOffset(Struct):
    """The next offset to read, and digests of the messages before it."""

    # The next to deliver.
    offset: int
    marks: tuple[tuple[int, int, int], ...] = ()


class Partition:
    """Each time that it is assigned, the messages that were read last are fetched and compared."""

    def __init__(self, number: int, progress: PartitionOffset) -> None:
        self.number, self.progress = number, progress
        self.is_assigned, self.retry_at = False, 0.0
        # Why it cannot be read.
        self.interruption: str | None = None
        # The offset at which the brokers last said that it ends.
        self.end: int | None = None
        self.gaps: list[Gap] = []
        # The marks to compare with, by offset; None once the fetching is past them.
        self._expected: dict[int, tuple[int, int, int]] | None = None
        # Whether its last message has changed; and then, whether an earlier one is the same.
        self._has_changed = self._has_matched = self._is_another = False

    def start(self, oldest: int, end: int) -> int:
        """The offset to fetch from."""
        progress, number = self.progress, self.number
        marks = [mark for mark in progress.marks if oldest <= mark[0] < end]
        self._has_changed |= progress.offset > end
        if self._is_another or (self._has_changed and not marks):
            text = (
                f"partition {number} is not the one that was read, as when a topic is made again; "
                "it is read from its start, and the old one's unread rows are lost"
            )
            self.gaps.append(Gap(0, text))
            self.progress, marks = PartitionOffset(oldest), []
            self._has_changed = self._is_another = False
        elif (lost := oldest - progress.offset) > 0:
            self.gaps.append(
                Gap(lost, f"retention removed {lost:,} unread rows from partition {number}")
            )
            self.progress = PartitionOffset(oldest)
        marks = marks if self._has_changed else marks[-1:]
        self._expected, self._has_matched, self.end = {x[0]: x for x in marks} or None, False, None
        return marks[0][0] if marks else self.progress.offset

    def _cut_at(self, offset: int) -> None:
        text = (
            f"partition {self.number} has lost its messages from offset {offset:,} on, as when a "
            "replica that was behind takes over; any of them that were unread are lost"
        )
        self.gaps.append(Gap(0, text))
        self.progress = PartitionOffset(
            offset, tuple(x for x in self.progress.marks if x[0] < offset)
        )
        self._expected, self._has_changed = None, False

    def is_new(self, message: Any) -> bool | None:
        """None if what it holds has changed, so that it has to be assigned again."""
        if self._expected is None or (offset := message.offset()) >= self.progress.offset:
            self._expected, self._has_changed = None, False
            return True
        if expected := self._expected.get(offset):
            is_same = expected == _mark(message)
        else:
            is_same = not self._has_changed or message.timestamp()[1] <= self.progress.marks[-1][1]
        if is_same:
            self._has_matched |= expected is not None
            return False
        if self._has_changed and self._has_matched:
            self._cut_at(offset)
            return True
        self._is_another, self._has_changed = self._has_changed, True
        return None

    def reach_end(self, offset: int) -> None:
        if self._has_changed and offset < self.progress.offset:
            self._cut_at(offset)
        self.end = offset

    def pass_markers(self) -> bool:
        """Once its messages are delivered. A transaction's marker has an offset, but is no row."""
        if self.end is None or self.end <= self.progress.offset:
            return False
        self.progress = PartitionOffset(self.end, self.progress.marks)
        return True

    def deliver(self, messages: list[Any]) -> None:
        early = (x for x in messages[:-_MOST_MARKS] if x.offset() % _STEP == 0)
        marks = (*self.progress.marks, *map(_mark, early), *map(_mark, messages[-_MOST_MARKS:]))
        older = [mark for mark in marks[:-_MOST_MARKS] if mark[0] % _STEP == 0][-_MOST_MARKS:]
        self.progress = PartitionOffset(marks[-1][0] + 1, (*older, *marks[-_MOST_MARKS:]))
