"""The Kafka broker that both sides publish to."""

import logging
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from benchmark.waiting import wait_until

KAFKA_SCRIPT = Path(__file__).parents[2] / "scripts" / "kafka"
JVM_FLAGS = "-Xms1g -Xmx1g"
PROPERTIES = ["auto.create.topics.enable=false", "log.message.timestamp.type=LogAppendTime"]

# The outage workload makes clients complain; real failures surface as exceptions.
CLIENT_LOG = logging.getLogger("kafka")
CLIENT_LOG.addHandler(logging.NullHandler())


def kafka_class_path() -> str:
    return subprocess.check_output([KAFKA_SCRIPT, "classpath"], text=True).strip()


class Broker:
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    @property
    def address(self) -> str:
        return (self._directory / "bootstrap").read_text().strip()

    def start(self) -> None:
        subprocess.run(
            [KAFKA_SCRIPT, "start", self._directory, *PROPERTIES],
            env={**os.environ, "OUTBOX_CDC_KAFKA_JVM_FLAGS": JVM_FLAGS},
            check=True,
        )

    def stop(self) -> None:
        subprocess.run([KAFKA_SCRIPT, "stop", self._directory], check=True)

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
