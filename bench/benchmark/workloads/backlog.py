"""Draining inserts that were committed while the pipeline was paused."""

from dataclasses import dataclass

from benchmark import orders, report
from benchmark.arrivals import check_arrivals, wait_for_records
from benchmark.rig import Rig
from benchmark.sides.side import Side
from benchmark.usage import measure_usage


def drain_backlog(rig: Rig, side: Side, rows: int, rows_per_transaction: int) -> report.Figures:
    with rig.pipeline(side, "throughput") as topic:
        side.pause()
        orders.insert_rows(rig.database, range(1, rows + 1), rows_per_transaction)
        with measure_usage(side.processes, side.roles) as usage:
            side.resume()
            wait_for_records(side, topic, rows)
        arrivals = check_arrivals(topic, rows)
    return {
        report.EVENTS_PER_SECOND: arrivals.events_per_second(),
        report.CPU_PER_EVENT: usage.cpu_seconds * 1e6 / rows,
        report.PEAK_MEMORY: usage.peak_private_bytes / 1e6,
        report.VALUE_SIZE: arrivals.value_bytes / rows,
    }


@dataclass(frozen=True)
class Backlog:
    rows_per_transaction: int
    is_comparison = True

    def describe(self, rig: Rig) -> str:
        return f"a backlog of {rig.rows:,} inserts, {self.rows_per_transaction} per transaction"

    def run(self, rig: Rig, side: Side) -> report.Figures:
        return drain_backlog(rig, side, rig.rows, self.rows_per_transaction)


class HugeTransaction:
    SCALE = 10
    is_comparison = False

    def describe(self, rig: Rig) -> str:
        return f"one transaction of {rig.rows * self.SCALE:,} inserts"

    def run(self, rig: Rig, side: Side) -> report.Figures:
        rows = rig.rows * self.SCALE
        return drain_backlog(rig, side, rows, rows_per_transaction=rows)
