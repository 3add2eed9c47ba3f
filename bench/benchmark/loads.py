"""The kinds of change that a backlog is made of. Each topic's events are numbered from 1."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from benchmark import orders, pgbench
from benchmark.errors import BenchmarkError
from benchmark.sides.side import shared_topic
from support.database import Database


class Load(Protocol):
    partitions: ClassVar[int] = 1  # of each topic

    @property
    def tables(self) -> Sequence[str]: ...

    def describe(self) -> str: ...

    def topic(self, pipeline: str, table: str) -> str:
        return f"{pipeline}.{table}"

    def create(self, database: Database) -> None: ...

    def fill(self, database: Database, events_per_table: int) -> None:
        """Adds the rows that must be there before the pipeline is."""
        return

    def write(self, database: Database, ids: range) -> None:
        """Commits the events with these numbers, in each table."""

    def number_of(self, key: bytes | None, value: bytes | None) -> int:
        return orders.event_id(key, value)


@dataclass(frozen=True)
class NarrowRows(Load):
    """With no rows_per_transaction, all are in one."""

    rows_per_transaction: int | None = 100
    tables = (orders.TABLE,)

    def describe(self) -> str:
        return f"inserts, {self.rows_per_transaction or 'all'} to a transaction"

    def create(self, database: Database) -> None:
        orders.create_table(database)

    def write(self, database: Database, ids: range) -> None:
        batch = self.rows_per_transaction or len(ids)
        orders.insert_rows(database, ids, batch)


@dataclass(frozen=True)
class ManyTables(Load):
    count: int

    @property
    def tables(self) -> Sequence[str]:
        return [f"{orders.TABLE}_{number:04}" for number in range(self.count)]

    def describe(self) -> str:
        return f"inserts, 100 to a transaction, into each of {self.count:,} tables in turn"

    def create(self, database: Database) -> None:
        for table in self.tables:
            orders.create_table(database, table)

    def write(self, database: Database, ids: range) -> None:
        self._insert(database, ids, "{ids}")

    def _insert(self, database: Database, ids: range, source: str) -> None:
        inserts = (
            f"INSERT INTO {table} SELECT {orders.ROW} FROM {source};" for table in self.tables
        )
        orders.commit_batches(database, ids, 100, *inserts)


class ManyTablesInOneTopic(ManyTables):
    """The rows of all tables are numbered together."""

    def describe(self) -> str:
        return f"{super().describe()}, for one topic"

    def topic(self, pipeline: str, table: str) -> str:
        return shared_topic(pipeline)

    def write(self, database: Database, ids: range) -> None:
        first = (ids.start - 1) * self.count + 1
        database.execute(f"CREATE TEMPORARY SEQUENCE order_ids START {first}")
        source = "(SELECT nextval('order_ids') AS id FROM {ids}) AS ids"
        self._insert(database, ids, source)
        database.execute("DROP SEQUENCE order_ids")


class WideRows(Load):
    tables = (orders.TABLE,)
    ITEMS = """(
        SELECT jsonb_agg(jsonb_build_object(
            'sku', md5((id * 16 + line)::text), 'title', 'Item "' || line || '", boxed',
            'quantity', line, 'price', (id + line) % 9000 * 0.01, 'gift', line % 5 = 0,
            'depot', 'north'))
        FROM generate_series(1, 15) AS line)"""

    def describe(self) -> str:
        return "inserts with 2 kB of jsonb, 100 to a transaction"

    def create(self, database: Database) -> None:
        orders.create_table(database)
        database.execute(f"ALTER TABLE {orders.TABLE} ADD COLUMN items jsonb")

    def write(self, database: Database, ids: range) -> None:
        insert = f"INSERT INTO {orders.TABLE} SELECT {orders.ROW}, {self.ITEMS} FROM {{ids}};"
        orders.commit_batches(database, ids, 100, insert)


class SourceText(Load):
    """Text that people wrote and that does not repeat: this project's manual, code and tests."""

    tables = (orders.TABLE,)
    PATTERNS = ("docs/**/*.md", "src/**/*.c", "t/*.pl", "test/**/*.py")
    # Just too short for PostgreSQL to compress.
    LENGTH = 1500

    def __init__(self) -> None:
        root = Path(__file__).parents[2]
        text = "".join(
            path.read_text() for each in self.PATTERNS for path in sorted(root.glob(each))
        )
        self.pieces = [text[at : at + self.LENGTH] for at in range(0, len(text), self.LENGTH)]
        # Neighbouring rows of a table do not continue each other.
        random.Random(0).shuffle(self.pieces)

    def describe(self) -> str:
        return "inserts with 1.5 kB of text, in one transaction"

    def create(self, database: Database) -> None:
        orders.create_table(database)
        database.execute(f"ALTER TABLE {orders.TABLE} ADD COLUMN body text")

    def write(self, database: Database, ids: range) -> None:
        database.execute(
            f"INSERT INTO {orders.TABLE} SELECT {orders.ROW.replace('%', '%%')}, body"
            " FROM unnest(%s::text[]) WITH ORDINALITY AS piece (body, id)",
            self.pieces[: len(ids)],
        )


