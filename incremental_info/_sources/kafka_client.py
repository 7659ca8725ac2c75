"""A Kafka consumer of one topic, and the causes of what goes wrong with it."""

import time
from collections.abc import Mapping
from typing import Any

from incremental_info._reading.blocks import InputError, Notice

_CONNECT_SECONDS = 15
ANSWER_SECONDS = 2.0
_CAUSES = {
    "_AUTHENTICATION": "the broker refused the credentials ({}): check the sasl settings",
    "_SSL": "the TLS handshake failed ({}): check the broker's certificate and ssl.ca.location",
    "TOPIC_AUTHORIZATION_FAILED": "these credentials may not read the topic ({})",
}


class Client:
    """Reads from offsets that the caller keeps: no group is joined."""

    def __init__(
        self, brokers: str, topic: str, settings: Mapping[str, str], notice: Notice
    ) -> None:
        try:
            import confluent_kafka
        except ImportError:
            raise ValueError("Kafka needs its extra: pip install '.[kafka]'") from None
        self.kafka: Any = confluent_kafka
        self._topic, self._notice = topic, notice
        # The latest text of each kind of error.
        self._errors: dict[str, str] = {}
        self._settings = {
            "group.id": "incremental-info",
            "enable.metrics.push": False,
            "fetch.wait.max.ms": 100,
            "reconnect.backoff.max.ms": 1000,
            "log_level": 0,
            **settings,
            "bootstrap.servers": brokers,
            # Left to itself, the library would pass over a gap without a word.
            "auto.offset.reset": "error",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "error_cb": self.note_error,
        }

    def note_error(self, error: Any) -> None:
        if error.name() not in self._errors:
            self._notice(f"Kafka reports: {error.str()}")
        self._errors[error.name()] = error.str()

    def forget_errors(self) -> None:
        self._errors.clear()

    def _known_cause(self) -> str | None:
        found = (text.format(self._errors[x]) for x, text in _CAUSES.items() if x in self._errors)
        return next(found, None)

    def cause_of(self, error: Any) -> str:
        is_silent = error.name() in ("_TIMED_OUT", "_TRANSPORT", "_ALL_BROKERS_DOWN")
        start = "no broker answered" if is_silent else "the brokers report an error"
        return self._known_cause() or f"{start} ({error.str()})"

    def cause(self, error: Exception) -> str:
        return self.cause_of(error.args[0])

    def connect(self) -> list[int]:
        """Gives the partitions that there are."""
        try:
            self.consumer = self.kafka.Consumer(self._settings)
        except self.kafka.KafkaException as error:
            raise InputError(f"{error.args[0].str()}: correct the Kafka settings") from None
        deadline = time.monotonic() + _CONNECT_SECONDS
        while True:
            try:
                topic = self._topic_info()
                if cause := self._known_cause():
                    raise InputError(cause)
                return sorted(topic.partitions)
            except self.kafka.KafkaException as error:
                self.consumer.poll(0)  # Reports the cause.
                if self._known_cause() or time.monotonic() > deadline:
                    self.consumer.close()
                    remedy = "" if self._known_cause() else ": check the address and settings"
                    raise InputError(self.cause(error) + remedy) from None

    def _topic_info(self) -> Any:
        topic = self.consumer.list_topics(self._topic, timeout=ANSWER_SECONDS).topics[self._topic]
        if topic.error:
            self.note_error(topic.error)
        return topic

    def leaders(self) -> dict[int, int]:
        """The broker of each partition."""
        if (topic := self._topic_info()).error:
            raise self.kafka.KafkaException(topic.error)
        return {number: each.leader for number, each in sorted(topic.partitions.items())}

    def place(self, partition: int, offset: int = 0) -> Any:
        return self.kafka.TopicPartition(self._topic, partition, offset)

    def bounds(self, partition: int) -> tuple[int, int]:
        """The oldest offset that is there, and the next to come."""
        found = self.consumer.get_watermark_offsets(self.place(partition), ANSWER_SECONDS)
        if found is None:
            raise self.kafka.KafkaException(self.kafka.KafkaError(self.kafka.KafkaError._TIMED_OUT))
        return found[0], found[1]
