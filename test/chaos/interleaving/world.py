"""The server, the pipeline, the tables and the sessions that the steps act on.

A step may depend on the ledger and on what the sessions have done, and never on how far the
pipeline has got. So a seed gives the same steps in every run.
"""

import json
import random
import re
import time
from contextlib import closing
from dataclasses import dataclass
from enum import Enum
from typing import TextIO

from interleaving.ledger import Change, Identity, Ledger, Row
from interleaving.session import Session, Transaction
from suite.server import Server
from support.database import Database
from support.errors import ServerError
from support.pipeline import Pipeline
from support.waiting import wait_until

PIPELINE = "mix"
SESSIONS = 4
KEYS = 24  # of a table
OPTIONS = {"outbox.emit": "true", "topic.partitions": "2"}
OUTBOX_OPTIONS = {"outbox.retention": "0", "snapshot.mode": "no_data"}
CLEAN_UP_SECONDS = 1.5  # it looks for rows about once a second
RENAMED = "_renamed"  # follows a table's first name while it has its other one


@dataclass(frozen=True)
class Table:
    source: str  # its first name
    is_outbox: bool = False
    is_partitioned: bool = False

    def create_sql(self) -> str:
        """The steps add, drop and alter the columns whose names start with "c_"."""
        name = self.source
        if self.is_outbox:
            return (
                f"CREATE TABLE {name} (stamp int, c_0 text, id serial,"
                f" aggregatetype text DEFAULT '{name}', aggregateid text, payload text)"
            )
        create = f"CREATE TABLE {name} (id int PRIMARY KEY, stamp int, c_0 text, c_1 int)"
        if not self.is_partitioned:
            return create
        return (
            f"{create} PARTITION BY RANGE (id);"
            f" CREATE TABLE {name}_low PARTITION OF {name} FOR VALUES FROM (0) TO ({KEYS // 2});"
            f" CREATE TABLE {name}_high PARTITION OF {name} DEFAULT"
        )

    def add_sql(self, name: str) -> str:
        if self.is_outbox:
            return f"SELECT cdc_add_outbox('{PIPELINE}', '{name}', '{json.dumps(OUTBOX_OPTIONS)}')"
        return f"SELECT cdc_add_table('{PIPELINE}', '{name}')"


TABLES = [
    Table("apples"),
    Table("pears"),
    Table("plums", is_partitioned=True),
    Table("letters", is_outbox=True),
    Table("parcels", is_outbox=True),
]


class Lock(Enum):
    """What a step needs of a table, as the lock modes with which that does not conflict."""

    WRITE = frozenset({"AccessShare", "RowShare", "RowExclusive", "ShareUpdateExclusive"})
    MAINTAIN = frozenset({"AccessShare", "RowShare", "RowExclusive"})
    EXCLUSIVE = frozenset[str]()


def table_topic(name: str) -> str:
    return f"{PIPELINE}.public.{name}"


def event_topic(source: str) -> str:
    return f"outbox.event.{source}"


class World:
    def __init__(
        self, seed: int, server: Server, brokers: str, options: dict[str, str], log: TextIO
    ) -> None:
        self.random = random.Random(seed)
        self.server = server
        self.ledger = Ledger(captured={table.source for table in TABLES})
        self.step = 0
        self.is_paused = False
        self._log = log
        self._stamp = 0
        self._watcher = Session("watcher", lambda _: False)
        self.admin = Session("admin", self._is_blocked)
        self.sessions = [Session(f"s{n + 1}", self._is_blocked) for n in range(SESSIONS)]

        self.admin.rows(";".join(["CREATE EXTENSION outbox_cdc", *map(Table.create_sql, TABLES)]))
        self._oids = {t: self.admin.value(f"SELECT '{t.source}'::regclass::oid") for t in TABLES}
        with closing(Database()) as database:
            tables = [table.source for table in TABLES if not table.is_outbox]
            outboxes = [table.source for table in TABLES if table.is_outbox]
            pipeline = Pipeline(PIPELINE, database.value)
            pipeline.create(brokers, tables, OPTIONS | options, outboxes, OUTBOX_OPTIONS)
        self.drain()

    def note(self, actor: str, text: str) -> None:
        shown = re.sub(r"([0-9a-f]{12})[0-9a-f]{100,}", r"\1...", text)
        print(f"{self.step:6} {actor:6} {shown}", file=self._log, flush=True)

    def run(self, session: Session, statement: str) -> list[list[str]]:
        """This enters the log of steps, unlike a query that only helps to choose one."""
        if session.transaction and not session.transaction.is_logged:
            self.note(session.name, "BEGIN")
            session.transaction.is_logged = True
        self.note(session.name, statement)
        return session.rows(statement)

    def new_stamp(self) -> int:
        self._stamp += 1
        return self._stamp

    # Tables

    def name_of(self, session: Session, table: Table) -> str:
        return session.value(f"SELECT relname FROM pg_class WHERE oid = {self._oids[table]}")

    def can_lock(self, session: Session, table: Table, lock: Lock) -> bool:
        held = self._watcher.column(
            f"SELECT mode FROM pg_locks WHERE relation = {self._oids[table]}"
            f" AND coalesce(pid, 0) = ANY ({self._pids_but(session)})"
        )
        return all(mode.removesuffix("Lock") in lock.value for mode in held)

    def rows_of(self, session: Session, table: Table) -> list[Row]:
        query = f"SELECT to_json(t) FROM {self.name_of(session, table)} t ORDER BY stamp"
        return [json.loads(row) for row in session.column(query)]

    # Transactions

    def transactions_but(self, session: Session) -> list[Transaction]:
        return [s.transaction for s in self.sessions if s.transaction and s is not session]

    def record(
        self,
        session: Session,
        identity: Identity,
        topic: str,
        before: Row | None,
        after: Row | None,
    ) -> None:
        assert session.transaction
        capture_changes = self.ledger.capture_changes[identity.source]
        change = Change(identity, topic, before, after, self.step, capture_changes)
        self.ledger.changes[identity] = change
        session.transaction.effects.append(change)
        session.transaction.written.add(identity)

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
        if self.is_paused:
            self.set_paused(False)
        self._wait_for("cdc_wait", f"cdc_wait('{PIPELINE}', '1 s')")

    def allow_clean_up(self) -> None:
        """Returns once clean-up has deleted a row from an outbox, or has had the time to.

        The steps restart the pipeline so often that clean-up seldom runs between them, and its
        check would then have nothing to judge. Some rows are rightly kept, so the wait may run out.
        """
        names = [self.name_of(self.admin, table) for table in TABLES if table.is_outbox]
        count = " + ".join(f"(SELECT count(*) FROM {name})" for name in names)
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
            raise ServerError(f"{error}: {status}") from None

    def _pids_but(self, session: Session) -> str:
        """PostgreSQL gives the id 0 to a prepared transaction."""
        return f"ARRAY{[0, *(other.pid for other in self.sessions if other is not session)]}"

    def _is_blocked(self, session: Session) -> bool:
        return self._watcher.is_true(
            f"pg_blocking_pids({session.pid}) && {self._pids_but(session)}"
        )
