"""What an event costs the transaction that writes it, by each way of writing one."""

import json
from dataclasses import dataclass

from benchmark import orders, report
from benchmark.arrivals import READ_BATCH, READ_TIMEOUT_SECONDS, wait_for_records
from benchmark.broker import Topics
from benchmark.errors import BenchmarkError
from benchmark.pgbench import run_flat_out
from benchmark.rig import Rig
from benchmark.sides.outbox_cdc import OutboxCdc
from support.database import Database
from support.waiting import wait_until

CLIENTS = 4
TABLE = "public.outbox"
AGGREGATE_TYPE = "order"

INSERT_ORDER = rf"""
    INSERT INTO {orders.TABLE} (customer, status, amount, note, at)
    VALUES (1, 'new', 4200, 'order ' || md5(random()::text), now()) RETURNING id \gset
"""
EVENT = f"""
    '{AGGREGATE_TYPE}', :id, 'OrderPlaced',
    jsonb_build_object(
        'id', CAST(:id AS bigint), 'customer', 1, 'status', 'new', 'amount', 4200, 'at', now(),
        'note', 'order ' || md5(random()::text), 'address', '12 Harbour Street, 4021 Northfield')
"""
INSERT_EVENT = f"INSERT INTO {TABLE} (aggregatetype, aggregateid, type, payload) VALUES ({EVENT});"
EMIT_EVENT = f"SELECT cdc_emit({EVENT});"


@dataclass(frozen=True)
class Variant:
    name: str
    write_event: str = ""
    has_table: bool = False
    cleans_up: bool = False


BASELINE = Variant("no event")
VARIANTS = [
    Variant("table", INSERT_EVENT, has_table=True),
    Variant("table with clean-up", INSERT_EVENT, has_table=True, cleans_up=True),
    Variant("cdc_emit", EMIT_EVENT),
]


def check_events(topic: Topics, order_ids: set[int]) -> float:
    """Fails unless the events are those of these orders. Returns the mean size of a value."""
    sizes: dict[int, int] = {}
    topic.start_reading()
    while missing := len(order_ids) - len(sizes):
        records = topic.take(min(READ_BATCH, missing), READ_TIMEOUT_SECONDS)
        if not records:
            raise BenchmarkError(f"only {len(sizes):,} of {len(order_ids):,} events arrived")
        for record in records:
            key, value = record.key(), record.value()
            order_id = json.loads(value or b"{}").get("id")
            if order_id not in order_ids or key != str(order_id).encode():
                raise BenchmarkError(f"not a committed order's event: key {key!r}, value {value!r}")
            sizes[order_id] = len(record)
    return sum(sizes.values()) / len(sizes)


def finish_clean_up(database: Database) -> None:
    wait_until(
        "the clean-up to empty the outbox",
        lambda: not database.value(f"SELECT EXISTS (SELECT FROM {TABLE})"),
    )
    database.execute(f"VACUUM {TABLE}")


def start_pipeline(database: Database, side: OutboxCdc, name: str, variant: Variant) -> None:
    side.create_for_outbox(name)
    if variant.has_table:
        database.execute("SELECT cdc_create_outbox_table(%s)", TABLE)
        side.add_outbox(TABLE, {"outbox.retention": "0" if variant.cleans_up else "none"})


def measure(rig: Rig, side: OutboxCdc, variant: Variant, seconds: int) -> report.Figures:
    database = rig.database
    name = rig.new_pipeline_name()
    orders.create_table(database)
    with rig.broker.topics(f"{name}.{AGGREGATE_TYPE}") as topic:
        start_pipeline(database, side, name, variant)
        wal_before = database.wal_position()
        script = f"BEGIN;\n{INSERT_ORDER}\n{variant.write_event}\nCOMMIT;\n"
        figures = {report.TRANSACTION_RATE: run_flat_out(script, CLIENTS, seconds)}
        order_ids = set(database.column(f"SELECT id FROM {orders.TABLE}"))
        if variant.write_event:
            wait_for_records(side, topic, len(order_ids))
        if variant.cleans_up:
            finish_clean_up(database)
        wal_bytes = database.wal_position() - wal_before
        figures[report.WAL_PER_TRANSACTION] = wal_bytes / len(order_ids)
        if variant.write_event:
            figures[report.VALUE_SIZE] = check_events(topic, order_ids)
        side.drop()
    database.execute(f"DROP TABLE IF EXISTS {TABLE}")
    orders.drop_table(database)
    return figures


def seconds_per_variant(rig: Rig) -> int:
    return max(rig.seconds // 5, 1)


class Outbox:
    is_comparison = False

    def describe(self, rig: Rig) -> str:
        seconds = seconds_per_variant(rig)
        return f"an order and its event per transaction, from {CLIENTS} clients for {seconds} s"

    def run_variants(self, rig: Rig, side: OutboxCdc) -> dict[str, report.Figures]:
        seconds = seconds_per_variant(rig)
        with rig.database.autovacuum_off():
            baseline = measure(rig, side, BASELINE, seconds)
            results = {variant.name: measure(rig, side, variant, seconds) for variant in VARIANTS}
        for figures in results.values():
            figures[report.WAL_PER_EVENT] = (
                figures[report.WAL_PER_TRANSACTION] - baseline[report.WAL_PER_TRANSACTION]
            )
        return {BASELINE.name: baseline, **results}
