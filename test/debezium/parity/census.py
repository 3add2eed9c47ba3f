"""The fewest events that a workload implies, counted by neither side but by test_decoding."""

import re
from dataclasses import dataclass

from parity.case import SYNC_TABLE, Case
from parity.source import Source

ROW_CHANGE = re.compile(r"table (.+?): (INSERT|UPDATE|DELETE|TRUNCATE):")
OPERATIONS = {"INSERT": "c", "UPDATE": "u", "DELETE": "d", "TRUNCATE": "t"}


@dataclass(frozen=True)
class Implied:
    snapshot_rows: int
    changes: int


class Census:
    def __init__(self, case: Case, source: Source) -> None:
        self._case = case
        self._source = source
        self._slot = f"census_{case.marker}"
        self._tables = {
            table.quoted_name.removeprefix("public."): table
            for table in source.tables
            if table.is_leaf and table.name != SYNC_TABLE
        }
        self._snapshot_rows = 0
        if case.options.get("snapshot.mode") != "no_data":
            self._snapshot_rows = sum(
                source.value(f"SELECT count(*) FROM ONLY {name}") for name in self._tables
            )
        source.execute("SELECT pg_create_logical_replication_slot(%s, 'test_decoding')", self._slot)

    def count(self) -> Implied:
        # A message's content need not be text.
        lines = self._source.column(
            "SELECT substr(data, 1, 300) FROM pg_logical_slot_get_binary_changes(%s, NULL, NULL)",
            self._slot,
        )
        changes = sum(self._is_event(line.decode(errors="replace")) for line in lines)
        return Implied(self._snapshot_rows, changes - self._case.filtered_changes)

    def _is_event(self, line: str) -> bool:
        if line.startswith("message:"):
            return True
        change = ROW_CHANGE.match(line)
        if not change or not (table := self._tables.get(change[1].removeprefix("public."))):
            return False
        operation = OPERATIONS[change[2]]
        if table.is_outbox:
            return operation == "c"
        return operation not in self._case.skipped_operations
