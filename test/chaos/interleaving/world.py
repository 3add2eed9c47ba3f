"""The server, the pipeline, the tables and the sessions that the steps act on.

A step may depend on the ledger and on what the sessions have done, and never on how far the
pipeline has got. So a seed gives the same steps in every run.
"""

import json
import random
import re
import time
from datetime import UTC, datetime
from enum import Enum
from typing import TextIO

from interleaving import catalog
from interleaving.ledger import Ledger
from interleaving.session import Session, Transaction
from interleaving.tables import CREATE_TYPES, PIPELINE, Table
from suite.server import Server
from support.errors import ServerError
from support.waiting import wait_until

SESSIONS = 4
OPTIONS = {"outbox.emit": "true", "topic.partitions": "2"}
CLEAN_UP_SECONDS = 1.5  # it looks for rows about once a second
NO_TABLE = "-"  # in the log of steps


class Lock(Enum):
    """What a step needs of a table, as the lock modes with which that does not conflict."""

    WRITE = frozenset({"AccessShare", "RowShare", "RowExclusive", "ShareUpdateExclusive"})
    MAINTAIN = frozenset({"AccessShare", "RowShare", "RowExclusive"})
    EXCLUSIVE = frozenset[str]()


class World:
    def __init__(
        self,
        seed: int,
        server: Server,
        brokers: str,
        options: dict[str, str],
        tables: list[Table],
        log: TextIO,
    ) -> None:
        self.random = random.Random(seed)
        self.server = server
        self.brokers = brokers
        self.tables = tables
        self.ledger = Ledger(captured={table.source for table in tables})
        self.step = 0
        self.is_paused = False
        self.lacks_slot = False  # and so it is paused
        self.is_calm = False  # no step has been able to make a topic drift since the checkpoint
        self.verified: dict[Table, str] = {}  # when cdc_verify, which must find nothing, was called
        self._log = log
        self._stamp = 0
        self._watcher = Session("watcher", lambda _: False)
        self.admin = Session("admin", self._is_blocked)
        self.sessions = [Session(f"s{n + 1}", self._is_blocked) for n in range(SESSIONS)]

        creations = [sql for table in tables for sql in table.create_sql(table.source)]
        self.admin.rows(";".join(["CREATE EXTENSION outbox_cdc", CREATE_TYPES, *creations]))
        settings = json.dumps({"kafka.bootstrap.servers": brokers} | OPTIONS | options)
        create = f"SELECT cdc_create('{PIPELINE}', '{{}}', '{settings}')"
        self.admin.rows(";".join([create, *(table.add_sql(table.source) for table in tables)]))
        self.drain()

    def note(self, actor: str, text: str, table: Table | None = None) -> None:
        shown = re.sub(r"([0-9a-f]{12})[0-9a-f]{100,}", r"\1...", text)
        now = datetime.now(UTC).time().isoformat("milliseconds")  # to match the server's log
        source = table.source if table else NO_TABLE
        print(f"{self.step:6} {now} {actor:6} {source:7} {shown}", file=self._log, flush=True)

    def run(self, session: Session, statement: str, table: Table | None = None) -> list[list[str]]:
        """This enters the log of steps, unlike a query that only helps to choose one."""
        if session.transaction and not session.transaction.is_logged:
            self.note(session.name, "BEGIN")
            session.transaction.is_logged = True
        self.note(session.name, statement, table)
        return session.rows(statement)

    def new_stamp(self, count: int = 1) -> int:
        """The first of that many."""
        self._stamp += count
        return self._stamp - count + 1

    def can_lock(self, session: Session, table: Table, lock: Lock) -> bool:
        held = self._watcher.column(
            "SELECT mode FROM pg_locks JOIN pg_class c ON c.oid = relation"
            f" WHERE relname ~ '^{table.source}' AND relkind IN ('r', 'p')"
            f" AND coalesce(pid, 0) = ANY ({self._pids_but(session)})"
        )
        return all(mode.removesuffix("Lock") in lock.value for mode in held)

    # Transactions

    def transactions_but(self, session: Session) -> list[Transaction]:
        return [s.transaction for s in self.sessions if s.transaction and s is not session]

    def end(self, session: Session, commits: bool) -> None:
        assert session.transaction
        command = "COMMIT" if commits else "ROLLBACK"
        if session.transaction.is_prepared:
            command += f" PREPARED '{session.name}'"
        self.run(session, command)
        if commits:
            self.ledger.commit(session.transaction.effects)
        session.transaction = None

    def reconnect(self) -> None:
        """After the server has restarted, which only a prepared transaction survives."""
        for session in (self._watcher, self.admin, *self.sessions):
            session.close()
            session.connect()
            if session.transaction and not session.transaction.is_prepared:
                session.transaction = None

    # The pipeline. These go through a Session, which cannot be left waiting for another's lock.

    def can_change_pipeline(self, session: Session) -> bool:
        return not any(other.changes_pipeline for other in self.transactions_but(session))

    def set_paused(self, is_paused: bool) -> None:
        if self.lacks_slot and not is_paused:
            self.run(self.admin, f"SELECT cdc_resolve('{PIPELINE}', 'resnapshot')")
            self.lacks_slot = False
        else:
            self.run(self.admin, f"SELECT cdc_{'pause' if is_paused else 'resume'}('{PIPELINE}')")
        self.is_paused = is_paused

    def catch_up(self) -> None:
        """Until the slot has passed all that is written, or the pipeline waits for a lock."""
        position = self.admin.value("SELECT pg_current_wal_flush_lsn()")
        # cdc_wait has the worker confirm at once, but waits for snapshots, which wait for sessions.
        self._wait_for(
            f"the slot to pass {position}",
            f"cdc_wait('{PIPELINE}', '20 ms')"
            f" OR (SELECT confirmed_flush_lsn >= '{position}' FROM pg_replication_slots)"
            " OR EXISTS (SELECT FROM pg_stat_activity"
            " WHERE backend_type ~ 'outbox_cdc (worker|manager)'"
            f" AND pg_blocking_pids(pid) && {self._pids_but(self.admin)})",
        )

    def drain(self) -> None:
        """Commits every transaction, and returns once Kafka has everything."""
        for session in self.sessions:
            if session.transaction:
                self.end(session, commits=True)
        # No pipeline can follow a table while it is unlogged.
        for part in catalog.unlogged_parts(self.admin):
            self.run(self.admin, f"ALTER TABLE {part} SET LOGGED")
        if self.is_paused:
            self.set_paused(False)
        self.note("admin", "cdc_wait")
        self._wait_for("cdc_wait", f"cdc_wait('{PIPELINE}', '1 s')")

    def allow_clean_up(self) -> None:
        """Returns once clean-up has deleted a row from an outbox, or has had the time to.

        The steps restart the pipeline so often that clean-up seldom runs between them, and its
        check would then have nothing to judge. Some rows are rightly kept, so the wait may run out.
        """
        names = [catalog.name_of(self.admin, table) for table in self.tables if table.is_outbox]
        count = " + ".join(["0", *(f"(SELECT count(*) FROM {name})" for name in names)])
        before = int(self.admin.value(f"SELECT {count}"))
        deadline = time.monotonic() + CLEAN_UP_SECONDS
        wait_until(
            "clean-up",
            lambda: (
                time.monotonic() > deadline or self.admin.is_true(f"{count} < {max(before, 1)}")
            ),
        )

    def _wait_for(self, what: str, condition: str) -> None:
        def is_there() -> bool:
            if self.admin.is_true(condition):
                return True
            if self.admin.is_true("state = 'failed' FROM cdc_status()"):
                raise ServerError("the pipeline has failed")
            return False

        try:
            wait_until(what, is_there, poll_seconds=0.002)
        except ServerError as error:
            status = self._watcher.value("SELECT json_strip_nulls(to_json(s)) FROM cdc_status() s")
            problems = self._watcher.column("SELECT p FROM cdc_problems() p")
            jobs = self._watcher.column(
                "SELECT j FROM cdc_snapshot_status() j WHERE state <> 'done'"
            )
            raise ServerError("\n".join([f"{error}: {status}", *problems, *jobs])) from None

    def _pids_but(self, session: Session) -> str:
        """PostgreSQL gives the id 0 to a prepared transaction."""
        return f"ARRAY{[0, *(other.pid for other in self.sessions if other is not session)]}"

    def _is_blocked(self, session: Session) -> bool:
        return self._watcher.is_true(
            f"pg_blocking_pids({session.pid}) && {self._pids_but(session)}"
        )
