"""A Debezium connector that captures a case."""

from pathlib import Path
from typing import Any

from parity.case import Case
from parity.errors import SideStoppedError
from parity.sides.connector_config import (
    JSON_CONVERTER,
    PUBLICATION,
    connector_config,
    is_via_root,
)
from parity.source import Source
from support.connect import Connect, database_settings
from support.waiting import wait_until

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
IS_STREAMING = """
    SELECT state IN ('catchup', 'streaming')
    FROM pg_stat_replication JOIN pg_replication_slots ON pid = active_pid WHERE slot_name = %s
"""


def start_connect(directory: Path, brokers: str) -> Connect:
    return Connect(directory, brokers, WORKER_PROPERTIES, JVM_FLAGS)


class Connector:
    def __init__(self, case: Case, source: Source, connect: Connect) -> None:
        self.config = connector_config(case, source.tables)
        self.expected_error = case.debezium_stops_with
        self._case = case
        self._source = source
        self._connect = connect

    def start(self) -> None:
        roots = ", ".join(table.quoted_name for table in self._source.tables if table.is_root)
        self._source.execute(
            f"CREATE PUBLICATION {PUBLICATION} FOR TABLE {roots}"
            f" WITH (publish_via_partition_root = {is_via_root(self._case)})"
        )
        self._request("PUT", "/config", self.config | database_settings(self._source.name))

    def wait_until_streaming(self) -> None:
        wait_until("Debezium to stream", self._is_streaming)

    def wait_for(self, position: int) -> None:
        wait_until("Debezium to catch up", lambda: self._stored_position() > position)

    def remove(self) -> None:
        if self._case.marker in self._connect.request("GET", "/connectors"):
            self._request("DELETE", "")
        wait_until(
            "Debezium to release its slot",
            lambda: not self._source.slot_holder(self.config["slot.name"]),
        )

    def _is_streaming(self) -> bool:
        self._raise_if_stopped()
        return bool(self._source.value(IS_STREAMING, self.config["slot.name"]))

    def _stored_position(self) -> int:
        """Connect stores a record's offset once Kafka has it and all those before it."""
        self._raise_if_stopped()
        offsets = self._request("GET", "/offsets")["offsets"]
        # These records follow the last row, and carry its commit.
        field = (
            "lsn_commit" if self._case.transaction_topic or self._case.heartbeat_topic else "lsn"
        )
        return max((int(entry["offset"].get(field, 0)) for entry in offsets), default=0)

    def _raise_if_stopped(self) -> None:
        if trace := self._connect.task_failure(self._case.marker):
            causes = [line for line in trace.splitlines() if not line.startswith("\t")]
            raise SideStoppedError("Debezium stopped: " + " ".join(causes[1:] or causes))

    def _request(self, method: str, path: str, body: object = None) -> Any:
        return self._connect.request(method, f"/connectors/{self._case.marker}{path}", body)
