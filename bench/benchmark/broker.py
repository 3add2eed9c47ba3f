"""The Kafka broker that both sides publish to."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from servers.kafka import CLIENT_LOG, Kafka
from servers.waiting import wait_until

JVM_FLAGS = "-Xms1g -Xmx1g"
PROPERTIES = ["auto.create.topics.enable=false", "log.message.timestamp.type=LogAppendTime"]


class Broker(Kafka):
    def __init__(self, directory: Path) -> None:
        super().__init__(directory, PROPERTIES, JVM_FLAGS)

    @contextmanager
    def topic(self, name: str) -> Iterator["Topic"]:
        """A new topic of one partition. After a failure it stays, to be looked at."""
        admin = AdminClient({"bootstrap.servers": self.address}, logger=CLIENT_LOG)
        admin.create_topics([NewTopic(name, num_partitions=1)])[name].result()
        topic = Topic(self.address, name)
        try:
            wait_until(f"a leader for {name}", lambda: topic.size() is not None)
            yield topic
        finally:
            topic.close()
        admin.delete_topics([name])[name].result()


class Topic:
    """Fetches nothing until asked to, so that it takes no CPU from a measurement."""

    def __init__(self, address: str, name: str) -> None:
        self._partition = TopicPartition(name, 0, 0)
        self._consumer = Consumer(
            {
                "bootstrap.servers": address,
                "group.id": name,
                "enable.auto.commit": False,
                "fetch.queue.backoff.ms": 10,
                "reconnect.backoff.max.ms": 500,
                "socket.nagle.disable": True,
                "logger": CLIENT_LOG,
            }
        )

    def size(self) -> int | None:
        """The number of records, or None while the broker cannot say."""
        try:
            return self._consumer.get_watermark_offsets(self._partition, timeout=5)[1]
        except KafkaException:
            return None

    def start_reading(self) -> None:
        self._consumer.assign([self._partition])

    def read(self, count: int, timeout: float) -> list[Message]:
        """Returns as soon as it has count records."""
        records = self._consumer.consume(count, timeout)
        for record in records:
            if record.error():
                raise KafkaException(record.error())
        return records

    def close(self) -> None:
        self._consumer.close()
