"""What `watch` reads: a file, a pipe or a Kafka topic."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from incremental_info._data.types import State
from incremental_info._reading.blocks import Notice
from incremental_info._reading.rows import RowReader
from incremental_info._sources.deliveries import Delivery, read_to_end
from incremental_info._sources.files import name_of
from incremental_info._sources.following import Follower
from incremental_info._sources.kafka import Topic, parse_address


class Source(NamedTuple):
    address: str
    follow: bool
    encoding: str | None
    kafka_settings: Mapping[str, str]

    @property
    def is_kafka(self) -> bool:
        return self.address.startswith("kafka://")

    @property
    def is_pipe(self) -> bool:
        return not (self.is_kafka or os.path.isfile(self.address))

    @property
    def short_name(self) -> str:
        return parse_address(self.address)[1] if self.is_kafka else Path(name_of(self.address)).name

    def deliveries(
        self, reader: RowReader, position: State | None, notice: Notice
    ) -> Iterator[Delivery | None]:
        address, request = self.address, reader.request
        if self.is_kafka:
            times = reader.columns.time, reader.time_format
            return Topic(address, self.kafka_settings, request, notice, *times).deliveries(position)
        if address != "-" and not position:
            os.stat(address)  # A wrong name is refused before anything is served.
        if self.follow and address != "-":
            return Follower(address, request, self.encoding, notice).deliveries(position)
        return read_to_end(address, request, self.encoding, position)
