"""Holds the records in Kafka against the ledger. Each check yields its violations."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from suite.ledger import DELETE, SNAPSHOT_ROW, TABLES, TOMBSTONE, Event, Key, Ledger
from suite.records import Record
from support.consumer import Partition

UNCHANGED = "__debezium_unavailable_value"

Run = tuple[Partition, int]  # consecutive offsets, known by the first
Check = Callable[[Ledger, list[Record]], Iterator[str]]


def changes(records: list[Record]) -> Iterator[Record]:
    return (record for record in records if record.event.op != SNAPSHOT_ROW)


def partition_of(record: Record) -> Partition:
    return record.event.key.stream, record.partition


def times_read(ledger: Ledger, records: list[Record]) -> dict[Key, int]:
    """For each row that no writer touches, how often snapshots sent it."""
    counts = Counter(record.event.key for record in records if record.event.op == SNAPSHOT_ROW)
    return {key: counts[key] for key in ledger.rows if key.id % 2 == 0}


def lost(ledger: Ledger, records: list[Record]) -> Iterator[str]:
    arrived = {record.event for record in records}
    for event, transaction in ledger.committed.items():
        if event not in arrived:
            yield f"{event} of transaction {transaction} is not in Kafka"
    for key, count in times_read(ledger, records).items():
        if count < ledger.snapshots:
            yield f"{key} came {count} times in {ledger.snapshots} snapshots"


def uncommitted(ledger: Ledger, records: list[Record]) -> Iterator[str]:
    for record in changes(records):
        if record.event not in ledger.committed:
            was_seen = record.event in ledger.rolled_back
            yield f"{record} {'was rolled back' if was_seen else 'never committed'}"


def out_of_order(ledger: Ledger, records: list[Record]) -> Iterator[str]:
    """A repeat may be old. A first arrival may not, and a snapshot row shows the latest one."""
    seen: set[Event] = set()
    latest: dict[Key, Event] = {}
    partitions: dict[Key, int] = {}
    for record in records:
        event = record.event
        before = latest.get(event.key, Event(event.key, "c", 0))
        if partitions.setdefault(event.key, record.partition) != record.partition:
            yield f"{record} is not in its key's partition"
        elif event.op == SNAPSHOT_ROW:
            if event.rank != before.rank:
                yield f"{record} follows {before}"
        elif event not in seen:
            seen.add(event)
            if event.rank < before.rank:
                yield f"{record} first arrives after {before}"
            else:
                latest[event.key] = event


def misleading_ids(ledger: Ledger, records: list[Record]) -> Iterator[str]:
    """Drops repeats by cdc_event_id, as the docs say, which must drop nothing else."""
    seen: set[Event] = set()
    seen_ids: set[tuple[Key, str]] = set()
    for record in changes(records):
        is_kept = (record.event.key, record.event_id) not in seen_ids
        if is_kept == (record.event in seen):
            verdict = "kept" if is_kept else "dropped"
            yield f"{record} with id {record.event_id} is wrongly {verdict}"
        seen.add(record.event)
        seen_ids.add((record.event.key, record.event_id))


def wrong_final_rows(ledger: Ledger, records: list[Record]) -> Iterator[str]:
    """Applies every record, repeats too, as a sink or a compacted topic would."""
    rows: dict[Key, tuple[int, str | None]] = {}
    for record in records:
        key, op, stamp = record.event
        if op in (DELETE, TOMBSTONE):
            rows.pop(key, None)
        elif key.stream in TABLES:
            note = rows.get(key, (0, None))[1] if record.note == UNCHANGED else record.note
            rows[key] = (stamp, note)
    for key in sorted(rows.keys() | ledger.rows.keys()):
        if rows.get(key) != ledger.rows.get(key):
            yield f"{key} ends as {rows.get(key)!s:.60}, but is {ledger.rows.get(key)!s:.60}"


def duplicated(ledger: Ledger, records: list[Record]) -> Iterator[str]:
    for event, count in Counter(record.event for record in changes(records)).items():
        if count > 1:
            yield f"{event} came {count} times"
    for key, count in times_read(ledger, records).items():
        if count > ledger.snapshots:
            yield f"{key} came {count} times in {ledger.snapshots} snapshots"


def torn(ledger: Ledger, records: list[Record]) -> Iterator[str]:
    """
    The marker that ends a Kafka transaction takes an offset in each of its partitions, so a run of
    consecutive offsets is one Kafka transaction's share of a partition. If no database transaction
    is torn, runs that share one belong to the same Kafka transaction. Joining them must then never
    bring together two runs of one partition.
    """
    run_starts: dict[Partition, int] = {}
    next_offsets: dict[Partition, int] = {}
    runs_of: dict[int, set[Run]] = defaultdict(set)
    for record in records:
        place = partition_of(record)
        if record.offset != next_offsets.get(place):
            run_starts[place] = record.offset
        next_offsets[place] = record.offset + 1
        if record.event in ledger.committed:
            runs_of[ledger.committed[record.event]].add((place, run_starts[place]))

    groups: dict[Run, set[Run]] = {}
    for transaction, runs in runs_of.items():
        joined = runs.union(*(groups.get(run, ()) for run in runs))
        if len({place for place, _ in joined}) < len(joined):
            yield f"transaction {transaction}, or one beside it, spans the runs {sorted(joined)}"
        else:
            groups.update(dict.fromkeys(joined, joined))


ALWAYS: dict[str, Check] = {
    "loss": lost,
    "uncommitted": uncommitted,
    "order": out_of_order,
    "event id": misleading_ids,
    "final rows": wrong_final_rows,
}
CHECKS = {
    "at_least_once": ALWAYS,
    "exactly_once": ALWAYS | {"duplicate": duplicated, "torn": torn},
}
