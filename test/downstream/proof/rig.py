"""The servers that all checks share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from proof.flink import Flink
from proof.registry import run_registry
from support.database import Database
from support.kafka import Kafka


@dataclass(frozen=True)
class Rig:
    source: Database
    kafka: Kafka
    flink: Flink
    registry_url: str


@contextmanager
def open_rig(run_dir: Path) -> Iterator[Rig]:
    kafka = Kafka(run_dir / "kafka", ["auto.create.topics.enable=false"])
    kafka.start()
    with (
        closing(Database()) as source,
        closing(Flink(run_dir / "flink.log")) as flink,
        run_registry(run_dir) as registry_url,
    ):
        source.execute("CREATE EXTENSION outbox_cdc")
        yield Rig(source, kafka, flink, registry_url)
    kafka.stop()
