"""One side's Kafka. Each has its own, since the topics' names are part of the bytes."""

import time
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient

from parity.record import Record
from support.errors import ServerError
from support.kafka import CLIENT_LOG, Kafka
from support.waiting import PATIENCE_SECONDS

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
        admin = AdminClient({"bootstrap.servers": self.address}, logger=CLIENT_LOG)
        return list(admin.list_topics(timeout=PATIENCE_SECONDS).topics)


class Reader:
    """Collects the records of the topics that have a marker in their names."""

    def __init__(self, broker: Broker, marker: str) -> None:
        self.records: list[Record] = []
        self._marker = marker
        self._next_offsets: dict[tuple[str, int], int] = {}
        self._consumer = Consumer(
            {
                "bootstrap.servers": broker.address,
                "group.id": marker,
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "fetch.wait.max.ms": 10,
                "fetch.error.backoff.ms": 20,
                "logger": CLIENT_LOG,
            }
        )

    def read_to_end(self, in_snapshot: bool) -> None:
        topics = self._consumer.list_topics(timeout=PATIENCE_SECONDS).topics
        unfinished = {
            (name, partition)
            for name, topic in topics.items()
            if self._marker in name
            for partition in topic.partitions
        }
        self._consumer.assign(
            [TopicPartition(*place, self._next_offsets.get(place, 0)) for place in unfinished]
        )
        deadline = time.monotonic() + PATIENCE_SECONDS
        while unfinished:
            if time.monotonic() > deadline:
                raise ServerError(f"could not read to the end of {sorted(unfinished)}")
            if (message := self._consumer.poll(1)) is None:
                continue
            if (error := message.error()) is None:
                self._keep(message, in_snapshot)
            elif error.code() == KafkaError._PARTITION_EOF:
                unfinished.discard(place_of(message))
            else:
                raise KafkaException(error)
        self._consumer.unassign()

    def close(self) -> None:
        self._consumer.close()

    def _keep(self, message: Message, in_snapshot: bool) -> None:
        topic, partition = place_of(message)
        offset = message.offset()
        headers = message.headers() or []
        assert offset is not None and isinstance(headers, list)
        self._next_offsets[topic, partition] = offset + 1
        self.records.append(
            Record(
                topic,
                partition,
                offset,
                message.timestamp()[1],
                in_snapshot,
                message.key(),
                message.value(),
                tuple((name, as_bytes(value)) for name, value in headers),
            )
        )


def place_of(message: Message) -> tuple[str, int]:
    topic, partition = message.topic(), message.partition()
    assert topic is not None and partition is not None
    return topic, partition


def as_bytes(value: str | bytes | None) -> bytes | None:
    return value.encode() if isinstance(value, str) else value
