"""docs/guides/warehouse.md: two tables through one slot, to Flink and to a warehouse."""

from contextlib import closing

from proof.rig import Rig
from proof.rows import column_types, require_copy, require_equal, row_texts
from proof.warehouse import Warehouse
from support.pipeline import Pipeline

TABLES = ["public.customers", "test.users"]
OPTIONS = {
    "flatten": True,
    "add.fields": "op,ts_ms:event_write_time",
    "delete.tombstone.handling.mode": "rewrite",
    "topic.shared": "shop.all",
    "topic.partitions": 3,
}

SHARED_TOPIC_DDL = "SELECT cdc_schema(%s, %s, 'flink', shared => true)"

EXISTING_ROWS = """
    CREATE TABLE public.customers (
        id bigint PRIMARY KEY, name text NOT NULL, balance numeric(12,2), since date,
        updated_at timestamptz);
    CREATE SCHEMA test;
    CREATE TABLE test.users (
        id uuid PRIMARY KEY, email text NOT NULL, active boolean, tags text[], profile jsonb);
    ALTER TABLE public.customers REPLICA IDENTITY FULL;
    ALTER TABLE test.users REPLICA IDENTITY FULL;

    INSERT INTO public.customers
    SELECT n, 'customer ' || n, n * 1.25, date '2020-01-01' + n, clock_timestamp()
    FROM generate_series(1, 200) n;
    INSERT INTO test.users
    SELECT md5(n::text)::uuid, n || '@example.com', n % 2 = 0, ARRAY['t' || n, NULL],
           jsonb_build_object('n', n)
    FROM generate_series(1, 100) n;
"""

CHANGES = """
    INSERT INTO public.customers VALUES (201, 'Zoë ''Z'' 🙂', -0.01, NULL, now());
    INSERT INTO test.users VALUES (gen_random_uuid(), 'new@example.com', NULL, '{}', '[1, "a"]');
    UPDATE public.customers SET balance = balance + 10, updated_at = now() WHERE id % 3 = 0;
    UPDATE public.customers SET id = id + 1000 WHERE id % 50 = 0;
    UPDATE test.users SET active = NOT active, profile = NULL WHERE email LIKE '1%';
    DELETE FROM public.customers WHERE id % 7 = 0;
    DELETE FROM test.users WHERE email LIKE '2%';
    INSERT INTO public.customers (id, name) VALUES (7, 'back again');
"""

ADDED_COLUMN = """
    ALTER TABLE public.customers ADD COLUMN tier smallint;
    ALTER TABLE test.users ADD COLUMN last_login timestamp;
    UPDATE public.customers SET tier = id % 4 WHERE id % 2 = 0;
    UPDATE test.users SET last_login = '2024-01-02 03:04:05.678901' WHERE active;
    INSERT INTO public.customers (id, name, tier) VALUES (202, 'after the column', 1);
    DELETE FROM public.customers WHERE id % 11 = 0;
"""


def name_of_copy(table: str) -> str:
    return table.replace(".", "_")


def compare_copies(rig: Rig, pipeline: Pipeline, warehouse: Warehouse, stage: str) -> None:
    pipeline.catch_up()
    for table in TABLES:
        copy = name_of_copy(table)
        rows = rig.flink.read(rig.source.value(SHARED_TOPIC_DDL, pipeline.name, table), copy)
        require_copy(f"{stage}, Flink's {copy}", rig.source, table, rows)

        columns = list(column_types(rig.source, table))
        warehouse.upsert(copy, rig.consumer.read_new([f"{pipeline.name}.{table}"]))
        require_equal(
            f"{stage}, the warehouse's {copy}",
            row_texts(rig.source, table, columns),
            warehouse.live_rows(copy, columns),
        )


def run(rig: Rig) -> None:
    rig.source.execute(EXISTING_ROWS)
    with (
        closing(Warehouse(rig.source)) as warehouse,
        rig.pipeline("shop", TABLES, OPTIONS) as pipeline,
    ):
        for table in TABLES:
            warehouse.create(pipeline.call("cdc_schema", table, "postgres"))
        compare_copies(rig, pipeline, warehouse, "existing rows")

        rig.source.execute(CHANGES)
        compare_copies(rig, pipeline, warehouse, "changes")

        rig.source.execute(ADDED_COLUMN)
        for table in TABLES:
            warehouse.add_columns(
                pipeline.call("cdc_schema", table, "postgres"), name_of_copy(table)
            )
        compare_copies(rig, pipeline, warehouse, "added column")
