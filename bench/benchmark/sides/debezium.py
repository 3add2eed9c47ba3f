"""Debezium in a standalone Kafka Connect, set up by the files in bench/debezium."""

import json
import os
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from benchmark.broker import kafka_class_path
from benchmark.database import Database
from benchmark.errors import BenchmarkError
from benchmark.sides.side import Tuning
from benchmark.waiting import wait_until

SETTINGS_DIR = Path(__file__).parents[2] / "debezium"
LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


class Connect:
    """The JVM. It outlives its connectors, so that compiled code carries over between rounds."""

    def __init__(self, directory: Path, plugins: Path, brokers: str) -> None:
        self._url = f"http://{LOOPBACK}:{free_port()}"
        self._http = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self._log = directory / "connect.log"
        directory.mkdir()
        properties = directory / "worker.properties"
        properties.write_text(
            (SETTINGS_DIR / "worker.properties").read_text()
            + f"bootstrap.servers={brokers}\n"
            + f"listeners={self._url}\n"
            + f"plugin.path={plugins}\n"
            + f"offset.storage.file.filename={directory / 'offsets'}\n"
        )
        java = ["java", *(SETTINGS_DIR / "jvm.flags").read_text().split()]
        main_class = "org.apache.kafka.connect.cli.ConnectStandalone"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*java, "-cp", kafka_class_path(), main_class, properties], stdout=log, stderr=log
            )
        wait_until("Kafka Connect to answer", self._answers)

    def request(self, method: str, path: str, body: object = None) -> Any:
        request = urllib.request.Request(
            self._url + path,
            method=method,
            data=None if body is None else json.dumps(body).encode(),
            headers={"Content-Type": "application/json"},
        )
        try:
            with self._http.open(request, timeout=120) as response:
                return json.loads(response.read() or "null")
        except urllib.error.HTTPError as error:
            raise BenchmarkError(f"{method} {path}: {error.read().decode()}") from error

    def _answers(self) -> bool:
        if self.process.poll() is not None:
            raise BenchmarkError(f"Kafka Connect has ended; see {self._log}")
        try:
            self.request("GET", "/health")
        except (OSError, BenchmarkError):
            return False
        return True


class Debezium:
    name = "debezium"
    roles = frozenset({"JVM", "walsender"})

    def __init__(self, directory: Path, plugins: Path, brokers: str) -> None:
        self._pipeline = ""
        self._database = Database()
        self._sampler_database = Database()
        self._connect = Connect(directory, plugins, brokers)

    def create(self, pipeline: str, table: str, tuning: Tuning) -> None:
        self._pipeline = pipeline
        settings = {
            **json.loads((SETTINGS_DIR / "connector.json").read_text()),
            **json.loads((SETTINGS_DIR / f"{tuning}.json").read_text()),
            "database.hostname": LOOPBACK,
            "database.port": os.environ["PGPORT"],
            "database.user": os.environ["PGUSER"],
            "database.password": os.environ["PGPASSWORD"],
            "database.dbname": os.environ["PGDATABASE"],
            "table.include.list": table,
            "topic.prefix": pipeline,
            "slot.name": pipeline,
            "publication.name": pipeline,
        }
        self._request("PUT", "/config", settings)
        wait_until("Debezium to stream", self._is_streaming)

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
        return processes

    def raise_if_failed(self) -> None:
        for task in self._request("GET", "/status")["tasks"]:
            if task["state"] == "FAILED":
                raise BenchmarkError(f"Debezium failed: {task['trace']}")

    def close(self) -> None:
        self._connect.process.kill()
        self._connect.process.wait()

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
