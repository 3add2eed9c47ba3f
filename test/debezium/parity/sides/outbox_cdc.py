"""A pipeline that captures a case."""

import json

from parity.case import Case
from parity.errors import SideStoppedError
from parity.source import Source
from support.waiting import wait_until

OFFSET_TOPIC = "offsets"


class Pipeline:
    def __init__(self, case: Case, source: Source, brokers: str) -> None:
        self.expected_error = case.pipeline_stops_with
        self._name = case.marker
        self._source = source
        self._selects_tables = case.selects_tables
        self._options = {
            "defaults": "debezium",
            "kafka.bootstrap.servers": brokers,
            "offset.topic": OFFSET_TOPIC,
            "topic.partitions": str(case.partitions),
            **case.settings,
        }

    def start(self) -> None:
        roots = [] if self._selects_tables else [t for t in self._source.tables if t.is_root]
        # One statement, so that the pipeline starts with its outboxes.
        self._source.execute(
            "SELECT cdc_create(%s, %s::regclass[], %s::jsonb),"
            " (SELECT count(cdc_add_outbox(%s, outbox)) FROM unnest(%s::regclass[]) AS outbox)",
            self._name,
            [table.quoted_name for table in roots if not table.is_outbox],
            json.dumps(self._options),
            self._name,
            [table.quoted_name for table in roots if table.is_outbox],
        )

    def wait_until_streaming(self) -> None:
        if not self._source.value("SELECT cdc_wait(%s, '2 min')", self._name):
            status = self._source.value(
                "SELECT concat_ws(': ', state, reason, last_error) FROM cdc_status()"
            )
            raise SideStoppedError(f"the pipeline did not catch up: {status}")

    def wait_for(self, position: int) -> None:
        """cdc_wait covers everything committed so far."""
        self.wait_until_streaming()

    def remove(self) -> None:
        self._source.execute("SELECT cdc_drop(name) FROM cdc_status()")
        wait_until(
            "the pipeline to release its slot",
            lambda: not self._source.slot_holder(f"cdc_{self._name}"),
        )
