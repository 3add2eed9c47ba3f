"""A pipeline, and the records in its topics."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from proof.errors import ProofError
from proof.rig import Rig
from support.kafka import CLIENT_LOG
from support.waiting import PATIENCE_SECONDS, wait_until


@dataclass(frozen=True)
class Record:
    key: bytes | None
    value: bytes | None


class Pipeline:
    def __init__(
        self, rig: Rig, name: str, tables: Sequence[str], options: Mapping[str, object]
    ) -> None:
        self.name = name
        self._source = rig.source
        self._brokers = rig.kafka.address
        self._next_offsets: dict[tuple[str, int], int] = {}
        settings = json.dumps({"kafka.bootstrap.servers": self._brokers, **options})
        self._source.execute("SELECT cdc_create(%s, %s::regclass[], %s)", name, tables, settings)
        self.catch_up()

    def close(self) -> None:
        self._source.execute("SELECT cdc_drop(%s)", self.name)
        wait_until(
            "the slot to go",
            lambda: not self._source.value("SELECT count(*) FROM pg_replication_slots"),
        )

    def catch_up(self) -> None:
        if not self._source.value("SELECT cdc_wait(%s, '2 min')", self.name):
            status = self._source.value(
                "SELECT concat_ws(': ', state, reason, last_error) FROM cdc_status()"
            )
            raise ProofError(f"pipeline {self.name} did not catch up: {status}")

    def schema(self, table: str, form: str, key: bool = False, shared: bool = False) -> str:
        query = "SELECT cdc_schema(%s, %s, %s, key => %s, shared => %s)"
        return str(self._source.value(query, self.name, table, form, key, shared))

    def new_records(self, topic: str) -> list[Record]:
        """Those since the last call, in order within each partition."""
        consumer = Consumer(
            {
                "bootstrap.servers": self._brokers,
                "group.id": self.name,
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "fetch.wait.max.ms": 10,
                "logger": CLIENT_LOG,
            }
        )
        try:
            return self._read_to_end(consumer, topic)
        finally:
            consumer.close()

    def _read_to_end(self, consumer: Consumer, topic: str) -> list[Record]:
        unfinished = set(consumer.list_topics(topic, PATIENCE_SECONDS).topics[topic].partitions)
        consumer.assign(
            [
                TopicPartition(topic, n, self._next_offsets.get((topic, n), OFFSET_BEGINNING))
                for n in unfinished
            ]
        )
        records = []
        deadline = time.monotonic() + PATIENCE_SECONDS
        while unfinished:
            if time.monotonic() > deadline:
                raise ProofError(f"could not read to the end of {topic}")
            if (message := consumer.poll(1)) is None:
                continue
            partition, offset = message.partition(), message.offset()
            assert partition is not None and offset is not None
            if (error := message.error()) is None:
                self._next_offsets[topic, partition] = offset + 1
                records.append(Record(message.key(), message.value()))
            elif error.code() == KafkaError._PARTITION_EOF:
                unfinished.discard(partition)
            else:
                raise KafkaException(error)
        return records
