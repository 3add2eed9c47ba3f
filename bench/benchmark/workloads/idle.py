"""What a pipeline costs while nothing is written."""

import time
from contextlib import closing

from benchmark import orders, report
from benchmark.arrivals import check_arrivals, wait_for_records
from benchmark.broker import Topics
from benchmark.errors import BenchmarkError
from benchmark.rig import Rig
from benchmark.sides.side import Setup, Side
from benchmark.usage import exact_cpu_seconds

IDLE_SECONDS = 60

# PostgreSQL logs one more record up to 15 s after the last write, and the pipeline confirms it.
SETTLE_SECONDS = 30


def count_offset_records(rig: Rig) -> int:
    name = rig.database.value("SELECT offset_topic FROM outbox_cdc.progress")
    if name is None:
        return 0
    with closing(Topics(rig.broker.address, [name])) as topic:
        count = topic.size(name)
    if not count:
        raise BenchmarkError(f"found no offset record in {name}")
    return count


def measure_idleness(rig: Rig, side: Side) -> report.Figures:
    processes = side.processes()
    if unseen := side.roles - set(processes.values()):
        raise BenchmarkError(f"found no process to measure for: {', '.join(sorted(unseen))}")
    offsets_before = count_offset_records(rig)
    wal_before = rig.database.wal_position()
    cpu_before = {pid: exact_cpu_seconds(pid) for pid in processes}
    started = time.monotonic()

    time.sleep(IDLE_SECONDS)

    percent = dict.fromkeys(sorted(processes.values()), 0.0)
    elapsed = time.monotonic() - started
    for pid, role in processes.items():
        percent[role] += 100 * (exact_cpu_seconds(pid) - cpu_before[pid]) / elapsed
    return {
        report.WAL_WRITTEN: rig.database.wal_position() - wal_before,
        report.OFFSETS_WRITTEN: count_offset_records(rig) - offsets_before,
        report.cpu_share("all processes"): sum(percent.values()),
        **{report.cpu_share(role): share for role, share in percent.items()},
    }


class Idle:
    is_comparison = False

    def describe(self, rig: Rig) -> str:
        return f"a streaming pipeline, and no writes for {IDLE_SECONDS} s"

    def run(self, rig: Rig, side: Side) -> report.Figures:
        # Whoever first reads a catalog page with dead rows prunes it, which writes WAL once.
        rig.database.execute("VACUUM")
        with rig.database.autovacuum_off(), rig.pipeline(side, Setup()) as topic:
            # Only a pipeline that has published has all its connections and threads.
            orders.insert_rows(rig.database, range(1, 2), rows_per_transaction=1)
            wait_for_records(side, topic, 1)
            time.sleep(SETTLE_SECONDS)
            figures = measure_idleness(rig, side)

            # A stuck pipeline would be cheap too.
            orders.insert_rows(rig.database, range(2, 3), rows_per_transaction=1)
            wait_for_records(side, topic, 2)
            check_arrivals(topic, 2)
        return figures
