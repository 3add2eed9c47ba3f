"""One side's Kafka. Each has its own, since the topics' names are part of the bytes."""

from contextlib import closing
from pathlib import Path

from parity.record import Record
from support.consumer import Consumer
from support.kafka import Kafka

PROPERTIES = [
    "auto.create.topics.enable=false",
    # Outbox records carry future timestamps.
    f"log.message.timestamp.after.max.ms={2**63 - 1}",
    "log.index.size.max.bytes=65536",
]


class Broker(Kafka):
    def __init__(self, directory: Path) -> None:
        super().__init__(directory, PROPERTIES)

    def topics(self) -> list[str]:
        with closing(Consumer(self.address)) as consumer:
            return list(consumer.topics())


class Reader:
    """Collects the records of the topics that have a marker in their names."""

    def __init__(self, broker: Broker, marker: str) -> None:
        self.records: list[Record] = []
        self._marker = marker
        self._consumer = Consumer(broker.address)

    def read_to_end(self, in_snapshot: bool) -> None:
        topics = [name for name in self._consumer.topics() if self._marker in name]
        for record in self._consumer.read_new(topics):
            self.records.append(Record(**vars(record), in_snapshot=in_snapshot))

    def close(self) -> None:
        self._consumer.close()
