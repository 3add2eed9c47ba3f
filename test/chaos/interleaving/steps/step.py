"""What a step is. It returns False, before it has done anything, if it is not possible just now."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum, auto
from random import Random

from interleaving import catalog
from interleaving.catalog import Column
from interleaving.ledger import Capture, Change, Effect, Identity, Reshaped, Row
from interleaving.session import Session, Transaction
from interleaving.tables import Kind, Table
from interleaving.world import Lock, World

NOT_OUTBOXES = [kind for kind in Kind if kind is not Kind.OUTBOX]


class Group(Enum):
    WRITE = auto()  # these two run in a session's transaction
    MIGRATE = auto()
    OPERATE = auto()  # these run outside any


@dataclass(frozen=True)
class Turn:
    """What a step has to work with. The table is a suggestion, which some ignore."""

    world: World
    session: Session
    table: Table

    @property
    def random(self) -> Random:
        return self.world.random

    @property
    def transaction(self) -> Transaction:
        assert self.session.transaction
        return self.session.transaction

    @property
    def name(self) -> str:
        return catalog.name_of(self.session, self.table)

    @property
    def is_captured(self) -> bool:
        """As the turn's own transaction sees it."""
        captured = self.table.source in self.world.ledger.captured
        for effect in self.session.transaction.effects if self.session.transaction else []:
            if isinstance(effect, Capture) and effect.source == self.table.source:
                captured = effect.is_captured
        return captured

    def run(self, statement: str) -> list[list[str]]:
        return self.world.run(self.session, statement, self.table)

    def run_for_all(self, statement: str) -> None:
        """For one that is not about the turn's table."""
        self.world.run(self.session, statement)

    def columns(self) -> list[Column]:
        """Those that steps may alter."""
        return [c for c in catalog.columns_of(self.session, self.name) if c.name.startswith("c_")]

    def shelves(self) -> list[int]:
        return catalog.shelves_of(self.session, self.table) if self.table.has_parts else []

    def transaction_id(self) -> int:
        return int(self.session.value("SELECT pg_current_xact_id()"))

    def enter(self, effect: Effect) -> None:
        if self.session.transaction:
            self.session.transaction.effects.append(effect)
        else:
            self.world.ledger.commit([effect])

    def record(
        self, identity: Identity, topic: str, op: str | None, before: Row | None, after: Row | None
    ) -> Change:
        ledger = self.world.ledger
        capture_changes = ledger.capture_changes[identity.source]
        change = Change(identity, topic, op, before, after, self.world.step, capture_changes)
        ledger.changes[identity] = change
        self.transaction.written.add(identity)
        self.enter(change)
        return change

    def alter(self, clause: str) -> bool:
        """For DDL that may change rows, under a lock that keeps every writer out."""
        self.run(f"ALTER TABLE {self.name} {clause}")
        if not self.table.is_outbox:
            self.enter(Reshaped(self.table.source, catalog.rows_of(self.session, self.name)))
        return True


Action = Callable[[Turn], bool]


@dataclass(frozen=True)
class Step:
    action: Action
    group: Group
    weight: float  # within its group
    lock: Lock | None  # on the turn's table
    tables: Collection[Kind]
    drifts: bool  # it can change what a topic should hold, without an event
    can_autocommit: bool  # it may also run with each statement in a transaction of its own


STEPS: dict[str, Step] = {}


def step(
    group: Group,
    weight: float,
    lock: Lock | None = None,
    tables: Collection[Kind] = tuple(Kind),
    *,
    drifts: bool = False,
    can_autocommit: bool = False,
) -> Callable[[Action], Action]:
    def register(action: Action) -> Action:
        name = action.__name__.replace("_", "-")
        STEPS[name] = Step(action, group, weight, lock, tables, drifts, can_autocommit)
        return action

    return register


def ddl(
    weight: float, tables: Collection[Kind] = tuple(Kind), *, drifts: bool = True
) -> Callable[[Action], Action]:
    return step(Group.MIGRATE, weight, Lock.EXCLUSIVE, tables, drifts=drifts, can_autocommit=True)
