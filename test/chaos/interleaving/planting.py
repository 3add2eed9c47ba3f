"""Shows that each check can fail, by spoiling a copy of what it has just passed."""

import json
from collections.abc import Iterator
from dataclasses import replace

from interleaving.checker import PLACEHOLDER, Checker, decode
from interleaving.fold import Fold, Truth
from interleaving.judge import Judge
from interleaving.ledger import Fate, Ledger, Row
from support.consumer import Record

# A shorter run may lack the records to spoil.
FEWEST_STEPS = 500

# A check, and those that fail on a violation that was made for it.
Planted = Iterator[tuple[str, set[str]]]


def checks_failed(
    ledger: Ledger,
    records: list[Record],
    outboxes: dict[str, list[Row]] | None = None,
    allows_repeats: bool = True,
) -> set[str]:
    violations = Checker(ledger, allows_repeats).check(records, outboxes or {})
    return {violation.check for violation in violations}


def planted_in_records(ledger: Ledger, records: list[Record]) -> Planted:
    sent = [(record, decode(record)) for record in records if record.value]
    required = {i for i, change in ledger.changes.items() if change.fate is Fate.REQUIRED}
    insert, identity = next(
        (r, e.identity)
        for r, e in sent
        if e.op in ("c", None) and r.event_id and e.identity in required
    )
    content = insert.content()
    content.get("after", content)["planted"] = 1

    yield (
        "loss",
        checks_failed(
            ledger, [r for r in records if not r.value or decode(r).identity != identity]
        ),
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
    yield "clean-up", checks_failed(ledger, [], {identity.source: []})


def planted_in_fold(fold: Fold, truth: Truth) -> Planted:
    def failed(truth: Truth, *records: Record) -> set[str]:
        spoiled = fold.copy()
        for record in records:
            spoiled.apply(record)
        return {violation.check for violation in spoiled.judge(truth)}

    def holding(row: Row) -> Record:
        content = row if fold.table.is_flattened else {"after": row}
        return replace(live, value=json.dumps(content).encode())

    row, *others = truth.rows
    stamp = row["stamp"]
    live = next(r for r in fold.live.values() if (fold.row_of(r) or {}).get("stamp") == stamp)
    tombstone = replace(live, value=None)
    truth = replace(truth, may_stay=truth.may_stay - {stamp})
    deleted = replace(truth, rows=others)

    yield "missing", failed(truth, tombstone)
    yield "missing", failed(replace(truth, key_columns=["stamp", "id"]))
    yield "different", failed(truth, holding(row | {"email": PLACEHOLDER}))
    yield "different", failed(truth, holding(row | {"id": str(row["id"])}))
    yield "different", failed(truth, holding({"stamp": stamp}))
    yield "extra", failed(deleted)
    yield "extra", failed(truth, replace(live, key=b" " + (live.key or b"")))
    yield "extra", failed(truth, replace(live, partition=live.partition + 1))
    yield "expired", failed(replace(deleted, must_stay=frozenset({stamp})), tombstone)
    truncate = replace(live, key=None, value=b'{"op": "t"}')
    if fold.table.honours_truncate:
        yield "missing", failed(truth, truncate)
    else:
        yield "extra", failed(deleted, truncate)


def blind_checks(ledger: Ledger, judge: Judge) -> list[str]:
    """The checks that pass the violation that was planted for them."""
    planted = list(planted_in_records(ledger, judge.checker.records))
    for fold, truth in judge.passed.values():
        planted += planted_in_fold(fold, truth)
    judge.checker.counts["planted violations"] = len(planted)
    return [check for check, failed in planted if check not in failed]
