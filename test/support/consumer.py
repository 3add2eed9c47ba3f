"""A read_committed Kafka consumer, which joins no group and commits nothing."""

import json
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import confluent_kafka
from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, Message, TopicPartition

from support.errors import ServerError
from support.kafka import CLIENT_LOG
from support.waiting import PATIENCE_SECONDS, wait_until

Partition = tuple[str, int]  # a topic and a number

SETTINGS = {
    "group.id": "unused",
    "enable.auto.commit": False,
    "fetch.queue.backoff.ms": 10,
    "reconnect.backoff.max.ms": 500,
    "socket.nagle.disable": True,
    "logger": CLIENT_LOG,
}
# These find the end of a partition soon, at the price of many more requests.
SETTINGS_TO_FIND_ENDS = {
    "enable.partition.eof": True,
    "fetch.wait.max.ms": 10,
    "fetch.error.backoff.ms": 20,
}


@dataclass(frozen=True)
class Record:
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: tuple[tuple[str, bytes | None], ...]

    def __str__(self) -> str:
        return f"{self.topic}, partition {self.partition}, offset {self.offset}"

    @property
    def event_id(self) -> str:
        return (dict(self.headers).get("cdc_event_id") or b"").decode()

    def content(self) -> Any:
        """The value, read as JSON."""
        return json.loads(self.value or "")


class Consumer:
    """Fetches nothing until it is asked to.

    read_new() reads topics to their ends. A consumer that is made with follows=True has follow()
    and take() in its place. It leaves waiting to the broker and builds no Records, so that it takes
    little processor time from a benchmark.
    """

    def __init__(self, brokers: str, follows: bool = False) -> None:
        self._brokers = brokers
        self._follows = follows
        self._positions: dict[Partition, int] = {}
        self._connect()

    def _connect(self) -> None:
        settings = {"bootstrap.servers": self._brokers, **SETTINGS}
        self._end_finder = None
        if not self._follows:
            # A read_committed client's ends stop short of a transaction whose marker is on its way.
            uncommitted = {"isolation.level": "read_uncommitted"}
            self._end_finder = confluent_kafka.Consumer(settings | uncommitted)
            settings |= SETTINGS_TO_FIND_ENDS
        self._client = confluent_kafka.Consumer(settings)

    def close(self) -> None:
        self._client.close()
        if self._end_finder is not None:
            self._end_finder.close()

    def topics(self) -> dict[str, int]:
        """Every topic, with its number of partitions."""
        found = self._client.list_topics(timeout=PATIENCE_SECONDS).topics
        return {name: len(topic.partitions) for name, topic in found.items()}

    def size(self, topic: str) -> int | None:
        """The offset up to which partition 0 is committed, or None while the broker cannot say."""
        return end_offset(self._client, (topic, 0))

    def follow(self, topics: Iterable[str]) -> None:
        """Starts to fetch partition 0 of each, from its first record."""
        assert self._end_finder is None
        self._client.assign([TopicPartition(topic, 0, 0) for topic in topics])

    def take(self, count: int, timeout: float) -> list[Message]:
        """Returns as soon as it has count records of the topics that it follows."""
        messages = self._client.consume(count, timeout)
        for message in messages:
            if message.error():
                raise KafkaException(message.error())
        return messages

    def forget(self, topics: Collection[str]) -> None:
        """For topics that have been deleted, so that new ones are read from their first records."""
        self._positions = {
            each: at for each, at in self._positions.items() if each[0] not in topics
        }
        if topics:
            # A client remembers each partition's leader epoch, which starts again in a new topic.
            self.close()
            self._connect()

    def read_new(self, topics: Iterable[str]) -> list[Record]:
        """The records that no earlier call has returned, in order within each partition.

        It waits for transactions that are open, and outlasts a broker that is restarting.
        """
        ends = self._find_ends(topics)
        unread = {each: end for each, end in ends.items() if end > self._positions.get(each, 0)}
        self._client.assign(
            [TopicPartition(*each, self._positions.get(each, OFFSET_BEGINNING)) for each in unread]
        )
        records = []
        last_error = None
        deadline = time.monotonic() + PATIENCE_SECONDS
        while unread:
            if time.monotonic() > deadline:
                raise ServerError(f"could not read up to {unread}; last error: {last_error}")
            for message in self._client.consume(10_000, 0.01):
                partition = (message.topic() or "", message.partition() or 0)
                offset, error = message.offset() or 0, message.error()
                if not error:
                    records.append(to_record(message, partition, offset))
                    self._positions[partition] = offset + 1
                    deadline = time.monotonic() + PATIENCE_SECONDS
                elif error.code() == KafkaError._PARTITION_EOF:
                    self._positions[partition] = offset
                    if offset >= ends[partition]:
                        unread.pop(partition, None)
                else:
                    last_error = error
        self._client.unassign()
        return records

    def _find_ends(self, topics: Iterable[str]) -> Mapping[Partition, int]:
        finder, counts, names = self._end_finder, self.topics(), set(topics)
        assert finder is not None
        if missing := names - counts.keys():
            raise ServerError(f"these topics do not exist: {', '.join(sorted(missing))}")
        partitions = {(name, number) for name in names for number in range(counts[name])}
        ends: dict[Partition, int] = {}

        def has_all() -> bool:
            for partition in partitions - ends.keys():
                if (end := end_offset(finder, partition)) is not None:
                    ends[partition] = end
            return len(ends) == len(partitions)

        wait_until("a leader for every partition", has_all)
        return ends


def end_offset(client: confluent_kafka.Consumer, partition: Partition) -> int | None:
    try:
        return client.get_watermark_offsets(TopicPartition(*partition), timeout=5)[1]
    except KafkaException:
        return None


def to_record(message: Message, partition: Partition, offset: int) -> Record:
    # The client's types allow for what a producer may pass. A consumer gets a list, with bytes.
    headers: Any = message.headers() or []
    timestamp = message.timestamp()[1]
    return Record(*partition, offset, timestamp, message.key(), message.value(), tuple(headers))
