"""The servers that all cases share. test/debezium/run ends whatever is left of them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from parity.broker import Broker
from parity.sides.debezium import start_connect
from support.connect import Connect


@dataclass(frozen=True)
class DebeziumServers:
    broker: Broker
    connect: Connect


@dataclass(frozen=True)
class Rig:
    """A side that does not take part has no servers."""

    debezium: DebeziumServers | None
    our_broker: Broker | None


def start_rig(run_dir: Path, with_debezium: bool, with_ours: bool) -> Rig:
    with ThreadPoolExecutor() as pool:
        debezium = pool.submit(start_debezium, run_dir) if with_debezium else None
        ours = start_broker(run_dir / "kafka-ours") if with_ours else None
        return Rig(debezium.result() if debezium else None, ours)


def start_debezium(run_dir: Path) -> DebeziumServers:
    broker = start_broker(run_dir / "kafka-debezium")
    return DebeziumServers(broker, start_connect(run_dir / "connect", broker.address))


def start_broker(directory: Path) -> Broker:
    broker = Broker(directory)
    broker.start()
    return broker
