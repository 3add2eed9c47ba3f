"""What the tables look like to a session. Asking the server spares the test a model of DDL."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from interleaving.ledger import Row
from interleaving.session import Session
from interleaving.tables import RENAMED, SHELVES, Table


class Column(NamedTuple):
    name: str
    type: str
    is_required: bool


@dataclass(frozen=True)
class Key:
    """A relation's one unique constraint without a nullable column."""

    constraint: str
    columns: list[str]
    is_deferrable: bool
    is_identity: bool
    has_full_identity: bool

    @property
    def is_logged(self) -> bool:
        """Whether the WAL has the old key of an update or delete."""
        return self.is_identity or self.has_full_identity


def name_of(session: Session, table: Table) -> str:
    names = f"'{table.source}', '{table.source}{RENAMED}'"
    return session.value(f"SELECT relname FROM pg_class WHERE relname IN ({names})")


def oid_sql(name: str) -> str:
    """Unlike a cast to regclass, this does not depend on the session's caches."""
    return f"(SELECT oid FROM pg_class WHERE relname = '{name}')"


def exists(session: Session, name: str) -> bool:
    return session.is_true(f"EXISTS {oid_sql(name)}")


def rows_of(session: Session, name: str) -> list[Row]:
    rows = session.column(f"SELECT to_json(t) FROM {name} t ORDER BY stamp")
    return [json.loads(row) for row in rows]


def columns_of(session: Session, name: str) -> list[Column]:
    rows = session.rows(
        "SELECT attname, format_type(atttypid, NULL), attnotnull FROM pg_attribute"
        f" WHERE attrelid = {oid_sql(name)} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
    )
    return [Column(row[0], row[1], row[2] == "t") for row in rows]


def key_of(session: Session, name: str) -> Key | None:
    rows = session.rows(
        "SELECT conname, (SELECT string_agg(attname, ' ' ORDER BY array_position(conkey, attnum))"
        "  FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)),"
        " condeferrable, CASE relreplident WHEN 'd' THEN indisprimary AND indimmediate"
        "  WHEN 'i' THEN indisreplident END, relreplident = 'f'"
        " FROM pg_constraint JOIN pg_index ON indexrelid = conindid"
        f" JOIN pg_class c ON c.oid = conrelid WHERE relname = '{name}'"
    )
    if not rows:
        return None
    constraint, columns, *flags = rows[0]
    return Key(constraint, columns.split(), *(flag == "t" for flag in flags))


def shelves_of(session: Session, table: Table) -> list[int]:
    """The numbers of the parts that are attached."""
    attached = session.column("SELECT relname FROM pg_class JOIN pg_inherits ON inhrelid = oid")
    return [shelf for shelf in SHELVES if table.part(shelf) in attached]


def keys_of(session: Session, table: Table) -> list[Key]:
    """Those of the table and of its parts."""
    names = [name_of(session, table), *map(table.part, shelves_of(session, table))]
    return [key for name in names if (key := key_of(session, name))]


def unlogged_parts(session: Session) -> list[str]:
    return session.column(
        "SELECT relname FROM pg_class WHERE relpersistence = 'u' AND relkind = 'r' ORDER BY 1"
    )


def labels(session: Session) -> list[str]:
    """The enum's first labels. One that was added cannot be used before its commit."""
    return session.column("SELECT enumlabel FROM pg_enum ORDER BY enumsortorder LIMIT 3")
