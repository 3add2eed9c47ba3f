"""What the writers did, as the database answered them. Nothing here comes from the pipeline."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

TABLES = ("account", "stock")
OUTBOXES = ("outbox", "emit")
STREAMS = TABLES + OUTBOXES
ROWS = 2000

SNAPSHOT_ROW, DELETE, TOMBSTONE = "r", "d", "x"


class Key(NamedTuple):
    stream: str
    id: int


class Event(NamedTuple):
    key: Key
    op: str
    stamp: int

    def __str__(self) -> str:
        return f"{self.key.stream} {self.key.id} op {self.op} stamp {self.stamp}"

    @property
    def rank(self) -> tuple[int, int]:
        """Rises in commit order within a key. A delete shares the stamp of the write before it."""
        return self.stamp, {DELETE: 1, TOMBSTONE: 2}.get(self.op, 0)


class Outcome(Enum):
    COMMITTED = "committed"
    ROLLED_BACK = "rolled back"
    CUT_OFF = "cut off"


@dataclass
class Transaction:
    number: int
    outcome: Outcome = Outcome.CUT_OFF
    events: list[Event] = field(default_factory=list)
    undone_by_savepoint: list[Event] = field(default_factory=list)


@dataclass(frozen=True)
class Ledger:
    # Each event that committed, with the number of its transaction.
    committed: dict[Event, int]
    rolled_back: set[Event]
    # The stamp and note of each row at the end.
    rows: dict[Key, tuple[int, str]]
    snapshots: int
