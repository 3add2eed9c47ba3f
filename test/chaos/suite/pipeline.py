"""The pipeline under test, through its SQL functions. Each call outlasts a server restart."""

from contextlib import closing
from pathlib import Path
from typing import Any

import psycopg
from psycopg.errors import DiskFull, ReadOnlySqlTransaction

from suite.ledger import TABLES
from support.database import Database
from support.pipeline import Pipeline
from support.waiting import wait_until

NAME = "chaos"
SLOT = f"cdc_{NAME}"
SPOOL_AFTER_KB = 256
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
    "max.queue.size.in.bytes": "262144",
    # The writers take some seconds to write this much, so that short outages spool too.
    "spool.after.size": f"{SPOOL_AFTER_KB}kB",
}
OUTBOX_OPTIONS = {"outbox.retention": "0", "snapshot.mode": "no_data"}
SPOOL_IS_SENT_UP_TO = "SELECT count(*) = 0 FROM outbox_cdc.spool WHERE start_lsn < %s::pg_lsn"
# The second is how the WAL guard refuses a write.
FULL_DISK_ERRORS = (DiskFull, ReadOnlySqlTransaction)


def ask(query: str, *parameters: object) -> Any:
    """The query may run twice."""
    answers = []

    def attempt() -> bool:
        try:
            with closing(Database()) as database:
                answers.append(database.value(query, *parameters))
        except (psycopg.OperationalError, *FULL_DISK_ERRORS):
            return False
        return True

    wait_until("the server to answer", attempt)
    return answers[0]


def flushed_position() -> str:
    return str(ask("SELECT pg_current_wal_flush_lsn()::text"))


class PipelineUnderFaults(Pipeline):
    def __init__(self, brokers: str, delivery: str, options: dict[str, str]) -> None:
        """Returns once changes are captured, with the first snapshot still to come."""
        super().__init__(NAME, ask)
        self._snapshot_requests = 0
        self._alterations = 0
        self.may_be_blocked = False
        with closing(Database()) as database:
            database.execute("CREATE EXTENSION outbox_cdc")
            database.execute(Path(__file__).with_name("workload.sql").read_text())
        mode = {"delivery": delivery, "topic.partitions": str(PARTITIONS[delivery])}
        self.create(brokers, TABLES, OPTIONS | mode | options, ["outbox"], OUTBOX_OPTIONS)
        self.wait_for("its slot", "SELECT start_lsn IS NOT NULL FROM cdc_status()")

    def raise_if_failed(self) -> None:
        status = self.status()
        is_excused = self.may_be_blocked and status["reason"] == "event_blocked"
        if status["state"] == "failed" and not is_excused:
            raise self._stopped("has failed")

    def wait_until_delivering(self) -> None:
        """Until it has delivered all that is committed now, with no help.

        What the slot has passed is in Kafka, unless it comes after the start of a spool.
        """
        position = flushed_position()
        self._wait_for_slot_to_pass("confirmed_flush_lsn", position)
        self.wait_for(f"the spool to be sent up to {position}", SPOOL_IS_SENT_UP_TO, position)

    def has_sent_spool_up_to(self, position: str) -> bool:
        return bool(ask(SPOOL_IS_SENT_UP_TO, position))

    def wait_until_spooling(self, lets_go: bool = False) -> None:
        """While it cannot deliver: until the slot has passed all that is committed now.

        With lets_go, also until the slot no longer retains that WAL.
        """
        position = flushed_position()
        # So much WAL is reason to spool, whatever the writers do.
        ask("SELECT write_unrelated_kilobytes(%s)", SPOOL_AFTER_KB)
        self._wait_for_slot_to_pass("restart_lsn" if lets_go else "confirmed_flush_lsn", position)

    def slot_is_within_spool(self) -> bool:
        """The slot is read first, as the spool's end may move on meanwhile."""
        slot = ask(
            "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = %s", SLOT
        )
        return bool(ask("SELECT end_lsn >= %s::pg_lsn FROM outbox_cdc.spool", slot))

    def wait_until_draining(self) -> None:
        """A worker raises offset_limit to the spool's end just before it sends the spool."""

        def has_begun() -> bool:
            self.raise_if_failed()
            return not ask(
                "SELECT offset_limit < end_lsn"
                " FROM outbox_cdc.spool JOIN outbox_cdc.progress USING (pipeline)"
            )

        wait_until("the spool to be sent", has_begun)

    def wait_until_blocked(self) -> str:
        """Returns the id of the event."""
        self.wait_for("a poison event to block it", "SELECT state = 'failed' FROM cdc_status()")
        return str(self.status()["blocked_event"])

    def count_in_history(self, kind: str) -> int:
        return int(ask("SELECT count(*) FROM cdc_history(%s) WHERE kind = %s", NAME, kind))

    def drain(self) -> None:
        self.wait_for("cdc_wait", "SELECT cdc_wait(%s, '5s')", NAME)
        self.wait_for(
            "the spool's space to be returned",
            "SELECT pg_relation_size('outbox_cdc.spool_segment') = 0"
            " AND NOT EXISTS (SELECT FROM outbox_cdc.spool)",
        )

    def alter_table(self) -> None:
        """Adds a column, or drops it again."""
        ask("SELECT alter_account(%s)", self._alterations)
        self._alterations += 1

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
        """Makes a real gap, as docs/explanation/position.md describes."""
        self.pause()
        receipts = ask("SELECT count(*) FROM receipt")
        self.wait_for("more commits", "SELECT count(*) > %s FROM receipt", receipts + 10)
        ask("SELECT pg_replication_slot_advance(%s, pg_current_wal_flush_lsn())", SLOT)
        self.call("cdc_resolve", "trust_slot")

    def _wait_for_slot_to_pass(self, column: str, position: str) -> None:
        self.wait_for(
            f"the slot's {column} to pass {position}",
            f"SELECT {column} >= %s::pg_lsn FROM pg_replication_slots WHERE slot_name = %s",
            position,
            SLOT,
        )
