"""The Kafka broker, or the few, that both sides publish to."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from benchmark.errors import BenchmarkError
from benchmark.usage import exact_cpu_seconds
from support.consumer import Consumer
from support.kafka import CLIENT_LOG, Kafka
from support.ports import HOST, free_ports
from support.waiting import PATIENCE_SECONDS, wait_until

CLUSTER_ID = "outbox_cdc_bench_AAAAA"
JVM_FLAGS = "-Xms1g -Xmx1g"
PROPERTIES = [
    "auto.create.topics.enable=false",
    "log.message.timestamp.type=LogAppendTime",
    # Otherwise a round's files would be removed in the middle of a later one.
    "log.segment.delete.delay.ms=0",
]
WARM_UP_RECORDS = 3_000_000
WARM_UP_TRIPS = 40_000


def make_node(directory: Path, number: int, port: int, controller: str) -> Kafka:
    """The first is also the only controller."""
    is_controller = number == 1
    properties = [
        *PROPERTIES,
        f"cluster.id={CLUSTER_ID}",
        f"node.id={number}",
        f"controller.quorum.voters=1@{controller}",
        "process.roles=broker" + ",controller" * is_controller,
        f"listeners=PLAINTEXT://{HOST}:{port}" + f",CONTROLLER://{controller}" * is_controller,
    ]
    return Kafka(directory / f"kafka{number}", properties, JVM_FLAGS, port)


class Broker:
    """Each node has a replica of every topic that is measured."""

    def __init__(self, directory: Path, node_count: int) -> None:
        controller_port, *ports = free_ports(node_count + 1)
        self._nodes = [
            make_node(directory, number, port, f"{HOST}:{controller_port}")
            for number, port in enumerate(ports, start=1)
        ]

    @property
    def address(self) -> str:
        return self._nodes[0].address

    def start(self) -> None:
        for node in self._nodes:
            node.start()

    def stop(self) -> None:
        for node in reversed(self._nodes):
            node.stop()

    def cpu_seconds(self) -> float:
        return sum(exact_cpu_seconds(node.pid) for node in self._nodes)

    def warm_up(self) -> None:
        """Until its JVM has compiled what they use, the broker is what limits the faster side."""
        producer = Producer(
            {
                "bootstrap.servers": self.address,
                "enable.idempotence": True,
                "compression.type": "lz4",
                # The compiler goes by the number of calls, so it takes many requests.
                "batch.num.messages": 100,
                "logger": CLIENT_LOG,
            }
        )
        with self.topics("warm-up") as topic:
            for number in range(1, WARM_UP_RECORDS + 1):
                key = b"%d" % number
                producer.produce("warm-up", key * 80, key, headers=[("id", key)] * (number % 2))
                if number % 50_000 == 0:
                    producer.flush(PATIENCE_SECONDS)
            if topic.size("warm-up") != WARM_UP_RECORDS:
                raise BenchmarkError("the broker did not take the records that warm it up")

        # Waking a consumer that waits for each record is other code.
        with self.topics("warm-up-trips") as topic:
            topic.start_reading()
            for number in range(WARM_UP_TRIPS):
                producer.produce("warm-up-trips", b"%d" % number * 80, b"%d" % number)
                producer.flush(PATIENCE_SECONDS)
                if not topic.take(1, PATIENCE_SECONDS):
                    raise BenchmarkError("the broker did not return a record that warms it up")

    def send_tombstones(self, topic: str, keys: Sequence[bytes]) -> None:
        producer = Producer({"bootstrap.servers": self.address, "logger": CLIENT_LOG})
        for key in keys:
            producer.produce(topic, None, key)
        if producer.flush(PATIENCE_SECONDS):
            raise BenchmarkError(f"the broker did not take the tombstones for {topic}")

    @contextmanager
    def topics(self, *names: str) -> Iterator["Topics"]:
        """New topics of one partition. After a failure they stay, to be looked at."""
        admin = AdminClient({"bootstrap.servers": self.address}, logger=CLIENT_LOG)
        requests = [NewTopic(name, 1, len(self._nodes)) for name in names]
        for creation in admin.create_topics(requests).values():
            creation.result()
        with closing(Topics(self.address, names)) as topics:
            for name in names:
                wait_until(f"a leader for {name}", partial(topics.has_leader, name))
            yield topics
        for deletion in admin.delete_topics(list(names)).values():
            deletion.result()


class Topics(Consumer):
    """A consumer for the topics of one measurement."""

    def __init__(self, address: str, names: Sequence[str]) -> None:
        super().__init__(address, follows=True)
        self.names = names

    def has_leader(self, name: str) -> bool:
        return self.size(name) is not None

    def start_reading(self) -> None:
        self.follow(self.names)
