"""Judges whether a topic is its table, as a consumer that keeps each key's last record has it.

It knows records only as JSON and tables only as to_json() shows them, so it shares nothing with
cdc_verify. A row is found by its stamp, and so the judge does not choose keys: it only checks them.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from interleaving.ledger import Row, Violation
from interleaving.tables import Table
from support.consumer import Record


@dataclass(frozen=True)
class Truth:
    """What a topic must hold at a checkpoint. The sets are those of ledger.History."""

    rows: list[Row]
    key_columns: list[str]
    must_stay: frozenset[int]
    may_stay: frozenset[int]


def is_same(expected: Any, found: Any) -> bool:
    """A column or attribute that the record lacks is null, and one that was dropped is ignored."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return all(is_same(value, found.get(name)) for name, value in expected.items())
    return json.dumps(expected) == json.dumps(found)


def is_key_of(key: Row, row: Row, key_columns: list[str]) -> bool:
    """It may have more members, to tell apart the parts of a table that have keys of their own."""
    members = {name: value for name, value in key.items() if not name.startswith("__")}
    in_order = [name for name in members if name != "shelf"] == key_columns
    return in_order and json.dumps(members) == json.dumps({name: row.get(name) for name in members})


@dataclass
class Fold:
    table: Table
    live: dict[tuple[int, bytes], Record] = field(default_factory=dict)  # by partition and key
    # The stamps that were live at the last checkpoint, or have been since.
    seen: set[int] = field(default_factory=set)

    def copy(self) -> "Fold":
        return Fold(self.table, dict(self.live), set(self.seen))

    def row_of(self, record: Record) -> Row | None:
        content = record.content()
        row: Row | None = content if self.table.is_flattened else content.get("after")
        return row

    def apply(self, record: Record) -> None:
        if record.key is None:
            if self.table.honours_truncate and record.value and record.content().get("op") == "t":
                self.live.clear()
        elif record.value is None:
            self.live.pop((record.partition, record.key), None)
        else:
            # Even a "d" is live until its tombstone comes.
            self.live[record.partition, record.key] = record
            self.seen.add(self._stamp_of(record))

    def judge(self, truth: Truth) -> Iterator[Violation]:
        source = self.table.source
        unmatched = {row["stamp"]: row for row in truth.rows}
        for (_, key), record in self.live.items():
            stamp, found = self._stamp_of(record), self.row_of(record) or {}
            where = f"{key.decode()} with stamp {stamp}, at {record}"
            row = unmatched.get(stamp)
            if row and is_key_of(json.loads(key), row, truth.key_columns):
                del unmatched[stamp]
                for column, value in row.items():
                    if not is_same(value, found.get(column)):
                        values = f"{found.get(column)!r:.60} in place of {value!r:.60}"
                        yield Violation("different", source, f"{column} is {values} in {where}")
            elif stamp not in truth.may_stay:
                yield Violation("extra", source, f"no row has the key {where}")
        for stamp, row in unmatched.items():
            yield Violation("missing", source, f"no live key has id {row['id']}, stamp {stamp}")
        for stamp in sorted((truth.must_stay & self.seen) - self._live_stamps()):
            yield Violation("expired", source, f"the expired row with stamp {stamp} was deleted")

    def checkpoint(self) -> None:
        self.seen = self._live_stamps()

    def _live_stamps(self) -> set[int]:
        return set(map(self._stamp_of, self.live.values()))

    def _stamp_of(self, record: Record) -> int:
        return int((self.row_of(record) or {}).get("stamp", -1))
