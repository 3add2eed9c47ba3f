"""How soon the slot lets go of WAL that holds nothing for it."""

import time

from benchmark import orders, report
from benchmark.arrivals import check_arrivals, wait_for_records
from benchmark.report import MEGABYTE
from benchmark.rig import Rig
from benchmark.sides.side import Setup, Side
from support.database import Database
from support.waiting import wait_until

LOAD_BYTES = 1024 * MEGABYTE
RELEASED_BYTES = 64 * MEGABYTE

# The rows are just too small to be compressed.
INSERT_A_MEGABYTE = "INSERT INTO uncaptured SELECT repeat('x', 1000) FROM generate_series(1, 1000)"


def write_uncaptured_wal(database: Database, side: Side) -> int:
    """Returns the most that the slot retained meanwhile."""
    end = database.wal_position() + LOAD_BYTES
    peak = 0
    while database.wal_position() < end:
        database.execute(INSERT_A_MEGABYTE)
        peak = max(peak, side.disk_held().wal)
    return peak


class Retention:
    is_comparison = False

    def describe(self, rig: Rig) -> str:
        return "1 GB of WAL from another table, while the captured one is quiet"

    def run(self, rig: Rig, side: Side) -> report.Figures:
        database = rig.database
        database.execute("CREATE TABLE uncaptured (filler text) WITH (autovacuum_enabled = false)")
        with rig.pipeline(side, Setup()) as topic:
            peak = write_uncaptured_wal(database, side)
            load_ended = time.monotonic()
            at_end = side.disk_held().wal
            wait_until("the slot to move", lambda: side.disk_held().wal < RELEASED_BYTES)
            seconds = time.monotonic() - load_ended

            database.execute("DROP TABLE uncaptured")
            orders.insert_rows(database, range(1, 2), rows_per_transaction=1)
            wait_for_records(side, topic, 1)
            check_arrivals(topic, 1)
        return {
            report.PEAK_RETAINED: peak / MEGABYTE,
            report.RETAINED_AT_END: at_end / MEGABYTE,
            report.RELEASE_TIME: seconds,
        }
