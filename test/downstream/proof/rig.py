"""The servers that all checks share."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

from proof.flink import Flink
from support.consumer import Consumer
from support.database import Database
from support.kafka import Kafka
from support.pipeline import Options, Pipeline
from support.ports import HOST
from support.registry import make_server


@dataclass(frozen=True)
class Rig:
    source: Database
    kafka: Kafka
    flink: Flink
    consumer: Consumer
    registry_url: str

    @contextmanager
    def pipeline(self, name: str, tables: Sequence[str], options: Options) -> Iterator[Pipeline]:
        """Its snapshot is in Kafka when the block begins."""
        pipeline = Pipeline(name, self.source.value)
        pipeline.create(self.kafka.address, tables, options)
        try:
            pipeline.catch_up()
            yield pipeline
        finally:
            pipeline.drop()


@contextmanager
def open_rig(run_dir: Path) -> Iterator[Rig]:
    kafka = Kafka(run_dir / "kafka", ["auto.create.topics.enable=false"])
    kafka.start()
    with (
        closing(Database()) as source,
        closing(Flink(run_dir / "flink.log")) as flink,
        closing(Consumer(kafka.address)) as consumer,
        (run_dir / "registry.log").open("w") as log,
    ):
        # No real registry can be had from a package.
        registry = make_server(run_dir / "registry.json", log)
        Thread(target=registry.serve_forever, daemon=True).start()
        source.execute("CREATE EXTENSION outbox_cdc")
        yield Rig(source, kafka, flink, consumer, f"http://{HOST}:{registry.server_port}")
        registry.shutdown()
    kafka.stop()
