"""A connection and its transaction. One thread drives them all, so none may wait for another."""

import select
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import psycopg
from psycopg.pq import ExecStatus

from interleaving.ledger import Effect, Identity
from support.errors import ServerError
from support.waiting import PATIENCE_SECONDS, wait_until


class BlockedError(Exception):
    """A statement waited for another session's lock, and has been cancelled."""


@dataclass
class Transaction:
    ends_at: int  # the step from which it may commit
    is_migration: bool
    effects: list[Effect] = field(default_factory=list)
    savepoints: list[int] = field(default_factory=list)  # the number of effects before each
    is_logged: bool = False
    is_prepared: bool = False
    # The rest stays as it is at a rollback to a savepoint.
    written: set[Identity] = field(default_factory=set)
    locked_ids: set[tuple[str, int]] = field(default_factory=set)  # each with its table
    has_migrated: bool = False
    changes_pipeline: bool = False


class Session:
    def __init__(self, name: str, is_blocked: Callable[["Session"], bool]) -> None:
        self.name = name
        self.transaction: Transaction | None = None
        self._is_blocked = is_blocked
        self.connect()

    def connect(self) -> None:
        def attempt() -> bool:
            try:
                self._connection = psycopg.connect(autocommit=True, application_name=self.name)
            except psycopg.OperationalError:
                return False
            return True

        wait_until("the server to accept a connection", attempt, poll_seconds=0.02)
        self.pid = self._connection.info.backend_pid

    def close(self) -> None:
        self._connection.close()

    def rows(self, statement: str) -> list[list[str]]:
        """The result of the last statement, as text. A null is an empty string."""
        connection = self._connection.pgconn
        deadline = time.monotonic() + PATIENCE_SECONDS
        was_cancelled = False
        results = []
        connection.send_query(statement.encode())
        while connection.flush():
            select.select([], [connection.socket], [], 1)
        while True:
            while connection.is_busy():
                if select.select([connection.socket], [], [], 0.05)[0]:
                    connection.consume_input()
                elif time.monotonic() > deadline:
                    raise ServerError(
                        f"{self.name} waited {PATIENCE_SECONDS} s for {statement:.200}"
                    )
                elif not was_cancelled and self._is_blocked(self):
                    self._connection.cancel()
                    was_cancelled = True
            if (result := connection.get_result()) is None:
                break
            results.append(result)

        last = results[-1]
        if was_cancelled:
            raise BlockedError
        if last.status == ExecStatus.FATAL_ERROR:
            raise ServerError(f"{self.name}: {statement:.200}: {last.get_error_message()}")
        return [
            [(last.get_value(row, column) or b"").decode() for column in range(last.nfields)]
            for row in range(last.ntuples)
        ]

    def column(self, query: str) -> list[str]:
        return [row[0] for row in self.rows(query)]

    def value(self, query: str) -> str:
        return self.rows(query)[0][0]

    def is_true(self, condition: str) -> bool:
        return self.value(f"SELECT {condition}") == "t"
