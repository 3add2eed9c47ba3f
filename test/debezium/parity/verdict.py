"""Decides whether a case has passed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from parity.case import SYNC_TABLE, Case
from parity.census import Implied
from parity.compare import compare
from parity.difference import Difference
from parity.record import Record


@dataclass(frozen=True)
class Verdict:
    records: int = 0
    problems: list[str] = field(default_factory=list)
    mismatches: list[Difference] = field(default_factory=list)

    @property
    def has_passed(self) -> bool:
        return not self.problems and not self.mismatches


def judge(
    case: Case, implied: Implied, debezium: Sequence[Record], ours: Sequence[Record], same_run: bool
) -> Verdict:
    found = compare(case, debezium, ours, same_run)
    mismatches = [each for each in found if not any(d.covers(each) for d in case.deliberate)]
    problems = [
        *debezium_shortfalls(case, implied, debezium),
        *our_shortfalls(case, implied, ours),
        *(
            f"expected {d.field} of {d.key} to be {d.debezium} in Debezium and {d.ours} here"
            for d in case.deliberate
            if not any(map(d.covers, found))
        ),
    ]
    return Verdict(len(ours), problems, mismatches)


def debezium_shortfalls(case: Case, implied: Implied, records: Sequence[Record]) -> Iterator[str]:
    owed = replace(implied, changes=0) if case.debezium_stops_with else implied
    return shortfalls("Debezium", case, owed, records)


def our_shortfalls(case: Case, implied: Implied, records: Sequence[Record]) -> Iterator[str]:
    owed = replace(implied, changes=0) if case.pipeline_stops_with else implied
    return shortfalls("outbox_cdc", case, owed, records)


def shortfalls(side: str, case: Case, implied: Implied, records: Sequence[Record]) -> Iterator[str]:
    """Two sides that lose the same records would otherwise agree."""
    bookkeeping = (case.transaction_topic, case.heartbeat_topic)
    events = [
        record
        for record in records
        if record.topic not in bookkeeping and not record.topic.endswith(SYNC_TABLE)
    ]
    if not events:
        yield f"{side} delivered nothing"
        return
    snapshot_rows = sum(record.in_snapshot for record in events)
    if snapshot_rows < implied.snapshot_rows:
        yield f"{side} delivered {snapshot_rows} of {implied.snapshot_rows} snapshot rows"
    # A tombstone is an event only in an outbox.
    changes = sum(
        not record.in_snapshot and (record.value is not None or "id" in dict(record.headers))
        for record in events
    )
    if changes < implied.changes:
        yield f"{side} delivered {changes} of {implied.changes} changes"
    for topic in filter(None, bookkeeping):
        if not any(record.topic == topic for record in records):
            yield f"{side} delivered nothing to {topic}"