@dataclass(frozen=True)
class UpdatesBesideToast(Load):
    """One update of each row."""

    identity: str
    START = b'"document":"Dear'
    tables = (orders.TABLE,)
    DOCUMENT = """'Dear ' || (
        SELECT string_agg(md5((id * 128 + n)::text), '') FROM generate_series(1, 128) n)"""

    def describe(self) -> str:
        return "updates that leave a TOASTed value alone, 100 to a transaction"

    def create(self, database: Database) -> None:
        orders.create_table(database)
        database.execute(
            f"ALTER TABLE {orders.TABLE} ADD COLUMN document text, REPLICA IDENTITY {self.identity}"
        )

    def fill(self, database: Database, events_per_table: int) -> None:
        insert = f"INSERT INTO {orders.TABLE} SELECT {orders.ROW}, {self.DOCUMENT} FROM {{ids}};"
        orders.commit_batches(database, range(1, events_per_table + 1), 100, insert)

    def write(self, database: Database, ids: range) -> None:
        update = f"""
            FOR each_id IN first_id..least(first_id + 99, {ids[-1]}) LOOP
                UPDATE {orders.TABLE} SET status = 'returned' WHERE id = each_id;
            END LOOP;"""
        orders.commit_batches(database, ids, 100, update)


class PgbenchMix(Load):
    """pgbench's tables and writes. Each amount is the number of its transaction."""

    tables = pgbench.TABLES
    SCALE = 1
    WRITES = """
        UPDATE pgbench_accounts SET abalance = first_id
        WHERE aid = first_id * 7919::bigint % 100000 + 1;
        UPDATE pgbench_tellers SET tbalance = first_id WHERE tid = first_id % 10 + 1;
        UPDATE pgbench_branches SET bbalance = first_id WHERE bid = 1;
        INSERT INTO pgbench_history (tid, bid, aid, delta, mtime)
        VALUES (first_id % 10 + 1, 1, first_id * 7919::bigint % 100000 + 1, first_id, now());
    """
    AMOUNT = re.compile(rb'(?:balance|"delta)":(\d+)')

    def describe(self) -> str:
        return "changes in pgbench's mix: three updates and an insert to a transaction"

    def create(self, database: Database) -> None:
        pgbench.create_tables(self.SCALE)
        # It has no key, and a pipeline refuses a table without an identity.
        database.execute("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")

    def write(self, database: Database, ids: range) -> None:
        orders.commit_batches(database, ids, 1, self.WRITES)

    def number_of(self, key: bytes | None, value: bytes | None) -> int:
        if not (amount := self.AMOUNT.search(value or b"")):
            raise BenchmarkError(f"no amount in {value!r}")
        return int(amount[1])


class OutboxRows(Load):
    TABLE = "public.outbox"
    tables = (TABLE,)
    EVENT = """
        'order', id::text, 'OrderPlaced', jsonb_build_object(
            'id', id, 'customer', id % 10007, 'status', 'new', 'amount', 4200, 'at', now(),
            'note', 'order ' || md5(id::text), 'address', '12 Harbour Street, 4021 Northfield')
    """
    INSERT = f"""
        INSERT INTO {TABLE} (aggregatetype, aggregateid, type, payload) SELECT {EVENT} FROM {{ids}};
    """
    ID_FIELD = re.compile(rb'"id": (\d+)')

    def describe(self) -> str:
        return "outbox rows with 200 bytes of jsonb, 100 to a transaction"

    def topic(self, pipeline: str, table: str) -> str:
        return f"{pipeline}.order"

    def create(self, database: Database) -> None:
        database.execute(f"""
            CREATE TABLE {self.TABLE} (
                id uuid PRIMARY KEY DEFAULT gen_random_uuid(), aggregatetype text NOT NULL,
                aggregateid text NOT NULL, type text NOT NULL, payload jsonb
            ) WITH (autovacuum_enabled = false)
        """)

    def write(self, database: Database, ids: range) -> None:
        orders.commit_batches(database, ids, 100, self.INSERT)

    def number_of(self, key: bytes | None, value: bytes | None) -> int:
        in_value = self.ID_FIELD.search(value or b"")
        if not in_value or in_value[1] != key:
            raise BenchmarkError(f"not an order's event: key {key!r}, value {value!r}")
        return int(in_value[1])


class EmittedEvents(OutboxRows):
    INSERT = f"PERFORM cdc_emit({OutboxRows.EVENT}) FROM {{ids}};"

    def describe(self) -> str:
        return "calls of cdc_emit with 200 bytes of jsonb, 100 to a transaction"
