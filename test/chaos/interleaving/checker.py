"""Compares Kafka with the ledger and the tables, whenever the pipeline has been drained."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from interleaving.ledger import Change, Fate, Identity, Ledger, Row, text_of
from interleaving.world import RENAMED, Table, event_topic
from support.consumer import Record


class Violation(NamedTuple):
    check: str
    text: str


def difference(expected: Row | None, found: Row | None) -> str:
    def short(row: Row | None) -> str:
        return text_of(row and {c: v[:20] if isinstance(v, str) else v for c, v in row.items()})

    return f"{short(found)} in place of {short(expected)}"


def decode(record: Record) -> tuple[Identity, Row | None, Row | None]:
    """What a record that is no tombstone stands for, with the row before and after."""
    source = record.topic.rpartition(".")[2].removesuffix(RENAMED)
    content = record.content()
    if record.topic == event_topic(source):
        return Identity(source, int(record.key or ""), "e", content["stamp"]), None, content
    key = json.loads(record.key)["id"] if record.key else None
    mark = content["after"]["stamp"] if content["after"] else content["source"]["txId"]
    return Identity(source, key, content["op"], mark), content["before"], content["after"]


class Checker:
    def __init__(self, ledger: Ledger, allows_repeats: bool) -> None:
        self.counts: Counter[str] = Counter()
        # The last record of each key of each topic, as compaction leaves them.
        self.fold: dict[tuple[str, bytes | None], Record] = {}
        self.records: list[Record] = []
        self._ledger = ledger
        self._allows_repeats = allows_repeats
        self._arrived: dict[Identity, Record] = {}
        self._stamps_sent: set[tuple[str, int]] = set()
        self._newest: dict[tuple[str, bytes | None], Change] = {}
        self._lacks_tombstone: dict[tuple[str, bytes | None], Change] = {}

    def check(self, records: list[Record], tables: dict[Table, list[Row]]) -> list[Violation]:
        """Takes the records that are new since the last call, and the rows that tables have now."""
        self.records += records
        violations = [violation for record in records for violation in self._check_record(record)]
        violations += self._check_losses()
        for table, rows in tables.items():
            violations += (self._check_outbox if table.is_outbox else self._check_table)(
                table, rows
            )
        return violations

    def _check_record(self, record: Record) -> Iterator[Violation]:
        place = (record.topic, record.key)
        previous, self.fold[place] = self.fold.get(place), record
        if record.value is None:
            self._lacks_tombstone.pop(place, None)
            if not previous or (previous.value and previous.content().get("op") != "d"):
                yield Violation("unknown", f"a tombstone follows no delete at {record}")
            return
        try:
            identity, before, after = decode(record)
        except (KeyError, TypeError, ValueError):
            yield Violation("unknown", f"{record} has {record.key!r}, {record.value[:300]!r}")
            return

        if after:
            self._stamps_sent.add((identity.source, identity.mark))
        if identity.op == "r":
            yield from self._check_snapshot_row(record, identity, after)
        elif not (change := self._ledger.changes.get(identity)):
            yield Violation("unknown", f"nobody wrote {identity}, at {record}")
        elif change.fate in (Fate.ABORTED, Fate.UNCAPTURED):
            yield Violation(change.fate.name.lower(), f"{change} was {change.fate.value}: {record}")
        else:
            if record.topic != change.topic:
                yield Violation("shape", f"{change} belongs in {change.topic}, not at {record}")
            for expected, found in ((change.before, before), (change.after, after)):
                if text_of(expected) != text_of(found):
                    yield Violation("shape", f"{change} has {difference(expected, found)}")
            yield from self._check_arrival(record, change)

    def _check_arrival(self, record: Record, change: Change) -> Iterator[Violation]:
        if first := self._arrived.get(change.identity):
            self.counts["repeats"] += 1
            if not self._allows_repeats:
                yield Violation("duplicate", f"{change} is at {first} and at {record}")
            elif first.event_id != record.event_id:
                yield Violation("event id", f"{change} has one id at {first}, another at {record}")
            return

        self.counts["changes"] += 1
        self._arrived[change.identity] = record
        if record.key is None:
            return
        place = (record.topic, record.key)
        newest = self._newest.get(place)
        if newest and newest.position > change.position:
            yield Violation("order", f"{change} follows {newest}, at {record}")
        if deleted := self._lacks_tombstone.pop(place, None):
            yield Violation("loss", f"{deleted} has no tombstone")
        if change.identity.op == "d":
            self._lacks_tombstone[place] = change
        self._newest[place] = change

    def _check_snapshot_row(
        self, record: Record, identity: Identity, row: Row | None
    ) -> Iterator[Violation]:
        self.counts["snapshot rows"] += 1
        if text_of(row) not in self._ledger.versions[identity.source, identity.mark]:
            yield Violation("shape", f"no committed row was ever like the one at {record}")
            return
        changes = self._ledger.changes
        writer = changes.get(identity._replace(op="c")) or changes.get(identity._replace(op="u"))
        newest = self._newest.get((record.topic, record.key))
        if not writer:
            yield Violation("unknown", f"the row at {record} has another row's key")
        elif newest and newest.position > writer.position:
            yield Violation("order", f"the row of {writer} follows {newest}, at {record}")

    def _check_losses(self) -> Iterator[Violation]:
        for identity, change in self._ledger.changes.items():
            if change.fate is Fate.REQUIRED and identity not in self._arrived:
                yield Violation("loss", f"{change} is not in Kafka")
        for deleted in self._lacks_tombstone.values():
            yield Violation("loss", f"{deleted} has no tombstone")

    def _check_outbox(self, table: Table, rows: list[Row]) -> Iterator[Violation]:
        """Nothing but clean-up deletes from it."""
        kept = {row["stamp"] for row in rows}
        deleted = [
            change
            for identity, change in self._ledger.changes.items()
            if identity.source == table.source
            and change.fate is not Fate.ABORTED
            and identity.mark not in kept
        ]
        self.counts[f"rows cleaned from {table.source}"] = len(deleted)
        for change in deleted:
            if change.identity not in self._arrived:
                yield Violation("clean-up", f"{change} was deleted, and is not in Kafka")

    def _check_table(self, table: Table, rows: list[Row]) -> Iterator[Violation]:
        """What was written while it was not captured must have come with its snapshot.

        DDL changes rows and topics without events, so the fold is not compared with the rows.
        """
        for row in rows if table.source in self._ledger.captured else []:
            if (table.source, row["stamp"]) not in self._stamps_sent:
                where = f"{table.source}, key {row['id']}, stamp {row['stamp']}"
                yield Violation("snapshot", f"the row of {where} is not in Kafka")
