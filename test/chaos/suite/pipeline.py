"""The pipeline under test, through its SQL functions. Each call outlasts a server restart."""

from contextlib import closing
from pathlib import Path
from typing import Any

import psycopg

from suite.ledger import TABLES
from support.database import Database
from support.pipeline import Pipeline
from support.waiting import wait_until

NAME = "chaos"
# Of each topic: enough for a second producer where there can be one. Few partitions share many
# transactions, which is how a torn one is seen.
PARTITIONS = {"at_least_once": 16, "exactly_once": 3}
OPTIONS = {
    "topic": "{table}",
    "route.topic.replacement": "${routedByValue}",
    "outbox.emit": "true",
    # A snapshot lasts ten seconds or more, so that faults fall inside it.
    "snapshot.max.rows.per.second": "400",
    "incremental.snapshot.chunk.size": "50",
    # Small enough to fill during a fault.
    "max.queue.size.in.bytes": "1048576",
}
OUTBOX_OPTIONS = {"outbox.retention": "0", "snapshot.mode": "no_data"}


def ask(query: str, *parameters: object) -> Any:
    """The query may run twice."""
    answers = []

    def attempt() -> bool:
        try:
            with closing(Database()) as database:
                answers.append(database.value(query, *parameters))
        except psycopg.OperationalError:
            return False
        return True

    wait_until("the server to answer", attempt)
    return answers[0]


class PipelineUnderFaults(Pipeline):
    def __init__(self, brokers: str, delivery: str, options: dict[str, str]) -> None:
        """Returns once changes are captured, with the first snapshot still to come."""
        super().__init__(NAME, ask)
        self._snapshot_requests = 0
        with closing(Database()) as database:
            database.execute("CREATE EXTENSION outbox_cdc")
            database.execute(Path(__file__).with_name("workload.sql").read_text())
        mode = {"delivery": delivery, "topic.partitions": str(PARTITIONS[delivery])}
        self.create(brokers, TABLES, OPTIONS | mode | options, ["outbox"], OUTBOX_OPTIONS)
        self.wait_for("its slot", "SELECT start_lsn IS NOT NULL FROM cdc_status()")

    def wait_until_delivering(self) -> None:
        """Until it has delivered all that is committed now, with no help."""
        position = ask("SELECT pg_current_wal_flush_lsn()::text")
        self.wait_for(
            f"the slot to pass {position}",
            "SELECT confirmed_flush_lsn >= %s::pg_lsn FROM cdc_status()",
            position,
        )

    def drain(self) -> None:
        self.wait_for("cdc_wait", "SELECT cdc_wait(%s, '5s')", NAME)

    def ask_for_snapshot(self) -> None:
        """Only after the last has ended, so that each must send every row."""
        if ask("SELECT bool_and(state = 'done') FROM cdc_snapshot_status()"):
            self._snapshot_requests += 1
            ask(
                "WITH new AS (INSERT INTO snapshot_request VALUES (%s) ON CONFLICT DO NOTHING"
                " RETURNING 1) SELECT count(cdc_snapshot(%s, tbl)::text)"
                " FROM new, unnest(%s::regclass[]) AS tbl",
                self._snapshot_requests,
                NAME,
                list(TABLES),
            )

    @property
    def snapshots(self) -> int:
        return 1 + self._snapshot_requests

    def skip_some_commits(self) -> None:
        """Makes a real gap, as docs/position.md describes."""
        self.pause()
        receipts = ask("SELECT count(*) FROM receipt")
        self.wait_for("more commits", "SELECT count(*) > %s FROM receipt", receipts + 10)
        ask("SELECT pg_replication_slot_advance(%s, pg_current_wal_flush_lsn())", f"cdc_{NAME}")
        self.call("cdc_resolve", "trust_slot")
