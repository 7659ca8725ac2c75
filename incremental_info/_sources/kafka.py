"""A Kafka topic of JSON messages."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from incremental_info._data.types import Integers, State
from incremental_info._reading.blocks import NOT_UTF8, Fault, Notice, Request
from incremental_info._reading.guessing.times import TimeFormat, TimeReader
from incremental_info._reading.json_lines import JsonLines
from incremental_info._reading.rows import RowReader
from incremental_info._reports.text import in_words
from incremental_info._sources.kafka_client import Client
from incremental_info._sources.kafka_partition import Partition, PartitionOffset
from incremental_info._sources.source import Deliveries, Delivery, Outage
from incremental_info._sources.time_merge import TimeMerge
from incremental_info._state.structs import from_state, to_state

_CHECK_SECONDS, _RETRY_SECONDS = 0.5, 3.0
# Stand for the offset of a partition whose broker has not answered yet.
_END, _OLDEST = -1, -2
_BATCH = 20_000
_ON_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")
# Schema Registry puts a zero byte and the schema's id before the JSON.
_SCHEMA_PREFIX = re.compile(rb"\0.{4}(?=\s*\{)", re.DOTALL)


def parse_address(address: str) -> tuple[str, str]:
    """The brokers and the topic."""
    if not (match := re.fullmatch(r"kafka://([^/@\s]+)/([\w.-]+)", address, re.ASCII)):
        raise ValueError("write a Kafka source as kafka://host:port/topic")
    return match[1], match[2]


def _as_line(value: bytes | None) -> bytes:
    """A tombstone becomes an empty line, which is no row."""
    if value is None:
        return b"\n"
    if value[:1] == b"\0" and _SCHEMA_PREFIX.match(value):
        value = value[5:]
    return (value.translate(_ON_ONE_LINE).strip() or b"null") + b"\n"


def _as_lines(messages: list[Any]) -> bytes:
    return b"".join(_as_line(message.value()) for message in messages)


def _for_a_message(fault: Fault, value: bytes) -> Fault:
    if value[:1] == b"\0" and not _SCHEMA_PREFIX.match(value):
        return fault._replace(message="it looks like Avro or Protobuf, and only JSON can be read")
    return fault._replace(message=fault.message.replace(NOT_UTF8, "it is not JSON in UTF-8"))


class KafkaTopic(NamedTuple):
    """The source for kafka:// addresses."""

    address: str
    settings: Mapping[str, str]

    @property
    def name(self) -> str:
        return parse_address(self.address)[1]

    @property
    def ends(self) -> bool:
        return False

    @property
    def blocks_while_silent(self) -> bool:
        return False

    def own_position(self, positions: Sequence[State], notice: Notice) -> State | None:
        return next(iter(positions), None)

    def deliveries(self, reader: RowReader, position: State | None, notice: Notice) -> Deliveries:
        times = reader.columns.time, reader.time_format
        return TopicReader(self.address, self.settings, reader.request, notice, *times).deliveries(
            position
        )


