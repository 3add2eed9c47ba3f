"""Three Kafka nodes, each a broker and a controller. Only the pipeline goes through proxies."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from support.errors import ServerError
from support.kafka import Kafka
from support.ports import HOST, free_ports
from support.processes import Process
from support.proxy import Proxy

NODES = (1, 2, 3)
CLUSTER_ID = "outbox_cdc_chaos_AAAAA"
REPLICATION = [
    "auto.create.topics.enable=false",
    "default.replication.factor=3",
    "min.insync.replicas=2",
    "offsets.topic.replication.factor=3",
    "transaction.state.log.replication.factor=3",
    "transaction.state.log.min.isr=2",
    # Short enough for a freeze to shrink the in-sync set, and for leaders to move back.
    "replica.lag.time.max.ms=5000",
    "leader.imbalance.check.interval.seconds=10",
]


class Ports(NamedTuple):
    direct: int
    behind_proxy: int
    controller: int


class Broker:
    def __init__(self, directory: Path, node: int, ports: Ports, common: list[str]) -> None:
        self.node = node
        self.proxy = Proxy(ports.behind_proxy)
        self.direct_address = f"{HOST}:{ports.direct}"
        self.proxy_address = f"{HOST}:{self.proxy.port}"
        properties = [
            *common,
            f"node.id={node}",
            f"listeners=PLAINTEXT://{self.direct_address},PROXIED://{HOST}:{ports.behind_proxy},"
            f"CONTROLLER://{HOST}:{ports.controller}",
            f"advertised.listeners=PLAINTEXT://{self.direct_address},PROXIED://{self.proxy_address}",
            "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,PROXIED:PLAINTEXT,"
            "CONTROLLER:PLAINTEXT",
        ]
        self._directory = directory
        self._kafka = Kafka(directory, properties, port=ports.direct)
        self._starter = ThreadPoolExecutor(max_workers=1)
        self._started: Future[None] | None = None

    def start(self) -> None:
        """Returns at once: a node needs a quorum to start, and other faults need not wait."""
        self._started = self._starter.submit(self._kafka.start)

    def wait_until_up(self) -> Process:
        assert self._started
        self._started.result()
        process = Process.from_pid_file(
            self._directory / "pid", self._directory / "server.properties"
        )
        if not process:
            raise ServerError(f"broker {self.node} has ended; see {self._directory}/kafka.log")
        return process


def start_brokers(directory: Path) -> list[Broker]:
    free = iter(free_ports(3 * len(NODES)))
    ports = {node: Ports(next(free), next(free), next(free)) for node in NODES}
    voters = ",".join(f"{node}@{HOST}:{ports[node].controller}" for node in NODES)
    common = [*REPLICATION, f"cluster.id={CLUSTER_ID}", f"controller.quorum.voters={voters}"]
    brokers = [Broker(directory / f"kafka{node}", node, ports[node], common) for node in NODES]
    for broker in brokers:
        broker.start()
    for broker in brokers:
        broker.wait_until_up()
    return brokers
