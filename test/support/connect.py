"""A Kafka Connect with Debezium's PostgreSQL connector, and its REST interface."""

import json
import os
import re
import socket
import subprocess
import urllib.error
import urllib.request
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from support.errors import ServerError
from support.kafka import kafka_class_path
from support.waiting import wait_until

LOOPBACK = "127.0.0.1"

Mode = Literal["Standalone", "Distributed"]


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def database_settings(database: str) -> dict[str, str]:
    """How a connector reaches the scratch PostgreSQL."""
    return {
        "database.hostname": LOOPBACK,
        "database.port": os.environ["PGPORT"],
        "database.user": os.environ["PGUSER"],
        "database.password": os.environ["PGPASSWORD"],
        "database.dbname": database,
    }


class Connect:
    """The JVM, which outlives its connectors."""

    def __init__(
        self,
        directory: Path,
        brokers: str,
        worker_properties: str,
        jvm_flags: Sequence[str],
        mode: Mode = "Standalone",
    ) -> None:
        self._url = f"http://{LOOPBACK}:{free_port()}"
        self._http = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self._log = directory / "connect.log"
        directory.mkdir()
        properties = directory / "worker.properties"
        offset_file = f"offset.storage.file.filename={directory / 'offsets'}\n"
        properties.write_text(
            worker_properties
            + f"bootstrap.servers={brokers}\n"
            + f"listeners={self._url}\n"
            + f"plugin.path={os.environ['CONNECT_PLUGINS']}\n"
            + (offset_file if mode == "Standalone" else "")
        )
        java = ["java", *jvm_flags]
        main_class = f"org.apache.kafka.connect.cli.Connect{mode}"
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
            raise ServerError(f"{method} {path}: {error.read().decode()}") from error

    def request_of_connector(
        self, method: str, connector: str, path: str = "", body: object = None
    ) -> Any:
        """A distributed Connect turns requests away while it rebalances."""
        answers = []

        def is_answered() -> bool:
            try:
                answers.append(self.request(method, f"/connectors/{connector}{path}", body))
            except ServerError as error:
                if not re.search('"error_code":409|No status found|rebalance', str(error)):
                    raise
            return bool(answers)

        wait_until("Kafka Connect to rebalance", is_answered)
        return answers[0]

    def task_failure(self, connector: str) -> str | None:
        """The stack trace, if the connector's task has failed."""
        tasks = self.request_of_connector("GET", connector, "/status")["tasks"]
        return next((task["trace"] for task in tasks if task["state"] == "FAILED"), None)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()

    def _answers(self) -> bool:
        if self.process.poll() is not None:
            raise ServerError(f"Kafka Connect has ended; see {self._log}")
        try:
            self.request("GET", "/health")
        except (OSError, ServerError):
            return False
        return True
