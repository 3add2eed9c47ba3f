"""A Debezium connector that captures a case."""

from pathlib import Path

from parity.case import Case
from parity.sides.connector_config import (
    JSON_CONVERTER,
    PUBLICATION,
    connector_config,
    is_via_root,
)
from parity.source import Source
from support.connect import Connect, Connector, database_settings

WORKER_PROPERTIES = f"""
plugin.discovery=service_load
offset.flush.interval.ms=100
key.converter={JSON_CONVERTER}
value.converter={JSON_CONVERTER}
producer.retry.backoff.ms=10
"""
JVM_FLAGS = [
    "-Xmx1g",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Duser.timezone=UTC",
    "-Dorg.apache.logging.log4j.level=WARN",
]


def start_connect(directory: Path, brokers: str) -> Connect:
    return Connect(directory, brokers, WORKER_PROPERTIES, JVM_FLAGS)


class DebeziumSide:
    def __init__(self, case: Case, source: Source, connect: Connect) -> None:
        self.config = connector_config(case, source.tables)
        self.expected_error = case.debezium_stops_with
        self._case = case
        self._source = source
        self._connector = Connector(connect, case.marker, source, self.config["slot.name"])

    def start(self) -> None:
        roots = ", ".join(table.quoted_name for table in self._source.tables if table.is_root)
        self._source.execute(
            f"CREATE PUBLICATION {PUBLICATION} FOR TABLE {roots}"
            f" WITH (publish_via_partition_root = {is_via_root(self._case)})"
        )
        self._connector.create(self.config | database_settings(self._source.name))

    def wait_until_streaming(self) -> None:
        self._connector.wait_until_streaming()

    def wait_for(self, position: int) -> None:
        by_commit = bool(self._case.transaction_topic or self._case.heartbeat_topic)
        self._connector.wait_for(position, by_commit)

    def remove(self) -> None:
        self._connector.remove()
