"""What the sessions have done, and so what Kafka must hold. It owes nothing to the WAL.

Rows are entered as PostgreSQL returned them to their writer, so the ledger needs no model of DDL.
"""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

Row = dict[str, Any]

EMITTED = "emitted"  # the source of cdc_emit's events, which is always captured
LABEL = re.compile(r"(label\d)_\d+")


def text_of(row: Row | None) -> str:
    """Equal only for the same columns in the same order, with values of the same types.

    ALTER TYPE does not keep writers out, so what it can change is left to the fold to judge.
    """
    steady = row and {c: {"size": v["size"]} if isinstance(v, dict) else v for c, v in row.items()}
    return LABEL.sub(r"\1", json.dumps(steady))


class Violation(NamedTuple):
    check: str
    source: str | None  # the table that it is about
    text: str


class Identity(NamedTuple):
    """Tells a change from every other, in the ledger and in a record alike."""

    source: str  # a table by its first name, or EMITTED
    key: int | None  # the row's id; None for a truncate, or for all loose deletes of a transaction
    op: str  # "w" for a row that is written, "d", "t", or "e" for an outbox event
    mark: int  # the stamp that was written; for a delete or truncate, the transaction's id

    def __str__(self) -> str:
        mark = "transaction" if self.op in "dt" else "stamp"
        return f"{self.op} of {self.source}, id {self.key}, {mark} {self.mark}"


class Fate(Enum):
    REQUIRED = "committed while its table was captured"
    OPTIONAL = "committed, but capture began or ended meanwhile, or it may have fallen in a gap"
    UNCAPTURED = "committed while its table was not captured"
    ABORTED = "never committed"


@dataclass
class Change:
    identity: Identity
    topic: str
    op: str | None  # Debezium's letter; None for a loose change, whose op and before are not known
    before: Row | None
    after: Row | None
    step: int
    capture_changes: int  # how often its table had been added or removed when it was written
    unchanged: frozenset[str] = (
        frozenset()
    )  # columns whose TOAST chunks may be gone when it is sent
    is_optional: bool = False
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


class Joined(NamedTuple):
    """Rows that have come into a table with a part that was attached, or with a new table."""

    source: str
    rows: list[Row]


class Expired(NamedTuple):
    """A part has left a table whose consumers keep its rows."""

    source: str
    ids: range  # that it could hold
    rows: list[Row]


class Emptied(NamedTuple):
    """A table has been truncated or replaced, after which its expired rows may go or stay."""

    source: str


class Unsettled(NamedTuple):
    """A repair may delete the keys of rows that the table still has, as when their bytes change."""

    source: str


Effect = Change | Capture | Reshaped | Joined | Expired | Emptied | Unsettled


@dataclass
class History:
    """The committed rows of one table, by their stamps."""

    ids: dict[int, int] = field(default_factory=dict)
    # Every form in which a snapshot can have read a row, with the position from which it had it.
    forms: defaultdict[int, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))
    # Expired rows, which nothing may delete from a topic that has them.
    must_stay: set[int] = field(default_factory=set)
    # Those and every earlier row that could have been in an expired part, since a key that is in
    # doubt is kept.
    may_stay: set[int] = field(default_factory=set)
    # A repair may be deleting its keys rightly, since the last checkpoint.
    is_unsettled: bool = False

    def enter(self, row: Row, position: int) -> None:
        self.ids[row["stamp"]] = row["id"]
        self.forms[row["stamp"]].setdefault(text_of(row), position)

    def supersede(self, row: Row) -> None:
        """The row may take the key of an expired one."""
        self.must_stay = {stamp for stamp in self.must_stay if self.ids[stamp] != row["id"]}


@dataclass
class Ledger:
    captured: set[str]
    changes: dict[Identity, Change] = field(default_factory=dict)
    capture_changes: Counter[str] = field(default_factory=Counter)
    histories: defaultdict[str, History] = field(default_factory=lambda: defaultdict(History))
    topics_ever_deleted: set[str] = field(default_factory=set)
    has_had_gap: bool = False
    position: int = 0
    # These three are about the time since the last checkpoint.
    recent: list[Change] = field(default_factory=list)
    deleted_topics: set[str] = field(default_factory=set)
    has_gap: bool = False

    def commit(self, effects: list[Effect]) -> None:
        for effect in effects:
            if isinstance(effect, Capture):
                self.capture_changes[effect.source] += 1
                # A part that leaves while its table is not captured is unknown to the pipeline.
                self.histories[effect.source].is_unsettled = True
                (self.captured.add if effect.is_captured else self.captured.discard)(effect.source)
        for effect in effects:
            self.position += 1
            if isinstance(effect, Change):
                self._commit_change(effect)
            elif not isinstance(effect, Capture):
                self._commit_ddl(effect, self.histories[effect.source])

    def checkpoint(self) -> set[str]:
        """Excuses what may have been lost since the last one. Returns the topics deleted since."""
        deleted = self.deleted_topics
        for change in self.recent:
            if change.fate is Fate.REQUIRED and (self.has_gap or change.topic in deleted):
                change.fate = Fate.OPTIONAL
        for history in self.histories.values():
            history.is_unsettled = False
        self.topics_ever_deleted |= deleted
        self.has_had_gap |= self.has_gap
        self.recent, self.deleted_topics, self.has_gap = [], set(), False
        return deleted

    def _commit_change(self, change: Change) -> None:
        source = change.identity.source
        if change.capture_changes != self.capture_changes[source]:
            change.fate = Fate.OPTIONAL
        elif source == EMITTED or source in self.captured:
            change.fate = Fate.OPTIONAL if change.is_optional else Fate.REQUIRED
        else:
            change.fate = Fate.UNCAPTURED
        change.position = self.position
        self.changes[change.identity] = change
        self.recent.append(change)
        if change.identity.op == "w" and change.after:
            history = self.histories[source]
            history.enter(change.after, self.position)
            history.supersede(change.after)

    def _commit_ddl(
        self, effect: Reshaped | Joined | Expired | Emptied | Unsettled, history: History
    ) -> None:
        match effect:
            case Reshaped():
                for row in effect.rows:
                    history.enter(row, self.position)
            case Joined():
                for row in effect.rows:
                    history.enter(row, self.position)
                    history.forms[row["stamp"]][text_of(row)] = self.position
                    history.may_stay.discard(row["stamp"])
                    history.supersede(row)
            case Expired():
                history.may_stay |= {s for s, key in history.ids.items() if key in effect.ids}
                if effect.source in self.captured and not history.is_unsettled:
                    history.must_stay |= {row["stamp"] for row in effect.rows}
            case Emptied():
                history.must_stay.clear()
                history.is_unsettled = True
            case Unsettled():
                history.is_unsettled = True
