"""Tells the story of a violation."""

import json
from collections import Counter
from pathlib import Path

from interleaving.ledger import Violation
from interleaving.tables import TABLES
from interleaving.world import NO_TABLE
from support.consumer import Record

VIOLATIONS_SHOWN = 8  # of each check


def write_records(records: list[Record], path: Path) -> None:
    """One line for each, without what is the same in all, so that grep finds a row's history."""
    with path.open("w") as file:
        for record in records:
            content = record.value and record.content()
            if isinstance(content, dict) and "source" in content:
                shown = content["after"] or content["before"]
                content = {"op": content["op"], "txId": content["source"]["txId"]} | (shown or {})
            if isinstance(content, dict):
                content = {c: v[:30] if isinstance(v, str) else v for c, v in content.items()}
            key = record.key and record.key.decode()
            print(record, record.timestamp, key, json.dumps(content), record.event_id, file=file)


def sources_of(violation: Violation) -> list[str]:
    """An error is about the tables that it names, or else about all."""
    if violation.source:
        return [violation.source]
    return [source for source in TABLES if source in violation.text] or list(TABLES)


def print_steps(log: Path, after: int, violations: list[Violation]) -> None:
    """Those on a table with a violation, the ends of their transactions, and all operations."""
    sources = {source for violation in violations for source in sources_of(violation)}
    involved: set[str] = set()
    for line in log.read_text().splitlines():
        step, _, actor, table, text = line.split(maxsplit=4)
        is_session = actor.removeprefix("s").isdigit()
        if table in sources or text.startswith("ALTER TYPE"):
            involved.add(actor)
        elif table != NO_TABLE or (is_session and actor not in involved):
            continue
        if text.startswith(("BEGIN", "COMMIT", "ROLLBACK")) and "TO" not in text:
            involved.discard(actor)
        if int(step) > after:
            print(line)


def print_violations(violations: list[Violation]) -> None:
    for check, count in Counter(violation.check for violation in violations).items():
        print(f"\n{check}: {count} VIOLATIONS")
        for violation in [v for v in violations if v.check == check][:VIOLATIONS_SHOWN]:
            print(f"    {violation.source or 'all'}: {violation.text}")
