"""A case's database."""

import subprocess
from contextlib import closing
from dataclasses import dataclass

from parity.case import SYNC_TABLE, Case
from parity.errors import CaseError
from support.database import Database

CAPTURED_TABLES = """
    SELECT json_build_array(c.oid::regclass::text, nspname, relname,
                            NOT relispartition, relkind = 'r')
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND nspname NOT IN ('pg_catalog', 'information_schema')
      AND relname !~ '^ignored'
      AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND deptype = 'e')
    ORDER BY c.oid
"""


@dataclass(frozen=True)
class Table:
    quoted_name: str
    schema: str
    name: str
    is_root: bool
    is_leaf: bool

    @property
    def is_outbox(self) -> bool:
        return self.name.startswith("outbox")


class Source(Database):
    def __init__(self, case: Case) -> None:
        self.name = case.marker
        with closing(Database()) as server:
            server.execute(f"CREATE DATABASE {self.name} STRATEGY FILE_COPY")
        super().__init__(self.name)
        self.execute("CREATE EXTENSION outbox_cdc")
        self.execute(f"CREATE TABLE {SYNC_TABLE} (id serial PRIMARY KEY)")
        self._skips_inserts = "c" in case.skipped_operations
        if self._skips_inserts:
            self.execute(f"INSERT INTO {SYNC_TABLE} VALUES (0)")
        self.run_script(case.setup)
        self.tables = [Table(*row) for row in self.column(CAPTURED_TABLES)]

    def run_script(self, script: str) -> None:
        psql = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-v", f"marker={self.name}", self.name]
        result = subprocess.run(psql, input=script.encode(), capture_output=True)
        if result.returncode != 0:
            raise CaseError(f"the script failed: {result.stderr.decode()}")

    def write_sync_point(self) -> int:
        """Makes one event, and returns a WAL position between it and all earlier ones."""
        position = self.wal_position()
        # This empty commit keeps the event off the position, where the last commit may end.
        self.execute("SELECT pg_current_xact_id()")
        if self._skips_inserts:
            self.execute(f"UPDATE {SYNC_TABLE} SET id = id WHERE id = 0")
        else:
            self.execute(f"INSERT INTO {SYNC_TABLE} DEFAULT VALUES")
        return position

    def drop(self) -> None:
        self.close()
        with closing(Database()) as server:
            server.execute(f"DROP DATABASE {self.name} WITH (FORCE)")
