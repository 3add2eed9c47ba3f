"""A Kafka node on loopback, run by scripts/kafka."""

import logging
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

KAFKA_SCRIPT = Path(__file__).parents[2] / "scripts" / "kafka"

# Clients complain while a broker is down; real failures surface as exceptions.
CLIENT_LOG = logging.getLogger("kafka")
CLIENT_LOG.addHandler(logging.NullHandler())


def kafka_class_path() -> str:
    return subprocess.check_output([KAFKA_SCRIPT, "classpath"], text=True).strip()


class Kafka:
    def __init__(
        self,
        directory: Path,
        properties: Sequence[str],
        jvm_flags: str = "",
        port: int | None = None,
    ) -> None:
        """Without jvm_flags it has the script's, which favour a quick start."""
        self._directory = directory
        self._properties = properties
        self._environment = {
            "OUTBOX_CDC_KAFKA_JVM_FLAGS": jvm_flags,
            "OUTBOX_CDC_KAFKA_PORT": str(port or ""),
        }

    @property
    def address(self) -> str:
        return (self._directory / "bootstrap").read_text().strip()

    @property
    def pid(self) -> int:
        return int((self._directory / "pid").read_text())

    def start(self) -> None:
        subprocess.run(
            [KAFKA_SCRIPT, "start", self._directory, *self._properties],
            env={**os.environ, **self._environment},
            check=True,
        )

    def stop(self) -> None:
        subprocess.run([KAFKA_SCRIPT, "stop", self._directory], check=True)
