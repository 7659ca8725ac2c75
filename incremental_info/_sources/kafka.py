"""A Kafka topic of JSON messages."""

import re
import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from incremental_info._data.types import Integers, State
from incremental_info._reading.blocks import InputError, Notice, Request
from incremental_info._reading.json_lines import JsonLines
from incremental_info._reading.times import TimeFormat, TimeReader
from incremental_info._sources.deliveries import Delivery
from incremental_info._sources.time_merge import TimeMerge

_CONNECT_SECONDS = 15
_LOOK_FOR_PARTITIONS_SECONDS = 5
_BATCH = 20_000
_ON_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")


def parse_address(address: str) -> tuple[str, str]:
    """The brokers and the topic."""
    if not (match := re.fullmatch(r"kafka://([^/@\s]+)/([\w.-]+)", address, re.ASCII)):
        raise ValueError("write a Kafka source as kafka://host:port/topic")
    return match[1], match[2]


def _as_lines(messages: list[Any]) -> bytes:
    values = ((each.value() or b"").translate(_ON_ONE_LINE).strip() for each in messages)
    return b"".join((value or b"null") + b"\n" for value in values)


class Topic:
    """Reads every partition from offsets that the caller keeps: no group is joined."""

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
        try:
            import confluent_kafka
        except ImportError:
            raise ValueError("Kafka needs its extra: pip install '.[kafka]'") from None
        self._kafka: Any = confluent_kafka
        brokers, self._topic = parse_address(address)
        self._parser, self._notice = JsonLines(request), notice
        self._time_column, self._times = time_column, TimeReader(time_format, lambda _: None)
        self._merge: TimeMerge[Any] = TimeMerge()
        self._last_error: str | None = None
        self._settings = {
            "group.id": "incremental-info",
            "auto.offset.reset": "earliest",
            "enable.metrics.push": False,
            "fetch.wait.max.ms": 100,
            "log_level": 0,
            **settings,
            "bootstrap.servers": brokers,
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "error_cb": self._report,
        }
        self._offsets: dict[int, int] = {}
        self._assigned: set[int] = set()

    def _report(self, error: Any) -> None:
        if error.name() != self._last_error:
            self._last_error = error.name()
            self._notice(f"Kafka reports: {error.str()}")

    def _assign_new_partitions(self, consumer: Any, timeout: float) -> None:
        topic = consumer.list_topics(self._topic, timeout=timeout).topics[self._topic]
        if topic.error:
            self._report(topic.error)
        latest = self._settings["auto.offset.reset"] in ("latest", "largest", "end")
        for partition in topic.partitions.keys() - self._assigned:
            place = self._kafka.TopicPartition(self._topic, partition)
            if latest and partition not in self._offsets:
                # A number, so that a restart misses nothing that came in between.
                self._offsets[partition] = consumer.get_watermark_offsets(place, timeout)[1]
            place.offset = self._offsets.get(partition, self._kafka.OFFSET_BEGINNING)
            consumer.incremental_assign([place])
            self._assigned.add(partition)
            self._merge.open(partition)

    def _delivery(self, messages: list[Any]) -> Delivery:
        for message in messages:
            self._offsets[message.partition()] = message.offset() + 1

        def place(line: int) -> str:
            return f"partition {messages[line].partition()}, offset {messages[line].offset()}"

        block = self._parser.parse(_as_lines(messages), 0) if messages else None
        return Delivery(block, {"offsets": sorted(self._offsets.items())}, place)

    def deliveries(self, position: State | None) -> Iterator[Delivery | None]:
        self._offsets = dict(position["offsets"]) if position else {}
        try:
            consumer = self._kafka.Consumer(self._settings)
        except self._kafka.KafkaException as error:
            raise InputError(f"{error.args[0].str()}: mend the Kafka settings") from None
        try:
            try:
                self._assign_new_partitions(consumer, _CONNECT_SECONDS)
            except self._kafka.KafkaException as error:
                consumer.poll(0)  # Reports the cause.
                raise InputError(
                    f"no broker answered ({error.args[0].str()}): check the address and settings"
                ) from None
            yield self._delivery([])
            yield from self._poll(consumer)
        finally:
            consumer.close()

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

    def _fetch(self, consumer: Any) -> None:
        fetched: dict[int, list[Any]] = {}
        for message in consumer.consume(_BATCH, timeout=0.1):
            error = message.error()
            if error and error.code() != self._kafka.KafkaError._PARTITION_EOF:
                self._report(error)
                continue
            self._merge.mark_end(message.partition(), error is not None)
            if error is None:
                fetched.setdefault(message.partition(), []).append(message)
        for partition, messages in fetched.items():
            self._merge.add(partition, messages, self._times_of(messages))

    def _poll(self, consumer: Any) -> Iterator[Delivery | None]:
        looked_at, paused = time.monotonic(), set[int]()
        while True:
            self._fetch(consumer)
            messages, crowded = self._merge.take(), self._merge.crowded()
            for act, numbers in (
                (consumer.pause, crowded - paused),
                (consumer.resume, paused - crowded),
            ):
                if numbers:
                    act([self._kafka.TopicPartition(self._topic, number) for number in numbers])
            paused = crowded
            yield None if self._merge.is_caught_up() and not messages else self._delivery(messages)
            if time.monotonic() > looked_at + _LOOK_FOR_PARTITIONS_SECONDS:
                try:
                    self._assign_new_partitions(consumer, 0.5)
                except self._kafka.KafkaException as error:
                    self._report(error.args[0])
                looked_at = time.monotonic()
