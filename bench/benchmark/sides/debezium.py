"""Debezium in Kafka Connect, set up by the files in bench/debezium."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmark.errors import BenchmarkError
from benchmark.sides.side import Setup, shared_topic
from support.connect import Connect, Mode, database_settings
from support.database import Database
from support.waiting import wait_until

SETTINGS_DIR = Path(__file__).parents[2] / "debezium"

BACKENDS = """
    SELECT ARRAY(SELECT pid FROM pg_stat_activity
                 WHERE backend_type = 'client backend' AND application_name LIKE 'Debezium%%')
"""


def read_settings(name: str) -> dict[str, str]:
    settings: dict[str, str] = json.loads((SETTINGS_DIR / f"{name}.json").read_text())
    return settings


class Debezium:
    name = "debezium"
    roles = frozenset({"JVM", "walsender"})
    snapshot_roles = frozenset({"JVM", "backend"})

    def __init__(self, directory: Path, brokers: str) -> None:
        self._directory = directory
        self._brokers = brokers
        self._pipeline = ""
        self._mode: Mode = "Standalone"
        # A JVM serves all rounds, so that compiled code carries over.
        self._workers: dict[Mode, Connect] = {}
        self._database = Database()
        self._sampler_database = Database()
        directory.mkdir()

    @property
    def _connect(self) -> Connect:
        if self._mode not in self._workers:
            files = ["worker", *(["exactly-once"] if self._mode == "Distributed" else [])]
            self._workers[self._mode] = Connect(
                self._directory / self._mode,
                self._brokers,
                "".join((SETTINGS_DIR / f"{name}.properties").read_text() for name in files),
                (SETTINGS_DIR / "jvm.flags").read_text().split(),
                self._mode,
            )
        return self._workers[self._mode]

    def create(self, pipeline: str, tables: Sequence[str], setup: Setup) -> None:
        self._configure(pipeline, tables, setup, "no_data")
        wait_until("Debezium to stream", self._is_streaming)

    def start_snapshot(self, pipeline: str, table: str) -> None:
        self._configure(pipeline, [table], Setup(), "initial")

    def _configure(
        self, pipeline: str, tables: Sequence[str], setup: Setup, snapshot_mode: str
    ) -> None:
        self._pipeline = pipeline
        self._mode = "Distributed" if setup.is_exactly_once else "Standalone"
        settings = {
            **read_settings("connector"),
            **read_settings(setup.tuning),
            **(read_settings("schemas") if setup.has_schemas else {}),
            **(read_settings("exactly-once") if setup.is_exactly_once else {}),
            **database_settings(os.environ["PGDATABASE"]),
            "table.include.list": ",".join(tables),
            "snapshot.mode": snapshot_mode,
            "topic.prefix": pipeline,
            "slot.name": pipeline,
            "publication.name": pipeline,
        }
        if setup.shares_topic:
            settings |= read_settings("shared-topic")
            settings["transforms.share.topic.replacement"] = shared_topic(pipeline)
        if setup.is_outbox:
            settings |= read_settings("outbox")
            settings["transforms.outbox.route.topic.replacement"] = pipeline + ".${routedByValue}"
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
        for worker in self._workers.values():
            worker.close()

    def _request(self, method: str, path: str, body: object = None) -> Any:
        return self._connect.request_of_connector(method, self._pipeline, path, body)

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
