"""Publishes batch after batch through one worker, and samples memory after each."""

import sys
from itertools import pairwise
from pathlib import Path
from statistics import median

from soak_test.arguments import parse_arguments
from support.database import Database
from support.errors import ServerError
from support.kafka import Kafka
from support.pipeline import Pipeline
from support.processes import read_proc
from support.program import run_program

TABLES = ("typed", "toasted", "parted", "reshaped")
ROLES = ("worker", "publisher", "manager", "launcher")
PARTS = 10
# Caches and buffers fill during the first two parts.
BASELINE_PART = 2
ALLOWED_GROWTH_KB = 1024

PROCESSES = """
    SELECT split_part(backend_type, ' ', 2), pid
    FROM pg_stat_activity WHERE backend_type LIKE 'outbox_cdc %'
    UNION ALL SELECT 'publisher', publisher_pid FROM cdc_status()
"""


def private_kilobytes(role: str, pid: int) -> int:
    """Shared buffers are left out: they count as resident in any process that touches them."""
    figure = read_proc(pid, "status").partition("RssAnon:")[2].split()
    if not figure:
        raise ServerError(f"the {role} was replaced, which would hide a leak")
    return int(figure[0])


def report(role: str, samples: list[int]) -> bool:
    bounds = [len(samples) * part // PARTS for part in range(PARTS + 1)]
    medians = [round(median(samples[start:end])) for start, end in pairwise(bounds)]
    growth = medians[-1] - medians[BASELINE_PART]
    is_flat = growth <= ALLOWED_GROWTH_KB
    figures = "".join(f"{figure:7}" for figure in medians)
    print(f"{role:10}{figures}   {growth:+} kB, {'flat' if is_flat else 'GROWING'}")
    return is_flat


def main(run_dir: Path) -> bool:
    arguments = parse_arguments()
    kafka = Kafka(run_dir / "kafka", ["num.partitions=3"])
    kafka.start()
    database = Database()
    database.execute("CREATE EXTENSION outbox_cdc")
    database.execute(Path(__file__).with_name("workload.sql").read_text())
    pipeline = Pipeline("soak", database.value)
    options = {"outbox.emit": "true", **arguments.options}
    pipeline.create(kafka.address, TABLES, options, ["outbox"], {"outbox.retention": 0})
    pipeline.catch_up()
    pids = dict(database.rows(PROCESSES))

    samples: dict[str, list[int]] = {role: [] for role in ROLES}
    published = 0
    while published < arguments.events:
        database.execute("CALL mixed_batch()")
        pipeline.catch_up()
        published = pipeline.status()["events_published"]
        for role in ROLES:
            samples[role].append(private_kilobytes(role, pids[role]))
        if len(samples["worker"]) % 50 == 0:
            latest = ", ".join(f"{role} {samples[role][-1]} kB" for role in ROLES)
            print(f"{published} records: {latest}", file=sys.stderr)

    print(f"Private resident memory in kB, the median of each tenth of {published} records:")
    verdicts = [report(role, samples[role]) for role in ROLES]
    return all(verdicts)


if __name__ == "__main__":
    run_program("test/chaos/soak", main)
