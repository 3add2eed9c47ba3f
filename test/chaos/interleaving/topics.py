"""Reads every topic but the pipeline's own, as a read_committed consumer."""

import json
import time
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, KafkaError, Message, TopicPartition

from interleaving.ledger import Row
from suite.records import open_consumer
from support.errors import ServerError
from support.waiting import PATIENCE_SECONDS


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    event_id: bytes | str | None

    def __str__(self) -> str:
        return f"{self.topic}, partition {self.partition}, offset {self.offset}"

    def content(self) -> Row:
        content: Row = json.loads(self.value or "")
        return content


def to_record(message: Message) -> Record:
    topic, partition, offset = message.topic(), message.partition(), message.offset()
    assert topic and partition is not None and offset is not None
    event_id = dict(message.headers() or []).get("cdc_event_id")
    return Record(topic, partition, offset, message.key(), message.value(), event_id)


class Topics:
    def __init__(self, brokers: str) -> None:
        self._consumer = open_consumer(brokers, "read_committed")
        # Its ends include the markers of transactions, which may still be on their way.
        self._end_finder = open_consumer(brokers, "read_uncommitted")
        self._positions: dict[tuple[str, int], int] = {}

    def read_new(self) -> list[Record]:
        """Each partition's records are in its order."""
        unread = {}
        for name, topic in self._end_finder.list_topics(timeout=PATIENCE_SECONDS).topics.items():
            for number in [] if name.startswith(("__", "outbox_cdc.")) else topic.partitions:
                place = TopicPartition(name, number)
                end = self._end_finder.get_watermark_offsets(place, PATIENCE_SECONDS)[1]
                if end > self._positions.get((name, number), 0):
                    unread[name, number] = end

        records = []
        self._consumer.assign(
            [TopicPartition(*p, self._positions.get(p, OFFSET_BEGINNING)) for p in unread]
        )
        deadline = time.monotonic() + PATIENCE_SECONDS
        while unread:
            if time.monotonic() > deadline:
                raise ServerError(f"could not read up to these offsets: {unread}")
            for message in self._consumer.consume(10_000, 0.01):
                where = (message.topic() or "", message.partition() or 0)
                offset, error = message.offset() or 0, message.error()
                if not error:
                    records.append(to_record(message))
                    self._positions[where] = offset + 1
                elif error.code() == KafkaError._PARTITION_EOF:
                    self._positions[where] = offset
                    if offset >= unread.get(where, 0):
                        unread.pop(where, None)
        self._consumer.unassign()
        return records
