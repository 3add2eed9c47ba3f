"""Compares Kafka's records with the ledger, whenever the pipeline has been drained."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from interleaving.ledger import Change, Fate, Identity, Ledger, Row, Violation, text_of
from interleaving.tables import TABLES, event_topic, source_of
from support.consumer import Record

PLACEHOLDER = "__debezium_unavailable_value"


class Event(NamedTuple):
    identity: Identity
    op: str | None  # a flattened row has none
    before: Row | None
    after: Row | None


def difference(expected: Row | None, found: Row | None) -> str:
    def short(row: Row | None) -> str:
        return text_of(row and {c: v[:20] if isinstance(v, str) else v for c, v in row.items()})

    return f"{short(found)} in place of {short(expected)}"


def decode(record: Record) -> Event:
    """What a record that is no tombstone stands for."""
    source = source_of(record.topic)
    content = record.content()
    if record.topic == event_topic(source):
        return Event(
            Identity(source, int(record.key or ""), "e", content["stamp"]), "e", None, content
        )
    if TABLES[source].is_flattened:
        content = {"op": None, "before": None, "after": content}
    op, before, after = content["op"], content["before"], content["after"]
    key = json.loads(record.key)["id"] if record.key else None
    if after:
        return Event(Identity(source, key, "w", after["stamp"]), op, before, after)
    return Event(Identity(source, key, op, content["source"]["txId"]), op, before, None)


class Checker:
    def __init__(self, ledger: Ledger, allows_repeats: bool) -> None:
        self.counts: Counter[str] = Counter()
        self.records: list[Record] = []
        self._ledger = ledger
        self._allows_repeats = allows_repeats
        self._arrived: dict[Identity, Record] = {}
        self._resent: set[Identity] = set()
        self._previous: dict[tuple[str, bytes | None], Record] = {}
        self._newest: dict[tuple[str, bytes | None], Change] = {}
        self._lacks_tombstone: dict[tuple[str, bytes | None], Change] = {}

    def check(self, records: list[Record], outboxes: dict[str, list[Row]]) -> list[Violation]:
        """Takes the records that are new since the last call, and the rows that outboxes have."""
        self.records += records
        violations = [
            Violation(check, source_of(record.topic), text)
            for record in records
            for check, text in self._check_record(record)
        ]
        violations += self._check_losses()
        for source, rows in outboxes.items():
            violations += self._check_outbox(source, rows)
        return violations

    def _check_record(self, record: Record) -> Iterator[tuple[str, str]]:
        place = (record.topic, record.key)
        previous, self._previous[place] = self._previous.get(place), record
        if record.value is None:
            yield from self._check_tombstone(record, previous)
            return
        try:
            event = decode(record)
        except (KeyError, TypeError, ValueError):
            yield "unknown", f"{record} has {record.key!r}, {record.value[:300]!r}"
            return

        if not record.event_id and event.op == "d":
            self.counts["deletes by repairs"] += 1
        elif not record.event_id and event.op in ("r", None):
            yield from self._check_snapshot_row(record, event)
        elif not record.event_id and event.op == "e" and self._ledger.has_had_gap:
            yield from self._check_resent_event(record, event)
        elif not (change := self._find(event.identity)):
            yield "unknown", f"nobody wrote {event.identity}, at {record}"
        elif change.fate in (Fate.ABORTED, Fate.UNCAPTURED):
            yield change.fate.name.lower(), f"{change} was {change.fate.value}: {record}"
        elif change.op or change.after:
            yield from self._check_shape(record, event, change)
            yield from self._check_arrival(record, change)

    def _find(self, identity: Identity) -> Change | None:
        change = self._ledger.changes.get(identity)
        if identity.op == "d" and (not change or change.fate is Fate.ABORTED):
            return self._ledger.changes.get(identity._replace(key=None), change)
        return change

    def _check_tombstone(
        self, record: Record, previous: Record | None
    ) -> Iterator[tuple[str, str]]:
        self._lacks_tombstone.pop((record.topic, record.key), None)
        table = TABLES.get(source_of(record.topic))
        if (table and table.is_flattened) or record.topic in self._ledger.topics_ever_deleted:
            return
        if not previous or (previous.value and previous.content().get("op") != "d"):
            yield "unknown", f"a tombstone follows no delete at {record}"

    def _check_shape(
        self, record: Record, event: Event, change: Change
    ) -> Iterator[tuple[str, str]]:
        if record.topic != change.topic:
            yield "shape", f"{change} belongs in {change.topic}, not at {record}"
        after = event.after
        if after and change.after and change.unchanged:
            lost = {c: change.after[c] for c in change.unchanged if after.get(c) == PLACEHOLDER}
            self.counts["placeholders" if lost else "updates with fetched values"] += 1
            after = after | lost
        pairs = [(change.after, after)]
        if change.op and event.op:
            pairs.append((change.before, event.before))
            if change.op != event.op:
                yield "shape", f"{change} is {event.op} in place of {change.op}, at {record}"
        for expected, found in pairs:
            if text_of(expected) != text_of(found):
                yield "shape", f"{change} has {difference(expected, found)}"

    def _check_arrival(self, record: Record, change: Change) -> Iterator[tuple[str, str]]:
        if first := self._arrived.get(change.identity):
            self.counts["repeats"] += 1
            if not self._allows_repeats:
                yield "duplicate", f"{change} is at {first} and at {record}"
            elif first.event_id != record.event_id:
                yield "event id", f"{change} has one id at {first}, another at {record}"
            return

        self.counts["changes"] += 1
        self._arrived[change.identity] = record
        if record.key is None:
            return
        place = (record.topic, record.key)
        newest = self._newest.get(place)
        if newest and newest.position > change.position:
            yield "order", f"{change} follows {newest}, at {record}"
        if deleted := self._lacks_tombstone.pop(place, None):
            yield "loss", f"{deleted} has no tombstone"
        if change.identity.op == "d" and change.fate is Fate.REQUIRED:
            self._lacks_tombstone[place] = change
        self._newest[place] = change

    def _check_snapshot_row(self, record: Record, event: Event) -> Iterator[tuple[str, str]]:
        self.counts["snapshot rows"] += 1
        source, key, _, stamp = event.identity
        history = self._ledger.histories[source]
        position = history.forms[stamp].get(text_of(event.after))
        newest = self._newest.get((record.topic, record.key))
        if position is None:
            yield "shape", f"no committed row was ever like the one at {record}"
        elif key != history.ids[stamp]:
            yield "unknown", f"the row at {record} has another row's key"
        elif newest and newest.position > position:
            yield "order", f"the row with stamp {stamp} follows {newest}, at {record}"

    def _check_resent_event(self, record: Record, event: Event) -> Iterator[tuple[str, str]]:
        """After a lost slot, every row that an outbox still has is sent again."""
        self._resent.add(event.identity)
        change = self._ledger.changes.get(event.identity)
        if not change or change.fate is Fate.ABORTED or change.after != event.after:
            yield "shape", f"no committed row was ever like the one at {record}"

    def _check_losses(self) -> Iterator[Violation]:
        for identity, change in self._ledger.changes.items():
            if change.fate is Fate.REQUIRED and identity not in self._arrived:
                yield Violation("loss", identity.source, f"{change} is not in Kafka")
        for deleted in self._lacks_tombstone.values():
            yield Violation("loss", deleted.identity.source, f"{deleted} has no tombstone")

    def _check_outbox(self, source: str, rows: list[Row]) -> Iterator[Violation]:
        """Nothing but clean-up deletes from it."""
        kept = {row["stamp"] for row in rows}
        deleted = [
            change
            for identity, change in self._ledger.changes.items()
            if identity.source == source
            and change.fate is not Fate.ABORTED
            and identity.mark not in kept
        ]
        self.counts[f"rows cleaned from {source}"] = len(deleted)
        for change in deleted:
            if change.identity not in self._arrived and change.identity not in self._resent:
                yield Violation("clean-up", source, f"{change} was deleted, and is not in Kafka")
