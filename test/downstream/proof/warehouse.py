"""A PostgreSQL database that stands in for a warehouse, with the sink that fills it."""

import json
from collections import Counter
from collections.abc import Sequence

from proof.errors import ProofError
from proof.rows import column_types, for_populating, quote, row_texts
from support.consumer import Record
from support.database import Database

NAME = "warehouse"


class Warehouse:
    def __init__(self, source: Database) -> None:
        source.execute(f"CREATE DATABASE {NAME}")
        self._database = Database(NAME)

    def close(self) -> None:
        self._database.close()

    def create(self, ddl: str) -> None:
        self._database.execute(ddl)

    def add_columns(self, ddl: str, table: str) -> None:
        """Gives the table the columns that only this newer DDL has."""
        present = column_types(self._database, table)
        self._database.execute(f"BEGIN; SET LOCAL search_path = pg_temp; {ddl}")
        wanted = column_types(self._database, table)
        self._database.execute("ROLLBACK")
        for name, column_type in wanted.items():
            if name not in present:
                self._database.execute(f"ALTER TABLE {table} ADD {quote(name)} {column_type}")

    def upsert(self, table: str, records: Sequence[Record]) -> None:
        """By the table's own primary key. A delete must come as a row with __deleted."""
        types = column_types(self._database, table)
        columns = ", ".join(map(quote, types))
        statement = (
            f"INSERT INTO {table} SELECT * FROM json_populate_record(NULL::{table}, %s)"
            f" ON CONFLICT ON CONSTRAINT {table}_pkey DO UPDATE SET ({columns}) = ROW(excluded.*)"
        )
        for record in records:
            if record.value is None:
                raise ProofError(f"{table} was sent a tombstone")
            row = for_populating(record.content(), types)
            self._database.execute(statement, json.dumps(row))

    def live_rows(self, table: str, columns: Sequence[str]) -> Counter[str]:
        return row_texts(self._database, f"{table} WHERE __deleted = 'false'", columns)
