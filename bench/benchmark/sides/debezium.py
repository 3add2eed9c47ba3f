"""Debezium in a standalone Kafka Connect, set up by the files in bench/debezium."""

import json
import os
from pathlib import Path
from typing import Any

from benchmark.errors import BenchmarkError
from benchmark.sides.side import Tuning
from servers.connect import Connect, database_settings
from servers.database import Database
from servers.waiting import wait_until

SETTINGS_DIR = Path(__file__).parents[2] / "debezium"

BACKENDS = """
    SELECT ARRAY(SELECT pid FROM pg_stat_activity
                 WHERE backend_type = 'client backend' AND application_name LIKE 'Debezium%%')
"""


class Debezium:
    name = "debezium"
    roles = frozenset({"JVM", "walsender"})
    snapshot_roles = frozenset({"JVM", "backend"})

    def __init__(self, directory: Path, brokers: str) -> None:
        self._pipeline = ""
        self._database = Database()
        self._sampler_database = Database()
        # One JVM for all rounds, so that compiled code carries over.
        self._connect = Connect(
            directory,
            brokers,
            (SETTINGS_DIR / "worker.properties").read_text(),
            (SETTINGS_DIR / "jvm.flags").read_text().split(),
        )

    def create(self, pipeline: str, table: str, tuning: Tuning) -> None:
        self._configure(pipeline, table, tuning, "no_data")
        wait_until("Debezium to stream", self._is_streaming)

    def start_snapshot(self, pipeline: str, table: str) -> None:
        self._configure(pipeline, table, "throughput", "initial")

    def _configure(self, pipeline: str, table: str, tuning: Tuning, snapshot_mode: str) -> None:
        self._pipeline = pipeline
        settings = {
            **json.loads((SETTINGS_DIR / "connector.json").read_text()),
            **json.loads((SETTINGS_DIR / f"{tuning}.json").read_text()),
            **database_settings(os.environ["PGDATABASE"]),
            "table.include.list": table,
            "snapshot.mode": snapshot_mode,
            "topic.prefix": pipeline,
            "slot.name": pipeline,
            "publication.name": pipeline,
        }
        self._request("PUT", "/config", settings)

    def pause(self) -> None:
        # Connect's own pause would leave Debezium reading the WAL into its queue.
        self._request("PUT", "/stop")
        wait_until("Debezium's task to end", lambda: not self._request("GET", "/status")["tasks"])
        self._wait_for_slot_release()

    def resume(self) -> None:
        self._request("PUT", "/resume")

    def drop(self) -> None:
        self._request("DELETE", "")
        self._wait_for_slot_release()
        self._database.execute("SELECT pg_drop_replication_slot(%s)", self._pipeline)
        self._database.execute(f"DROP PUBLICATION {self._pipeline}")

    def processes(self) -> dict[int, str]:
        processes = {self._connect.process.pid: "JVM"}
        if walsender := self._sampler_database.slot_holder(self._pipeline):
            processes[walsender] = "walsender"
        for backend in self._sampler_database.value(BACKENDS):
            processes[backend] = "backend"
        return processes

    def raise_if_failed(self) -> None:
        if trace := self._connect.task_failure(self._pipeline):
            raise BenchmarkError(f"Debezium failed: {trace}")

    def close(self) -> None:
        self._connect.close()

    def _request(self, method: str, path: str, body: object = None) -> Any:
        return self._connect.request(method, f"/connectors/{self._pipeline}{path}", body)

    def _is_streaming(self) -> bool:
        self.raise_if_failed()
        # The slot is also active while it is being created.
        return bool(
            self._database.value(
                "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'"
            )
        )

    def _wait_for_slot_release(self) -> None:
        wait_until(
            "Debezium to release its slot", lambda: not self._database.slot_holder(self._pipeline)
        )
