"""What a running pipeline costs pgbench, on the same cores."""

import json
from collections import Counter
from contextlib import closing

from benchmark import pgbench, report
from benchmark.arrivals import READ_TIMEOUT_SECONDS, wait_for_records
from benchmark.broker import Topics
from benchmark.errors import BenchmarkError
from benchmark.loads import PgbenchMix
from benchmark.rig import Rig
from benchmark.sides.side import Setup, Side
from benchmark.usage import measure_usage
from support.database import Database

CLIENTS = 4


class SpreadMix(PgbenchMix):
    # With one branch, the clients would only wait for each other.
    SCALE = 10

    def create(self, database: Database) -> None:
        super().create(database)
        database.execute("CHECKPOINT")


def seconds_per_run(rig: Rig) -> int:
    return max(rig.seconds // 3, 1)


def check_history(rig: Rig, name: str, transactions: int) -> None:
    """The writers are concurrent, so the order is not known."""
    expected = Counter(rig.database.column("SELECT aid FROM pgbench_history"))
    with closing(Topics(rig.broker.address, [name])) as topic:
        topic.start_reading()
        records = topic.take(transactions, READ_TIMEOUT_SECONDS)
    if Counter(json.loads(record.value() or b"")["after"]["aid"] for record in records) != expected:
        raise BenchmarkError(f"{name} differs from pgbench_history")


class Overhead:
    is_comparison = True

    def describe(self, rig: Rig) -> str:
        return f"pgbench with {CLIENTS} clients for {seconds_per_run(rig)} s, alone and captured"

    def run(self, rig: Rig, side: Side) -> report.Figures:
        load = SpreadMix()
        with rig.tables(load):
            alone = pgbench.run_flat_out(None, CLIENTS, seconds_per_run(rig))
        with rig.pipeline(side, Setup(), load) as topics:
            with measure_usage(side.processes, side.roles) as usage:
                captured = pgbench.run_flat_out(None, CLIENTS, seconds_per_run(rig))
                transactions = rig.database.value("SELECT count(*) FROM pgbench_history")
                wait_for_records(side, topics, transactions)
            check_history(rig, topics.names[-1], transactions)
        return {
            report.RATE_ALONE: alone,
            report.TRANSACTION_RATE: captured,
            report.RATE_KEPT: 100 * captured / alone,
            report.CPU_PER_EVENT: usage.cpu_seconds * 1e6 / (transactions * len(load.tables)),
        }
