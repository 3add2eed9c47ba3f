"""A pipeline that captures a case."""

from parity.case import Case
from parity.source import Source
from support.pipeline import Pipeline

OFFSET_TOPIC = "offsets"


class OurSide:
    def __init__(self, case: Case, source: Source, brokers: str) -> None:
        self.expected_error = case.pipeline_stops_with
        self._pipeline = Pipeline(case.marker, source.value)
        self._brokers = brokers
        self._source = source
        self._selects_tables = case.selects_tables
        self._options = {
            "defaults": "debezium",
            "offset.topic": OFFSET_TOPIC,
            "topic.partitions": str(case.partitions),
            **case.settings,
        }

    def start(self) -> None:
        roots = [] if self._selects_tables else [t for t in self._source.tables if t.is_root]
        tables = [table.quoted_name for table in roots if not table.is_outbox]
        outboxes = [table.quoted_name for table in roots if table.is_outbox]
        self._pipeline.create(self._brokers, tables, self._options, outboxes)

    def wait_until_streaming(self) -> None:
        self._pipeline.catch_up()

    def wait_for(self, position: int) -> None:
        """cdc_wait covers everything committed so far."""
        self._pipeline.catch_up()

    def remove(self) -> None:
        self._pipeline.drop()
