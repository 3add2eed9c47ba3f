"""The pipeline under test, through its SQL functions. Each call outlasts a server restart."""

import json
from contextlib import closing
from pathlib import Path
from typing import Any

import psycopg

from suite.ledger import TABLES
from support.database import Database
from support.errors import ServerError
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


class Pipeline:
    def __init__(self, options: dict[str, str]) -> None:
        """Returns once changes are captured, with the first snapshot still to come."""
        self._snapshot_requests = 0
        with closing(Database()) as database:
            database.execute("CREATE EXTENSION outbox_cdc")
            database.execute(Path(__file__).with_name("workload.sql").read_text())
            database.execute("BEGIN")
            database.execute(
                "SELECT cdc_create(%s, %s::regclass[], %s::jsonb)",
                NAME,
                list(TABLES),
                json.dumps(OPTIONS | options),
            )
            database.execute(
                "SELECT cdc_add_outbox(%s, 'outbox', %s::jsonb)", NAME, json.dumps(OUTBOX_OPTIONS)
            )
            database.execute("COMMIT")
        self._wait_for("its slot", "SELECT start_lsn IS NOT NULL FROM cdc_status()")

    def status(self) -> dict[str, Any]:
        status: dict[str, Any] = ask("SELECT to_json(status) FROM cdc_status() AS status")
        return status

    def wait_until_delivering(self) -> None:
        """Until it has delivered all that is committed now, with no help."""
        position = ask("SELECT pg_current_wal_flush_lsn()::text")
        self._wait_for(
            f"the slot to pass {position}",
            "SELECT confirmed_flush_lsn >= %s::pg_lsn FROM cdc_status()",
            position,
        )

    def drain(self) -> None:
        self._wait_for("cdc_wait", "SELECT cdc_wait(%s, '5s')", NAME)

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
        ask("SELECT cdc_pause(%s)", NAME)
        self._wait_for("the slot's release", "SELECT NOT active FROM pg_replication_slots")
        receipts = ask("SELECT count(*) FROM receipt")
        self._wait_for("more commits", "SELECT count(*) > %s FROM receipt", receipts + 10)
        ask("SELECT pg_replication_slot_advance(%s, pg_current_wal_flush_lsn())", f"cdc_{NAME}")
        ask("SELECT cdc_resolve(%s, 'trust_slot')", NAME)

    def _wait_for(self, what: str, query: str, *parameters: object) -> None:
        def is_there() -> bool:
            if self.status()["state"] == "failed":
                raise ServerError("the pipeline has failed")
            return bool(ask(query, *parameters))

        try:
            wait_until(what, is_there, poll_seconds=0.25)
        except ServerError as error:
            raise ServerError(f"{error}: {json.dumps(self.status(), indent=2)}") from None
