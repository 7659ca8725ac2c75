"""A Kafka topic of JSON messages."""

import re
import time
from collections.abc import Iterator, Mapping
from typing import Any

from incremental_info._reading.blocks import InputError, Request
from incremental_info._reading.deliveries import Delivery, Notice
from incremental_info._reading.json_lines import JsonLines
from incremental_info._types import State

_CONNECT_SECONDS = 15
_LOOK_FOR_PARTITIONS_SECONDS = 5
_BATCH = 20_000
_ON_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")


def parse_address(address: str) -> tuple[str, str]:
    """The brokers and the topic."""
    if not (match := re.fullmatch(r"kafka://([^/@\s]+)/([\w.-]+)", address, re.ASCII)):
        raise ValueError("write a Kafka source as kafka://host:port/topic")
    return match[1], match[2]


class Topic:
    """Reads every partition from offsets that the caller keeps: no group is joined."""

    def __init__(
        self, address: str, settings: Mapping[str, str], request: Request, notice: Notice
    ) -> None:
        try:
            import confluent_kafka
        except ImportError:
            raise ValueError("Kafka needs its extra: pip install '.[kafka]'") from None
        self._kafka: Any = confluent_kafka
        brokers, self._topic = parse_address(address)
        self._parser, self._notice = JsonLines(request), notice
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

    def _delivery(self, messages: list[Any]) -> Delivery:
        lines = [(m.value() or b"").translate(_ON_ONE_LINE).strip() or b"null" for m in messages]
        for message in messages:
            self._offsets[message.partition()] = message.offset() + 1

        def place(line: int) -> str:
            return f"partition {messages[line].partition()}, offset {messages[line].offset()}"

        block = self._parser.parse(b"\n".join(lines) + b"\n", 0)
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
            yield from self._poll(consumer)
        finally:
            consumer.close()

    def _poll(self, consumer: Any) -> Iterator[Delivery | None]:
        looked_at = time.monotonic()
        while True:
            messages = []
            for message in consumer.consume(_BATCH, timeout=0.1):
                if message.error():
                    self._report(message.error())
                else:
                    messages.append(message)
            yield self._delivery(messages) if messages else None
            if time.monotonic() > looked_at + _LOOK_FOR_PARTITIONS_SECONDS:
                try:
                    self._assign_new_partitions(consumer, 0.5)
                except self._kafka.KafkaException as error:
                    self._report(error.args[0])
                looked_at = time.monotonic()
