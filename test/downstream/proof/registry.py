"""The TAP tests' small schema registry, since no real one can be had from a package."""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support.connect import LOOPBACK, free_port
from support.waiting import wait_until

PROGRAM = Path(__file__).parents[2] / "support" / "registry.py"


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def run_registry(run_dir: Path) -> Iterator[str]:
    """Gives its URL."""
    port = free_port()
    with (run_dir / "registry.log").open("w") as log:
        arguments = [f"--port={port}", f"--state={run_dir / 'registry.json'}"]
        process = subprocess.Popen([sys.executable, "-B", PROGRAM, *arguments], stderr=log)
    try:
        wait_until("the registry to listen", lambda: is_listening(port))
        yield f"http://{LOOPBACK}:{port}"
    finally:
        process.terminate()
        process.wait()