class TopicReader:
    """Gives None only when the brokers have just confirmed that there is nothing new."""

    def __init__(
        self,
        address: str,
        settings: Mapping[str, str],
        request: Request,
        notice: Notice,
        time_column: str | None,
        time_format: TimeFormat,
    ) -> None:
        """Partitions are merged by `time_column`, or else by the messages' own timestamps."""
        self._client = Client(*parse_address(address), settings, notice)
        self._parser = JsonLines(request)
        self._from_the_end = settings.get("auto.offset.reset") in ("latest", "largest", "end")
        self._time_column, self._times = time_column, TimeReader(time_format, lambda _: None)
        self._merge: TimeMerge[Any] = TimeMerge()
        self._partitions: dict[int, Partition] = {}
        self._paused: set[int] = set()
        # Why the topic as a whole cannot be read, and the outage as it was last reported.
        self._failure: str | None = None
        self._outage: str | None = None
        self._checks, self._answered_at = 0, time.monotonic()

    def _position(self) -> State:
        return {"partitions": {n: to_state(each.progress) for n, each in self._partitions.items()}}

    def _assign(self, partition: Partition) -> None:
        number = partition.number
        oldest, end = self._client.bounds(number)
        if partition.progress.offset < 0:
            partition.progress = PartitionOffset(
                end if partition.progress.offset == _END else oldest
            )
        self._client.consumer.incremental_assign(
            [self._client.place(number, partition.start(oldest, end))]
        )
        partition.is_assigned = True
        self._merge.open(number)

    def _unassign(self, partition: Partition, interruption: str | None = None) -> None:
        """It is assigned again once the messages that were fetched from it have been delivered."""
        if partition.is_assigned:
            self._client.consumer.resume([self._client.place(partition.number)])
            self._client.consumer.incremental_unassign([self._client.place(partition.number)])
            self._paused.discard(partition.number)
            self._merge.mark_end(partition.number, True)
        partition.is_assigned, partition.end = False, None
        if interruption:
            partition.interruption = interruption
            partition.retry_at = time.monotonic() + _RETRY_SECONDS

    def _check(self) -> None:
        """Assign what is due, and see that the leaders answer. One that is down stops no other."""
        leaders = self._client.leaders()
        self._checks, failed = self._checks + 1, dict[int, str]()
        for place, (number, leader) in enumerate(leaders.items()):
            partition = self._partitions.setdefault(
                number, Partition(number, PartitionOffset(_OLDEST))
            )
            is_due = time.monotonic() >= partition.retry_at and not self._merge.holds(number)
            try:
                if leader in failed:
                    self._unassign(partition, failed[leader])
                elif is_due and not partition.is_assigned:
                    self._assign(partition)
                elif partition.is_assigned and place == self._checks % len(leaders):
                    self._client.bounds(number)
            except self._client.kafka.KafkaException as error:
                failed[leader] = self._client.cause(error)
                self._unassign(partition, failed[leader])

    def _delivery(self, messages: list[Any]) -> Delivery:
        by_partition = defaultdict(list)
        for message in messages:
            by_partition[message.partition()].append(message)
        for number, own in by_partition.items():
            self._partitions[number].deliver(own)
        rows = [message for message in messages if message.value() is not None]

        def place(line: int) -> str:
            return f"partition {rows[line].partition()}, offset {rows[line].offset()}"

        block = self._parser.parse(_as_lines(rows), 0) if rows else None
        if block:
            block.faults = [_for_a_message(x, rows[x.line].value()) for x in block.faults]
        return Delivery(block, self._position(), place)

    def deliveries(self, position: State | None) -> Deliveries:
        saved = from_state(dict[int, PartitionOffset], position["partitions"]) if position else {}
        numbers = self._client.connect()
        try:
            # Partitions that appear later hold only rows that came after this start.
            if self._from_the_end and not position:
                saved = {number: PartitionOffset(_END) for number in numbers}
            self._partitions = {number: Partition(number, each) for number, each in saved.items()}
            yield from self._poll()
        finally:
            self._client.consumer.close()

    def _times_of(self, messages: list[Any]) -> Integers:
        """A message without a time that can be read goes with the one before it."""
        if self._time_column is None:
            return np.array([message.timestamp()[1] for message in messages], np.int64)
        block = JsonLines(Request([self._time_column], frozenset([self._time_column]))).parse(
            _as_lines(messages), 0
        )
        times, problems = self._times.read(block, self._time_column)
        bad = np.isin(block.fields[self._time_column].codes, list(problems))
        lines = [block.line_of(row) for row in np.flatnonzero(~bad).tolist()]
        before = np.searchsorted(lines, np.arange(len(messages)), "right") - 1
        return times[~bad][before.clip(0)] if lines else np.full(len(messages), -(2**62))

    def _take_error(self, error: Any, partition: Partition | None) -> None:
        self._client.note_error(error)
        for each in [partition] if partition else self._partitions.values():
            self._unassign(each, self._client.cause_of(error))

    def _fetch(self) -> None:
        fetched: dict[int, list[Any]] = {}
        errors = self._client.kafka.KafkaError
        for message in self._client.consumer.consume(_BATCH, timeout=0.1):
            error, partition = message.error(), self._partitions.get(message.partition())
            if error and error.code() not in (errors._PARTITION_EOF, errors._AUTO_OFFSET_RESET):
                self._take_error(error, partition)
            elif partition and partition.is_assigned:
                partition.interruption = None
                self._merge.mark_end(partition.number, error is not None)
                if error and error.code() == errors._PARTITION_EOF:
                    partition.reach_end(message.offset())
                elif error or (is_new := partition.is_new(message)) is None:
                    self._unassign(partition)
                elif is_new:
                    fetched.setdefault(partition.number, []).append(message)
        for number, messages in fetched.items():
            self._merge.add(number, messages, self._times_of(messages))

    def _hold_back(self, crowded: set[int]) -> None:
        consumer = self._client.consumer
        for act, numbers in (
            (consumer.pause, crowded - self._paused),
            (consumer.resume, self._paused - crowded),
        ):
            if numbers:
                act([self._client.place(number) for number in numbers])
        self._paused = crowded

    def _progress(self) -> Iterator[Delivery]:
        for each in self._partitions.values():
            while each.gaps:
                yield Delivery(None, self._position(), interruption=each.gaps.pop(0))
            if not self._merge.holds(each.number) and each.pass_markers():
                yield Delivery(None, self._position())

    def _outage_changes(self) -> Iterator[Delivery]:
        """One outage lasts until every partition can be read again."""
        down = {
            str(n): each.interruption for n, each in self._partitions.items() if each.interruption
        }
        text = self._failure and f"Kafka cannot be read, as {self._failure}"
        if down and not text:
            which = f"partition{'s' * (len(down) > 1)} {in_words([*down])}"
            text = f"Kafka's {which} cannot be read, as {next(iter(down.values()))}"
        if text != self._outage:
            silence, self._outage = time.monotonic() - self._answered_at, text
            yield Delivery(
                None, self._position(), interruption=Outage(text, 0 if text else silence)
            )
        if not text:
            self._client.forget_errors()
            self._answered_at = time.monotonic()

    def _poll(self) -> Deliveries:
        checked_at = -math.inf
        while True:
            self._fetch()
            messages = self._merge.take()
            self._hold_back({n for n in self._merge.crowded() if self._partitions[n].is_assigned})
            if messages:
                self._failure = None
                if self._outage:  # The wait must be known before the rows that end it are.
                    yield Delivery(
                        None,
                        self._position(),
                        interruption=Outage(self._outage, time.monotonic() - self._answered_at),
                    )
                self._answered_at = time.monotonic()
                yield self._delivery(messages)
            yield from self._progress()
            # Rows show that the brokers are there, so a busy topic is checked less often.
            if time.monotonic() < checked_at + _CHECK_SECONDS * (10 if messages else 1):
                continue
            was_quiet = self._merge.is_caught_up() and not (messages or self._outage)
            try:
                self._check()
                self._failure = None
            except self._client.kafka.KafkaException as error:
                self._failure = self._client.cause(error)
                # The topic may come back as another, which only a new assignment would notice.
                for partition in self._partitions.values():
                    self._unassign(partition)
            if checked_at < 0:
                yield Delivery(None, self._position())
            yield from self._progress()
            yield from self._outage_changes()
            if was_quiet and self._merge.is_caught_up() and not self._outage:
                yield None
            checked_at = time.monotonic()
