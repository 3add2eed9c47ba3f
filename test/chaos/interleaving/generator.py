"""Chooses the steps.

A fault of interleaving needs many things to happen to one table in the right order, which even
odds over everything would hardly ever give. So the odds lean three ways:

- Each round draws a mix of its own: a few tables, a few sessions, and uneven weights.
- Transactions overlap like roof tiles, so that restart_lsn often falls inside one of them.
- Steps follow the last migration: they go to its table, and the slot and the processes are
  disturbed after its DDL and after its commit.

Some rounds are calm: no step in them can make a topic drift, so cdc_verify must find nothing.
"""

from collections import Counter

from interleaving.session import BlockedError, Session, Transaction
from interleaving.steps import STEPS, Group, Turn
from interleaving.world import SESSIONS, World

# What a round may multiply a step's weight by.
FACTORS: dict[Group, list[float]] = {
    Group.WRITE: [1, 1, 3],
    Group.MIGRATE: [0.1, 1, 3],
    Group.OPERATE: [1, 2],
}
CALM_ROUNDS = 0.15


class Round:
    def __init__(self, world: World, kinds: list[str], done: Counter[str]) -> None:
        random = world.random
        self._world = world
        self._done = done
        world.is_calm = world.step > 0 and random.random() < CALM_ROUNDS
        tables = random.choice([1, 2, 2, 2, 3, len(world.tables)])
        self._tables = random.sample(world.tables, min(tables, len(world.tables)))
        self._sessions = world.sessions[: random.choice([2, 2, 2, 2, 3, SESSIONS])]
        self._lifetime = random.choice([1, 1, 2, 4, 30])  # the most steps of a plain transaction
        self._migrations = random.choice(
            [0.3, 0.9, 0.9]
        )  # the odds of one, while no transaction is open
        self._eagerness = random.choice([0.1, 0.1, 1])  # to begin beside a plain transaction
        self._weights = {
            name: step.weight * random.choice(FACTORS[step.group])
            for name, step in STEPS.items()
            if name in kinds and not (step.drifts and world.is_calm)
        }
        self._last_migrated = self._tables[0]
        self._operations_due = ["verify"] * len(self._tables) if world.is_calm else []

    def take_step(self) -> None:
        self._world.step += 1
        while not (name := self._try_step()):
            pass
        self._done[name] += 1

    def _try_step(self) -> str | None:
        world, random = self._world, self._world.random
        if self._operations_due:
            return self._try(self._operations_due.pop(0), world.admin)
        if random.random() < 0.06:
            return self._try(self._choose(Group.OPERATE), world.admin)
        if random.random() < 0.03:
            return self._migrate_in_autocommit()

        session = random.choice(self._sessions)
        transaction = session.transaction
        if not transaction:
            return self._begin(session)
        if world.step >= transaction.ends_at:
            return self._end(session, transaction)
        # A migration mostly waits, which gives others time to begin beside it.
        if transaction.is_prepared or (transaction.is_migration and random.random() < 0.7):
            return None
        odds_of_ddl = 0.4 if transaction.is_migration else 0.03
        return self._act(Group.MIGRATE if random.random() < odds_of_ddl else Group.WRITE, session)

    def _migrate_in_autocommit(self) -> str | None:
        """Other DDL could block one of its statements, and the earlier ones could not be undone."""
        world, name = self._world, self._choose(Group.MIGRATE)
        if any(other.has_migrated for other in world.transactions_but(world.admin)):
            return None
        return self._try(name, world.admin) if name and STEPS[name].can_autocommit else None

    def _begin(self, session: Session) -> str | None:
        """BEGIN alone leaves no trace in the server, so the step is the first statement."""
        world, random = self._world, self._world.random
        others = world.transactions_but(session)
        migrations_end = [other.ends_at for other in others if other.is_migration]
        if others and not migrations_end and random.random() > self._eagerness:
            return None
        is_migration = random.random() < (0.1 if others else self._migrations)
        if is_migration:
            ends_at = world.step + random.randint(2, 6)
        elif migrations_end and random.random() < 0.9:
            ends_at = max(world.step, *migrations_end) + random.randint(5, 12)
        else:
            ends_at = world.step + random.randint(1, self._lifetime)

        session.transaction = Transaction(ends_at, is_migration)
        session.rows("BEGIN")
        name = self._act(Group.MIGRATE if is_migration else Group.WRITE, session)
        if not name:
            session.rows("ROLLBACK")
            session.transaction = None
        elif is_migration:
            self._disturb(["checkpoint"])
        return name

    def _end(self, session: Session, transaction: Transaction) -> str:
        world = self._world
        commits = world.random.random() < 0.9
        world.end(session, commits)
        if transaction.is_migration and world.transactions_but(session):
            self._disturb(["move-slot", "restart-worker"])
        return "commit" if commits else "rollback"

    def _act(self, group: Group, session: Session) -> str | None:
        """Many steps are not possible at any one time, so a session has several tries."""
        tries = (self._try(self._choose(group), session) for _ in range(10))
        return next(filter(None, tries), None)

    def _disturb(self, names: list[str]) -> None:
        """Makes these operations the next steps, though each may be left out."""
        random = self._world.random
        self._operations_due += [name for name in names if random.random() < 0.8]

    def _choose(self, group: Group) -> str | None:
        names = [n for n in self._weights if STEPS[n].group is group]
        weights = [self._weights[name] for name in names]
        return self._world.random.choices(names, weights)[0] if names else None

    def _try(self, name: str | None, session: Session) -> str | None:
        world, random = self._world, self._world.random
        if name is None or name not in self._weights:
            return None
        step = STEPS[name]
        table = self._last_migrated if random.random() < 0.7 else random.choice(self._tables)
        if table.kind not in step.tables:
            return None
        if step.lock and not world.can_lock(session, table, step.lock):
            return None
        try:
            if not step.action(Turn(world, session, table)):
                return None
        except BlockedError:
            world.note(session.name, "-- cancelled, because it waited for another session")
            if session.transaction:
                world.end(session, commits=False)
            return "blocked"
        if step.group is Group.MIGRATE:
            self._last_migrated = table
            if session.transaction:
                session.transaction.has_migrated = True
        return name
