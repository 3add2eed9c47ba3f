"""Shows that each check can fail, by spoiling a copy of the records that it has just passed."""

from collections.abc import Callable

from suite.checker import Check, changes, partition_of
from suite.ledger import SNAPSHOT_ROW, Key, Ledger
from suite.records import Record

Plant = Callable[[Ledger, list[Record]], list[Record]]


def untouched_row(records: list[Record]) -> Record:
    return next(record for record in records if record.event.key == Key("account", 2))


def two_events_of_a_key(records: list[Record]) -> tuple[Record, Record]:
    firsts: dict[Key, Record] = {}
    return next(
        (first, record)
        for record in changes(records)
        if record.event.key.stream == "stock"
        and (first := firsts.setdefault(record.event.key, record)).event != record.event
    )


def lose_event(_: Ledger, records: list[Record]) -> list[Record]:
    victim = next(changes(records)).event
    return [record for record in records if record.event != victim]


def lose_snapshot_row(_: Ledger, records: list[Record]) -> list[Record]:
    victim = untouched_row(records).event
    return [record for record in records if record.event != victim]


def publish_rolled_back_work(ledger: Ledger, records: list[Record]) -> list[Record]:
    return [*records, records[-1]._replace(event=min(ledger.rolled_back))]


def swap_events(_: Ledger, records: list[Record]) -> list[Record]:
    first, second = two_events_of_a_key(records)
    return [{first: second, second: first}.get(record, record) for record in records]


def send_stale_snapshot_row(_: Ledger, records: list[Record]) -> list[Record]:
    old = two_events_of_a_key(records)[0]
    return [*records, old._replace(event=old.event._replace(op=SNAPSHOT_ROW))]


def reuse_event_id(_: Ledger, records: list[Record]) -> list[Record]:
    first, second = two_events_of_a_key(records)
    return [r._replace(event_id=first.event_id) if r is second else r for r in records]


def repeat_old_event(_: Ledger, records: list[Record]) -> list[Record]:
    return [*records, two_events_of_a_key(records)[0]]


def repeat_snapshot_row(_: Ledger, records: list[Record]) -> list[Record]:
    return [*records, untouched_row(records)]


def commit_inside_transaction(ledger: Ledger, records: list[Record]) -> list[Record]:
    """Makes room for a marker between two events of one transaction."""
    firsts: dict[object, Record] = {}
    second = next(
        record
        for record in changes(records)
        if firsts.setdefault((ledger.committed[record.event], partition_of(record)), record)
        is not record
    )
    return [
        record._replace(offset=record.offset + 1)
        if partition_of(record) == partition_of(second) and record.offset >= second.offset
        else record
        for record in records
    ]


PLANTS: dict[str, list[Plant]] = {
    "loss": [lose_event, lose_snapshot_row],
    "uncommitted": [publish_rolled_back_work],
    "order": [swap_events, send_stale_snapshot_row],
    "event id": [reuse_event_id],
    "final rows": [repeat_old_event],
    "duplicate": [repeat_old_event, repeat_snapshot_row],
    "torn": [commit_inside_transaction],
}


def try_plants(checks: dict[str, Check], ledger: Ledger, records: list[Record]) -> dict[str, bool]:
    """Whether each plant is caught by the check that it is meant for."""
    return {
        f"{name}, {plant.__name__.replace('_', ' ')}": any(check(ledger, plant(ledger, records)))
        for name, check in checks.items()
        for plant in PLANTS[name]
    }
