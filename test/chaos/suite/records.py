"""What a read_committed consumer finds in the topics."""

import json
from contextlib import closing
from typing import NamedTuple

from suite.ledger import DELETE, OUTBOXES, STREAMS, TOMBSTONE, Event, Key
from support import consumer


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

    def decode(self, sent: consumer.Record) -> Record:
        stream, key_bytes, event_id = sent.topic, sent.key, sent.event_id
        assert key_bytes
        note = None
        if stream in OUTBOXES:
            event = Event(Key(stream, int(key_bytes)), "e", sent.content()["stamp"])
        elif sent.value is None:
            # A tombstone has no stamp. It belongs to the delete that it first followed.
            key = Key(stream, json.loads(key_bytes)["id"])
            stamp = self._tombstone_stamps.setdefault(event_id, self._deleted_stamps.get(key, -1))
            event = Event(key, TOMBSTONE, stamp)
        else:
            envelope = sent.content()
            row = envelope["after"] or envelope["before"]
            event = Event(Key(stream, json.loads(key_bytes)["id"]), envelope["op"], row["stamp"])
            note = row["note"]
            if event.op == DELETE:
                self._deleted_stamps[event.key] = event.stamp
        return Record(sent.partition, sent.offset, event, event_id, note)


def read_records(brokers: str) -> list[Record]:
    """Each partition's records are in its order."""
    with closing(consumer.Consumer(brokers)) as reader:
        return list(map(Decoder().decode, reader.read_new(STREAMS)))
