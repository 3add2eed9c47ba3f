"""Publishes batch after batch through one worker, and samples memory after each."""

import json
import os
import sys
from itertools import pairwise
from pathlib import Path
from statistics import median

import psycopg

from soak_test.arguments import parse_arguments
from support.database import Database
from support.errors import ServerError
from support.kafka import Kafka
from support.processes import read_proc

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


def catch_up(database: Database) -> int:
    """Returns the number of records published."""
    if not database.value("SELECT cdc_wait('soak', '3min')"):
        status = database.value("SELECT to_json(status) FROM cdc_status() AS status")
        raise ServerError(f"the pipeline does not catch up: {status}")
    return int(database.value("SELECT events_published FROM cdc_status()"))


def start_pipeline(database: Database, options: dict[str, str]) -> None:
    database.execute("CREATE EXTENSION outbox_cdc")
    database.execute(Path(__file__).with_name("workload.sql").read_text())
    database.execute(
        "SELECT cdc_create('soak', '{typed,toasted,parted,reshaped}', %s::jsonb)",
        json.dumps({"outbox.emit": "true", **options}),
    )
    database.execute("""SELECT cdc_add_outbox('soak', 'outbox', '{"outbox.retention": 0}')""")
    catch_up(database)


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


def main() -> bool:
    arguments = parse_arguments()
    # test/chaos/soak ends the servers.
    kafka = Kafka(Path(os.environ["HARNESS_RUN_DIR"]) / "kafka", ["num.partitions=3"])
    kafka.start()
    database = Database()
    start_pipeline(database, {"kafka.bootstrap.servers": kafka.address, **arguments.options})
    pids = dict(database.rows(PROCESSES))

    samples: dict[str, list[int]] = {role: [] for role in ROLES}
    published = 0
    while published < arguments.events:
        database.execute("CALL mixed_batch()")
        published = catch_up(database)
        for role in ROLES:
            samples[role].append(private_kilobytes(role, pids[role]))
        if len(samples["worker"]) % 50 == 0:
            latest = ", ".join(f"{role} {samples[role][-1]} kB" for role in ROLES)
            print(f"{published} records: {latest}", file=sys.stderr)

    print(f"Private resident memory in kB, the median of each tenth of {published} records:")
    verdicts = [report(role, samples[role]) for role in ROLES]
    return all(verdicts)


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else 1)
    except (ServerError, psycopg.Error) as error:
        sys.exit(f"test/chaos/soak: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
