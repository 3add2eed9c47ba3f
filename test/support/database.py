"""A connection to the scratch PostgreSQL, which the PG* variables name."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import psycopg


class Database:
    def __init__(self, name: str | None = None) -> None:
        self._connection = psycopg.connect(dbname=name, autocommit=True)

    def close(self) -> None:
        self._connection.close()

    def execute(self, statement: str, *parameters: object) -> None:
        self._connection.execute(statement, parameters or None)

    def rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self._connection.execute(query, parameters or None).fetchall()

    def column(self, query: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.rows(query, *parameters)]

    def value(self, query: str, *parameters: object) -> Any:
        """The first column of the first row, or None without a row."""
        return next(iter(self.column(query, *parameters)), None)

    def wal_position(self) -> int:
        return int(self.value("SELECT pg_current_wal_insert_lsn() - '0/0'"))

    @contextmanager
    def server_setting(self, name: str, value: str) -> Iterator[None]:
        self.execute(f"ALTER SYSTEM SET {name} = '{value}'")
        self.execute("SELECT pg_reload_conf()")
        yield
        self.execute(f"ALTER SYSTEM RESET {name}")
        self.execute("SELECT pg_reload_conf()")

    def autovacuum_off(self) -> AbstractContextManager[None]:
        """Its work, on the catalogs too, would pass for the WAL that is being measured."""
        return self.server_setting("autovacuum", "off")

    def retained_bytes(self, slot: str) -> int:
        retained = "pg_current_wal_lsn() - restart_lsn"
        return int(
            self.value(f"SELECT {retained} FROM pg_replication_slots WHERE slot_name = %s", slot)
        )

    def slot_holder(self, slot: str) -> int | None:
        pid: int | None = self.value(
            "SELECT active_pid FROM pg_replication_slots WHERE slot_name = %s", slot
        )
        return pid
