"""outbox_cdc, with its default options for every workload."""

import json
from collections.abc import Sequence

from benchmark.errors import BenchmarkError
from benchmark.sides.side import Setup, shared_topic
from benchmark.usage import children_of
from support.database import Database
from support.waiting import wait_until

PROCESSES = """
    SELECT coalesce(json_object_agg(pid, split_part(backend_type, ' ', 2)), '{}')
    FROM pg_stat_activity WHERE backend_type LIKE 'outbox_cdc %'
"""
SCHEMAS = {"key.schemas.enable": "true", "value.schemas.enable": "true"}
DEBEZIUM_FORMAT = {
    "defaults": "debezium",
    "extended.headers.enabled": "false",
    **dict.fromkeys(SCHEMAS, "false"),
}


class OutboxCdc:
    name = "outbox_cdc"
    roles = frozenset({"launcher", "manager", "worker", "publisher"})
    snapshot_roles = roles | {"reader"}

    def __init__(self, brokers: str, options: dict[str, str]) -> None:
        self._options = {"kafka.bootstrap.servers": brokers, **options}
        self.pipeline = ""
        self._database = Database()
        self._sampler_database = Database()
        self._database.execute("CREATE EXTENSION outbox_cdc")

    def create(self, pipeline: str, tables: Sequence[str], setup: Setup) -> None:
        if setup.is_outbox:
            self.create_for_outbox(pipeline)
            self.add_outbox(tables[0], {})
            return
        options = self._options | {"snapshot.mode": "no_data"}
        if setup.has_debezium_format:
            options |= DEBEZIUM_FORMAT
        if setup.has_schemas:
            options |= SCHEMAS
        if setup.is_exactly_once:
            options |= {"delivery": "exactly_once"}
        if setup.shares_topic:
            options |= {"topic": shared_topic(pipeline)}
        self._create(pipeline, list(tables), options)

    def start_snapshot(self, pipeline: str, table: str) -> None:
        self._define(pipeline, [table], self._options)

    def add_table(self, table: str) -> None:
        """Does not wait for its snapshot."""
        self._database.execute(
            "SELECT cdc_alter(%s, %s::jsonb), cdc_add_table(%s, %s::regclass)",
            self.pipeline,
            json.dumps({"snapshot.mode": "initial"}),
            self.pipeline,
            table,
        )

    def wait_for_snapshot(self, table: str) -> float:
        """Returns when it ended, in seconds since the epoch."""
        self._wait_until_streaming()
        return float(
            self._database.value(
                "SELECT extract(epoch FROM finished_at) FROM cdc_snapshot_status()"
                " WHERE tbl = %s::regclass",
                table,
            )
        )

    def create_for_outbox(self, pipeline: str) -> None:
        """It captures no table yet, and sends events to PIPELINE.AGGREGATETYPE."""
        routing = {"outbox.emit": "true", "route.topic.replacement": pipeline + ".${routedByValue}"}
        self._create(pipeline, [], self._options | routing)

    def add_outbox(self, table: str, options: dict[str, str]) -> None:
        self._database.execute(
            "SELECT cdc_add_outbox(%s, %s::regclass, %s::jsonb)",
            self.pipeline,
            table,
            json.dumps(options),
        )
        self._wait_until_streaming()

    def pause(self) -> None:
        slot = self._status()["slot_name"]
        self._database.execute("SELECT cdc_pause(%s)", self.pipeline)
        wait_until("the worker to release its slot", lambda: not self._database.slot_holder(slot))

    def resume(self) -> None:
        self._database.execute("SELECT cdc_resume(%s)", self.pipeline)

    def drop(self) -> None:
        self._database.execute("SELECT cdc_drop(%s)", self.pipeline)
        wait_until(
            "the slot to be dropped",
            lambda: not self._database.value("SELECT count(*) FROM pg_replication_slots"),
        )

    def processes(self) -> dict[int, str]:
        """Asking cdc_status() this often would take processor time from the pipeline."""
        roles = {int(pid): role for pid, role in self._sampler_database.value(PROCESSES).items()}
        return roles | {child: "publisher" for pid in roles for child in children_of(pid)}

    def raise_if_failed(self) -> None:
        status = self._status()
        if status["state"] == "failed":
            raise BenchmarkError(f"the pipeline failed: {status}")

    def close(self) -> None:
        """Its processes belong to the server."""

    def _create(self, pipeline: str, tables: list[str], options: dict[str, str]) -> None:
        self._define(pipeline, tables, options)
        self._wait_until_streaming()

    def _define(self, pipeline: str, tables: list[str], options: dict[str, str]) -> None:
        self.pipeline = pipeline
        self._database.execute(
            "SELECT cdc_create(%s, %s::regclass[], %s::jsonb)",
            pipeline,
            tables,
            json.dumps(options),
        )

    def _wait_until_streaming(self) -> None:
        if not self._database.value("SELECT cdc_wait(%s, '3 min')", self.pipeline):
            raise BenchmarkError(f"the pipeline did not start: {self._status()}")

    def _status(self) -> dict[str, str]:
        status: dict[str, str] = self._database.value(
            "SELECT to_json(status) FROM cdc_status() AS status WHERE name = %s", self.pipeline
        )
        return status
