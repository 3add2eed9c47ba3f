"""Shows that each check can fail, by spoiling a copy of what it has just passed."""

import json
from collections.abc import Iterator
from dataclasses import replace

from interleaving.checker import Checker, decode
from interleaving.ledger import Fate, Ledger, Row
from interleaving.world import TABLES, Table
from support.consumer import Record

# A shorter run may lack the records to spoil.
FEWEST_STEPS = 500


def checks_failed(
    ledger: Ledger,
    records: list[Record],
    tables: dict[Table, list[Row]] | None = None,
    allows_repeats: bool = True,
) -> set[str]:
    violations = Checker(ledger, allows_repeats).check(records, tables or {})
    return {violation.check for violation in violations}


def planted(ledger: Ledger, records: list[Record]) -> Iterator[tuple[str, set[str]]]:
    """Yields a check, and those that fail on a violation that was made for it."""
    sent = [(record, decode(record)[0]) for record in records if record.value]
    insert, identity = next(
        (r, i) for r, i in sent if i.op == "c" and ledger.changes[i].fate is Fate.REQUIRED
    )
    content = insert.content()
    content["after"]["planted"] = 1

    yield (
        "loss",
        checks_failed(ledger, [r for r in records if not r.value or decode(r)[0] != identity]),
    )
    yield "order", checks_failed(ledger, [r for r, _ in reversed(sent)])
    yield "shape", checks_failed(ledger, [replace(insert, value=json.dumps(content).encode())])
    yield "unknown", checks_failed(ledger, [replace(insert, value=b"{}")])
    yield "duplicate", checks_failed(ledger, [insert, insert], allows_repeats=False)
    renamed = replace(insert, headers=(("cdc_event_id", b"another"),))
    yield "event id", checks_failed(ledger, [insert, renamed])
    for fate in (Fate.ABORTED, Fate.UNCAPTURED):
        changes = {identity: replace(ledger.changes[identity], fate=fate)}
        yield fate.name.lower(), checks_failed(replace(ledger, changes=changes), [insert])

    emptied: dict[Table, list[Row]] = {table: [] for table in TABLES if table.is_outbox}
    yield "clean-up", checks_failed(ledger, [], emptied)
    table = next(table for table in TABLES if not table.is_outbox)
    unsent: dict[Table, list[Row]] = {table: [{"id": 1, "stamp": -1}]}
    yield "snapshot", checks_failed(replace(ledger, captured={table.source}), records, unsent)


def blind_checks(ledger: Ledger, records: list[Record]) -> list[str]:
    """The checks that pass the violation that was planted for them."""
    return [check for check, failed in planted(ledger, records) if check not in failed]
