"""What a read_committed consumer finds in the topics."""

import json
import time
from contextlib import closing, suppress
from typing import NamedTuple

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from suite.ledger import DELETE, OUTBOXES, STREAMS, TOMBSTONE, Event, Key
from support.errors import ServerError
from support.kafka import CLIENT_LOG
from support.waiting import PATIENCE_SECONDS, wait_until

Place = tuple[str, int]  # a topic and a partition


class Record(NamedTuple):
    partition: int
    offset: int
    event: Event
    event_id: str
    note: str | None

    def __str__(self) -> str:
        return f"{self.event} (partition {self.partition}, offset {self.offset})"


class Decoder:
    def __init__(self) -> None:
        self._deleted_stamps: dict[Key, int] = {}
        self._tombstone_stamps: dict[str, int] = {}

    def decode(self, message: Message) -> Record:
        stream, key_bytes, value = message.topic(), message.key(), message.value()
        partition, offset = message.partition(), message.offset()
        assert stream and key_bytes and partition is not None and offset is not None
        header = dict(message.headers() or []).get("cdc_event_id")
        event_id = header.decode() if isinstance(header, bytes) else ""
        note = None
        if stream in OUTBOXES:
            event = Event(Key(stream, int(key_bytes)), "e", json.loads(value or "")["stamp"])
        elif value is None:
            # A tombstone has no stamp. It belongs to the delete that it first followed.
            key = Key(stream, json.loads(key_bytes)["id"])
            stamp = self._tombstone_stamps.setdefault(event_id, self._deleted_stamps.get(key, -1))
            event = Event(key, TOMBSTONE, stamp)
        else:
            envelope = json.loads(value)
            row = envelope["after"] or envelope["before"]
            event = Event(Key(stream, json.loads(key_bytes)["id"]), envelope["op"], row["stamp"])
            note = row["note"]
            if event.op == DELETE:
                self._deleted_stamps[event.key] = event.stamp
        return Record(partition, offset, event, event_id, note)


def open_consumer(brokers: str, isolation: str) -> Consumer:
    return Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": "checker",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": isolation,
            "fetch.queue.backoff.ms": 10,
            "logger": CLIENT_LOG,
        }
    )


def find_ends(brokers: str, partitions: int) -> dict[Place, int]:
    """A read_committed consumer would stop short of a transaction whose marker is on its way."""
    places = [(stream, partition) for stream in STREAMS for partition in range(partitions)]
    ends: dict[Place, int] = {}
    with closing(open_consumer(brokers, "read_uncommitted")) as consumer:

        def has_all() -> bool:
            for place in places:
                with suppress(KafkaException):
                    ends[place] = consumer.get_watermark_offsets(TopicPartition(*place), 5)[1]
            return len(ends) == len(places)

        wait_until("a leader for every partition", has_all)
    return ends


def read_records(brokers: str, partitions: int) -> list[Record]:
    """Each partition's records are in its order."""
    unread = find_ends(brokers, partitions)
    decoder = Decoder()
    records = []
    with closing(open_consumer(brokers, "read_committed")) as consumer:
        consumer.assign([TopicPartition(*place, OFFSET_BEGINNING) for place in unread])
        deadline = time.monotonic() + PATIENCE_SECONDS
        while unread:
            if time.monotonic() > deadline:
                raise ServerError(f"could not read up to these offsets: {unread}")
            for message in consumer.consume(10_000, 0.2):
                error = message.error()
                if not error:
                    records.append(decoder.decode(message))
                    deadline = time.monotonic() + PATIENCE_SECONDS
                elif error.code() == KafkaError._PARTITION_EOF:
                    place = (message.topic() or "", message.partition() or 0)
                    if place in unread and (message.offset() or 0) >= unread[place]:
                        del unread[place]
    return records
