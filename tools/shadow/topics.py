"""Reads topics up to their present ends. It joins no group and commits nothing."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

PATIENCE_SECONDS = 30


class ShadowError(Exception):
    """Nothing could be compared."""


@dataclass(frozen=True)
class Record:
    partition: int
    offset: int
    seconds: float
    key: bytes | None
    value: bytes | None
    headers: tuple[tuple[str, str | bytes | None], ...]


class Topics:
    def __init__(self, properties: Mapping[str, str]) -> None:
        self._consumer = Consumer(
            {
                "group.id": "outbox_cdc.compare-shadow",
                "fetch.wait.max.ms": 10,
                **properties,
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "isolation.level": "read_committed",
            }
        )
        found = self._consumer.list_topics(timeout=PATIENCE_SECONDS).topics
        self.partitions = {name: len(topic.partitions) for name, topic in found.items()}

    def close(self) -> None:
        self._consumer.close()

    def read(self, topic: str, since_seconds: float | None) -> list[Record]:
        """In order within each partition. A topic that does not exist has no records."""
        places = [TopicPartition(topic, n) for n in range(self.partitions.get(topic, 0))]
        ends = {
            place.partition: self._consumer.get_watermark_offsets(place, PATIENCE_SECONDS)[1]
            for place in places
        }
        self._consumer.assign(self._starts(places, since_seconds))
        records = []
        deadline = time.monotonic() + PATIENCE_SECONDS
        while ends:
            if (message := self._consumer.poll(1)) is None:
                if time.monotonic() > deadline:
                    raise ShadowError(f"could not read to the end of {topic}")
                continue
            deadline = time.monotonic() + PATIENCE_SECONDS
            partition, offset, error = message.partition(), message.offset(), message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if message.topic() != topic or partition not in ends:
                continue
            assert partition is not None and offset is not None
            if error or offset >= ends[partition]:
                del ends[partition]
                continue
            headers = message.headers() or []
            assert isinstance(headers, list)
            seconds = message.timestamp()[1] / 1000
            records.append(
                Record(partition, offset, seconds, message.key(), message.value(), tuple(headers))
            )
        self._consumer.unassign()
        return records

    def _starts(
        self, places: Iterable[TopicPartition], since_seconds: float | None
    ) -> list[TopicPartition]:
        start = OFFSET_BEGINNING if since_seconds is None else int(since_seconds * 1000)
        starts = [TopicPartition(place.topic, place.partition, start) for place in places]
        if since_seconds is None or not starts:
            return starts
        return self._consumer.offsets_for_times(starts, PATIENCE_SECONDS)
