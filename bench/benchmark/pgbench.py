"""pgbench's tables, and a load that runs as fast as the server lets it."""

import re
import subprocess

from benchmark.errors import BenchmarkError

TABLES = tuple(f"public.pgbench_{name}" for name in ("accounts", "tellers", "branches", "history"))
RATE_LINE = re.compile(r"^tps = ([\d.]+)", re.MULTILINE)


def run(*arguments: str, script: str | None = None) -> str:
    pgbench = subprocess.run(
        ["pgbench", *arguments], input=script, capture_output=True, text=True, check=False
    )
    if pgbench.returncode != 0:
        raise BenchmarkError(f"pgbench failed: {pgbench.stderr}")
    return pgbench.stdout


def create_tables(scale: int) -> None:
    run("--initialize", "--init-steps=tGvp", f"--scale={scale}")


def builtin_script() -> str:
    shown = subprocess.run(
        ["pgbench", "--show-script=tpcb-like"], capture_output=True, text=True, check=True
    )
    return shown.stderr


def run_flat_out(script: str | None, clients: int, seconds: int) -> float:
    """Returns transactions per second. With no script, they are pgbench's own."""
    output = run(
        "--no-vacuum",
        "--protocol=prepared",
        "--file=-" if script else "--builtin=tpcb-like",
        f"--client={clients}",
        f"--time={seconds}",
        script=script,
    )
    if not (rate := RATE_LINE.search(output)):
        raise BenchmarkError(f"pgbench gave no rate: {output}")
    return float(rate[1])
