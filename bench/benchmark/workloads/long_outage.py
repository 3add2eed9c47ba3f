"""The disk that each side holds for an outbox, while Kafka is down and the server is busy."""

from contextlib import ExitStack

from benchmark import pgbench, report
from benchmark.arrivals import wait_for_records
from benchmark.loads import OutboxRows, PgbenchMix
from benchmark.report import MEGABYTE
from benchmark.rig import Rig
from benchmark.sides.side import DiskHeld, Setup, Side
from benchmark.usage import sampling
from benchmark.workloads.outbox import check_events
from support.database import Database

CLIENTS = 4
CHECKPOINT_INTERVAL = "30s"
SECONDS_PER_RUN = 5

# The default spool.after.size, on a disk of 8 GB or more.
AFTER_BYTES = 512 * MEGABYTE
TARGET_SHARE = 0.05

EVENT = OutboxRows.INSERT.format(ids="nextval('event_ids') AS id")
ONE_IN_TEN = f"\\if random(1, 10) = 1\n{EVENT}\n\\endif\n"


class LargeMix(PgbenchMix):
    SCALE = 50


def write_wal(database: Database, size: int) -> int:
    """Returns how much it has written, which is a little more."""
    script = pgbench.builtin_script().replace("END;", f"{ONE_IN_TEN}END;")
    script = f"\\set scale {LargeMix.SCALE}\n{script}"
    start = database.wal_position()
    with database.server_setting("checkpoint_timeout", CHECKPOINT_INTERVAL):
        while (written := database.wal_position() - start) < size:
            pgbench.run_flat_out(script, CLIENTS, SECONDS_PER_RUN)
    return written


def figures_of(samples: list[DiskHeld], at_end: DiskHeld, wal: int, events: int) -> report.Figures:
    peak = max(map(sum, samples))
    return {
        report.WAL_OF_LOAD: wal / MEGABYTE,
        report.EVENTS: events,
        report.PEAK_HELD: peak / MEGABYTE,
        report.HELD_AT_END: sum(at_end) / MEGABYTE,
        report.SPOOL_SIZE: max(sample.spool for sample in samples) / MEGABYTE,
        report.SHARE_OF_TARGET: 100 * peak / (AFTER_BYTES + TARGET_SHARE * wal),
    }


class LongOutage:
    is_comparison = True

    def describe(self, rig: Rig) -> str:
        return (
            f"{rig.wal_megabytes:,} MB of WAL from pgbench at scale {LargeMix.SCALE} while Kafka "
            f"is down, with a checkpoint every {CHECKPOINT_INTERVAL} and an outbox event in one "
            "transaction of ten"
        )

    def run_sides(self, rig: Rig, sides: list[Side]) -> dict[str, report.Figures]:
        database, outbox = rig.database, OutboxRows()
        samples: dict[Side, list[DiskHeld]] = {side: [] for side in sides}

        def sample() -> None:
            for side in sides:
                samples[side].append(side.disk_held())

        database.execute("CREATE SEQUENCE event_ids")
        with rig.tables(LargeMix()), rig.tables(outbox), ExitStack() as stack:
            database.execute("CHECKPOINT")
            setup = Setup(is_outbox=True)
            topics = {side: stack.enter_context(rig.capture(side, setup, outbox)) for side in sides}
            database.execute(EVENT)
            for side in sides:
                wait_for_records(side, topics[side], 1)

            with sampling(sample):
                rig.broker.stop()
                wal = write_wal(database, rig.wal_megabytes * MEGABYTE)
                at_end = {side: samples[side][-1] for side in sides}
                ids = set(database.column(f"SELECT aggregateid::bigint FROM {outbox.TABLE}"))
                rig.broker.start()
                for side in sides:
                    wait_for_records(side, topics[side], len(ids))
            for side in sides:
                check_events(topics[side], ids)
        database.execute("DROP SEQUENCE event_ids")
        return {side.name: figures_of(samples[side], at_end[side], wal, len(ids)) for side in sides}
