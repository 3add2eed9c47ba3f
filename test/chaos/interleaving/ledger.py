"""What the sessions have done, and so what Kafka must hold. It owes nothing to the WAL.

Rows are entered as PostgreSQL returned them to their writer, so the ledger needs no model of DDL.
"""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

Row = dict[str, Any]

EMITTED = "emitted"  # the source of cdc_emit's events, which is always captured


def text_of(row: Row | None) -> str:
    """Equal only for the same columns in the same order, with values of the same types."""
    return json.dumps(row)


class Identity(NamedTuple):
    """Tells a change from every other, in the ledger and in a record alike."""

    source: str  # a table by its first name, or EMITTED
    key: int | None
    op: str  # Debezium's letter, or "e" for an outbox event
    mark: int  # the stamp that was written; for a delete or truncate, the transaction's id

    def __str__(self) -> str:
        mark = "transaction" if self.op in "dt" else "stamp"
        return f"{self.op} of {self.source}, key {self.key}, {mark} {self.mark}"


class Fate(Enum):
    REQUIRED = "committed while its table was captured"
    OPTIONAL = "committed, but its table was added or removed between the write and the commit"
    UNCAPTURED = "committed while its table was not captured"
    ABORTED = "never committed"


@dataclass
class Change:
    identity: Identity
    topic: str
    before: Row | None
    after: Row | None
    step: int
    capture_changes: int  # how often its table had been added or removed when it was written
    fate: Fate = Fate.ABORTED
    position: int = 0  # in commit order

    def __str__(self) -> str:
        return f"{self.identity} (step {self.step})"


class Capture(NamedTuple):
    """A table is added to the pipeline or removed from it."""

    source: str
    is_captured: bool


class Reshaped(NamedTuple):
    """A table's rows as DDL has left them."""

    source: str
    rows: list[Row]


Effect = Change | Capture | Reshaped


@dataclass
class Ledger:
    captured: set[str]
    changes: dict[Identity, Change] = field(default_factory=dict)
    capture_changes: Counter[str] = field(default_factory=Counter)
    # Every form in which a snapshot can have read a row, by its source and stamp.
    versions: defaultdict[tuple[str, int], set[str]] = field(
        default_factory=lambda: defaultdict(set)
    )
    commits: int = 0

    def commit(self, effects: list[Effect]) -> None:
        for effect in effects:
            if isinstance(effect, Capture):
                self.capture_changes[effect.source] += 1
                (self.captured.add if effect.is_captured else self.captured.discard)(effect.source)
            elif isinstance(effect, Reshaped):
                for row in effect.rows:
                    self.versions[effect.source, row["stamp"]].add(text_of(row))
        for effect in effects:
            if isinstance(effect, Change):
                self._commit_change(effect)

    def _commit_change(self, change: Change) -> None:
        source = change.identity.source
        if change.capture_changes != self.capture_changes[source]:
            change.fate = Fate.OPTIONAL
        elif source == EMITTED or source in self.captured:
            change.fate = Fate.REQUIRED
        else:
            change.fate = Fate.UNCAPTURED
        self.commits += 1
        change.position = self.commits
        if change.after:
            self.versions[source, change.after["stamp"]].add(text_of(change.after))
