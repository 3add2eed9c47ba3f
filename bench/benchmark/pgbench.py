"""A load that runs as fast as the server lets it."""

import re
import subprocess

from benchmark.errors import BenchmarkError

RATE_LINE = re.compile(r"^tps = ([\d.]+)", re.MULTILINE)


def run_flat_out(script: str, clients: int, seconds: int) -> float:
    """Returns transactions per second, not counting the time to connect."""
    pgbench = subprocess.run(
        [
            "pgbench",
            "--no-vacuum",
            "--protocol=prepared",
            "--file=-",
            f"--client={clients}",
            f"--time={seconds}",
        ],
        input=script,
        capture_output=True,
        text=True,
        check=False,
    )
    rate = RATE_LINE.search(pgbench.stdout)
    if pgbench.returncode != 0 or not rate:
        raise BenchmarkError(f"pgbench failed: {pgbench.stderr}")
    return float(rate[1])
