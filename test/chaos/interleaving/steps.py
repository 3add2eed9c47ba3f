"""The kinds of step. To add one, write a function and decorate it with @step.

A step returns False, before it has done anything, if it is not possible just now.
"""

import json
import signal
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from random import Random

from interleaving.ledger import EMITTED, Capture, Identity, Reshaped, Row
from interleaving.session import Session, Transaction
from interleaving.world import (
    KEYS,
    PIPELINE,
    RENAMED,
    Lock,
    Table,
    World,
    event_topic,
    table_topic,
)
from support.processes import Process
from support.waiting import wait_until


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
        return self.world.name_of(self.session, self.table)

    def run(self, statement: str) -> list[list[str]]:
        return self.world.run(self.session, statement)

    def columns(self) -> dict[str, str]:
        """The types of those that steps may alter, by name."""
        rows = self.session.rows(
            "SELECT attname, format_type(atttypid, NULL) FROM pg_attribute"
            f" WHERE attrelid = '{self.name}'::regclass AND attname ~ '^c_' ORDER BY attnum"
        )
        return {row[0]: row[1] for row in rows}


@dataclass(frozen=True)
class Step:
    action: Callable[[Turn], bool]
    group: Group
    weight: float  # within its group
    lock: Lock | None  # on the turn's table


STEPS: dict[str, Step] = {}


def step(
    group: Group, weight: float, lock: Lock | None = None
) -> Callable[[Callable[[Turn], bool]], Callable[[Turn], bool]]:
    def register(action: Callable[[Turn], bool]) -> Callable[[Turn], bool]:
        STEPS[action.__name__.replace("_", "-")] = Step(action, group, weight, lock)
        return action

    return register


# Writes


def some_text(random: Random) -> str:
    """Now and then it is long enough for TOAST, and a few of those make a transaction spill."""
    return random.randbytes(12_000 if random.random() < 0.05 else random.randrange(6)).hex()


# Types whose values to_json() and the pipeline write alike, with a literal of each.
TYPES: dict[str, Callable[[Random], str]] = {
    "text": lambda random: f"'{some_text(random)}'",
    "integer": lambda random: str(random.randrange(10 ** random.randint(1, 9))),
    "bigint": lambda random: str(random.randrange(-(2**62), 2**62)),
    "boolean": lambda random: random.choice(["true", "false"]),
    "integer[]": lambda random: f"'{{{random.randrange(100)},{random.randrange(100)}}}'",
}


def new_values(turn: Turn) -> dict[str, str]:
    """For every column, so that no event has a placeholder for an unchanged value."""
    values = {"stamp": str(turn.world.new_stamp())}
    for column, kind in turn.columns().items():
        values[column] = "NULL" if turn.random.random() < 0.1 else TYPES[kind](turn.random)
    return values


def insert_sql(turn: Turn, values: dict[str, str]) -> str:
    return (
        f"INSERT INTO {turn.name} AS t ({', '.join(values)}) VALUES ({', '.join(values.values())})"
    )


def write_row(turn: Turn, statement: str) -> Row:
    row: Row = json.loads(turn.run(f"{statement} RETURNING to_json(t)")[0][0])
    return row


def transaction_id(turn: Turn) -> int:
    return int(turn.session.value("SELECT pg_current_xact_id()"))


def free_keys(turn: Turn) -> list[int]:
    """Those that no other transaction has locked."""
    others = turn.world.transactions_but(turn.session)
    held = {i.key for other in others for i in other.written if i.source == turn.table.source}
    return [key for key in range(KEYS) if key not in held]


def change_row(turn: Turn, key: int) -> None:
    """Inserts it, or if it is there, updates it, deletes it or gives it another key."""
    source, name = turn.table.source, turn.name
    found = turn.session.column(f"SELECT to_json(t) FROM {name} t WHERE id = {key}")
    values = new_values(turn)

    def record(op: str, before: Row | None, after: Row | None) -> None:
        identity = Identity(source, after["id"], op, after["stamp"]) if after else deletion
        turn.world.record(turn.session, identity, table_topic(name), before, after)

    if not found:
        record("c", None, write_row(turn, insert_sql(turn, {"id": str(key)} | values)))
        return

    old: Row = json.loads(found[0])
    is_full = turn.session.is_true(f"relreplident = 'f' FROM pg_class WHERE relname = '{name}'")
    old_key = old if is_full else dict.fromkeys(old) | {"id": key}
    assignments = ", ".join(f"{column} = {value}" for column, value in values.items())
    update = f"UPDATE {name} t SET {assignments}"
    deletion = Identity(source, key, "d", transaction_id(turn))
    # Two deletes of one key in one transaction could not be told apart.
    if deletion in turn.transaction.written or turn.random.random() < 0.6:
        record("u", old if is_full else None, write_row(turn, f"{update} WHERE id = {key}"))
        return

    taken = turn.session.column(f"SELECT id FROM {name}")
    vacant = [other for other in free_keys(turn) if str(other) not in taken]
    if vacant and turn.random.random() < 0.3:
        moved = write_row(turn, f"{update}, id = {turn.random.choice(vacant)} WHERE id = {key}")
        record("d", old_key, None)
        record("c", None, moved)
    else:
        turn.run(f"DELETE FROM {name} WHERE id = {key}")
        record("d", old_key, None)


def record_event(turn: Turn, source: str, key: int, payload: Row) -> None:
    identity = Identity(source, key, "e", payload["stamp"])
    turn.world.record(turn.session, identity, event_topic(source), None, payload)


@step(Group.WRITE, 30, Lock.WRITE)
def write(turn: Turn) -> bool:
    if turn.table.is_outbox:
        key, values = turn.random.randrange(4), new_values(turn)
        payload = {"stamp": int(values["stamp"]), "text": some_text(turn.random)}
        event = {"aggregateid": f"'{key}'", "payload": f"'{json.dumps(payload)}'"}
        turn.run(insert_sql(turn, values | event))
        record_event(turn, turn.table.source, key, payload)
        return True
    if keys := free_keys(turn):
        change_row(turn, turn.random.choice(keys))
    return bool(keys)


@step(Group.WRITE, 1, Lock.WRITE)
def write_many(turn: Turn) -> bool:
    """More than the worker replays by itself."""
    return all(write(turn) for _ in range(turn.random.randint(17, 30)))


@step(Group.WRITE, 4)
def emit(turn: Turn) -> bool:
    key = turn.random.randrange(4)
    # In the order in which jsonb keeps them.
    payload = {"text": some_text(turn.random), "stamp": turn.world.new_stamp()}
    turn.run(f"SELECT cdc_emit('{EMITTED}', '{key}', 'Made', '{json.dumps(payload)}')")
    record_event(turn, EMITTED, key, payload)
    return True


@step(Group.WRITE, 3, Lock.MAINTAIN)
def analyze(turn: Turn) -> bool:
    """It gives a transaction invalidations of its own, without keeping writers out."""
    turn.run(f"ANALYZE {turn.name}")
    return True


@step(Group.WRITE, 8, Lock.MAINTAIN)
def write_and_analyze(turn: Turn) -> bool:
    """As a job that loads data does."""
    return write(turn) and analyze(turn)


@step(Group.WRITE, 2)
def savepoint(turn: Turn) -> bool:
    turn.run("SAVEPOINT s")
    turn.transaction.savepoints.append(len(turn.transaction.effects))
    return True


@step(Group.WRITE, 6)
def end_savepoint(turn: Turn) -> bool:
    if not turn.transaction.savepoints:
        return False
    effects_before = turn.transaction.savepoints.pop()
    if turn.random.random() < 0.6:
        turn.run("ROLLBACK TO s")
        del turn.transaction.effects[effects_before:]
    turn.run("RELEASE s")
    return True


@step(Group.WRITE, 0.5)
def prepare(turn: Turn) -> bool:
    """The session then does nothing until the transaction's end, which may follow a restart."""
    if turn.transaction.changes_pipeline or not turn.transaction.effects:
        return False
    turn.run(f"PREPARE TRANSACTION '{turn.session.name}'")
    turn.transaction.is_prepared = True
    return True


# DDL


def alter(turn: Turn, clause: str) -> bool:
    """For DDL that may change rows, under a lock that keeps every writer out."""
    turn.run(f"ALTER TABLE {turn.name} {clause}")
    if not turn.table.is_outbox:
        rows = turn.world.rows_of(turn.session, turn.table)
        turn.transaction.effects.append(Reshaped(turn.table.source, rows))
    return True


@step(Group.MIGRATE, 4, Lock.EXCLUSIVE)
def add_column(turn: Turn) -> bool:
    if len(turn.columns()) >= 5:
        return False
    kind = turn.random.choice(list(TYPES))
    default = TYPES[kind](turn.random)
    clause = f" DEFAULT {default}" if len(default) < 100 and turn.random.random() < 0.5 else ""
    return alter(turn, f"ADD c_{turn.world.step} {kind}{clause}")


@step(Group.MIGRATE, 3, Lock.EXCLUSIVE)
def drop_column(turn: Turn) -> bool:
    columns = list(turn.columns())
    return len(columns) > 1 and alter(turn, f"DROP {turn.random.choice(columns)}")


@step(Group.MIGRATE, 2, Lock.EXCLUSIVE)
def rename_column(turn: Turn) -> bool:
    return alter(turn, f"RENAME {turn.random.choice(list(turn.columns()))} TO c_{turn.world.step}")


@step(Group.MIGRATE, 6, Lock.EXCLUSIVE)
def alter_type(turn: Turn) -> bool:
    column, old = turn.random.choice(list(turn.columns().items()))
    kind = turn.random.choice([kind for kind in TYPES if kind != old])
    length = f"length({column}::text)"
    using = f"ARRAY[{length}]" if kind.endswith("[]") else f"{length}::{kind}"
    return alter(turn, f"ALTER {column} DROP DEFAULT, ALTER {column} TYPE {kind} USING {using}")


@step(Group.MIGRATE, 1, Lock.EXCLUSIVE)
def rename_table(turn: Turn) -> bool:
    source = turn.table.source
    return alter(turn, f"RENAME TO {source + RENAMED if turn.name == source else source}")


@step(Group.MIGRATE, 1, Lock.EXCLUSIVE)
def replica_identity(turn: Turn) -> bool:
    identity = turn.random.choice(["FULL", "DEFAULT"])
    return not turn.table.is_partitioned and alter(turn, f"REPLICA IDENTITY {identity}")


@step(Group.MIGRATE, 1, Lock.EXCLUSIVE)
def rewrite(turn: Turn) -> bool:
    if turn.table.is_outbox or turn.table.is_partitioned:
        return False
    turn.run(f"CLUSTER {turn.name} USING {turn.table.source}_pkey")
    return True


@step(Group.MIGRATE, 1, Lock.EXCLUSIVE)
def create_index(turn: Turn) -> bool:
    index = f"{turn.table.source}_by_stamp"
    exists = turn.session.is_true(f"to_regclass('{index}') IS NOT NULL")
    turn.run(f"DROP INDEX {index}" if exists else f"CREATE INDEX {index} ON {turn.name} (stamp)")
    return True


@step(Group.MIGRATE, 1, Lock.EXCLUSIVE)
def truncate(turn: Turn) -> bool:
    if turn.table.is_outbox:
        return False
    identity = Identity(turn.table.source, None, "t", transaction_id(turn))
    if identity in turn.transaction.written:
        return False
    turn.run(f"TRUNCATE {turn.name}")
    turn.world.record(turn.session, identity, table_topic(turn.name), None, None)
    return True


# Changes to the pipeline, which are part of a transaction too


def change_pipeline(turn: Turn, statement: str) -> bool:
    if not turn.world.can_change_pipeline(turn.session):
        return False
    turn.transaction.changes_pipeline = True
    turn.run(statement)
    return True


def is_captured(turn: Turn) -> bool:
    """As the turn's own transaction sees it."""
    captured = turn.table.source in turn.world.ledger.captured
    for effect in turn.transaction.effects:
        if isinstance(effect, Capture) and effect.source == turn.table.source:
            captured = effect.is_captured
    return captured


@step(Group.MIGRATE, 40, Lock.MAINTAIN)
def add_table(turn: Turn) -> bool:
    if is_captured(turn) or not change_pipeline(turn, turn.table.add_sql(turn.name)):
        return False
    turn.transaction.effects.append(Capture(turn.table.source, True))
    return True


@step(Group.MIGRATE, 8, Lock.MAINTAIN)
def remove_table(turn: Turn) -> bool:
    remove = f"SELECT cdc_remove_table('{PIPELINE}', '{turn.name}')"
    if not is_captured(turn) or not change_pipeline(turn, remove):
        return False
    turn.transaction.effects.append(Capture(turn.table.source, False))
    return True


@step(Group.MIGRATE, 1)
def alter_pipeline(turn: Turn) -> bool:
    options = json.dumps({"incremental.snapshot.chunk.size": turn.random.choice([2, 5, 1000])})
    return change_pipeline(turn, f"SELECT cdc_alter('{PIPELINE}', '{options}')")


@step(Group.MIGRATE, 1, Lock.WRITE)
def snapshot(turn: Turn) -> bool:
    if turn.table.is_outbox or not is_captured(turn):
        return False
    return change_pipeline(turn, f"SELECT cdc_snapshot('{PIPELINE}', '{turn.name}')")


# The slot, the processes and the server


@step(Group.OPERATE, 10)
def checkpoint(turn: Turn) -> bool:
    """It logs the running transactions, and restart_lsn can only come to rest at such a record."""
    turn.run("CHECKPOINT")
    return True


@step(Group.OPERATE, 10)
def move_slot(turn: Turn) -> bool:
    """Takes restart_lsn as far as open transactions let it."""
    if turn.world.is_paused:
        return False
    # A slot holds one candidate for restart_lsn at a time, and that may be an old one.
    for _ in range(2):
        turn.session.rows("CHECKPOINT")
        turn.world.catch_up()
    slot = turn.session.rows("SELECT restart_lsn, confirmed_flush_lsn FROM pg_replication_slots")
    turn.world.note("slot", "moves to restart_lsn {}, confirmed {}".format(*slot[0]))
    return True


@step(Group.OPERATE, 10)
def restart_worker(turn: Turn) -> bool:
    if not turn.world.can_change_pipeline(turn.session):
        return False
    if not turn.world.is_paused:
        turn.world.set_paused(True)
    turn.world.set_paused(False)
    return True


@step(Group.OPERATE, 2)
def pause(turn: Turn) -> bool:
    """Until the next restart-worker, so that a backlog builds up."""
    if turn.world.is_paused or not turn.world.can_change_pipeline(turn.session):
        return False
    turn.world.set_paused(True)
    return True


@step(Group.OPERATE, 5)
def end_process(turn: Turn) -> bool:
    role = turn.random.choice(["worker", "manager", "reader", "publisher"])
    number = signal.SIGKILL if role == "publisher" else signal.SIGTERM
    turn.world.note("kill", f"{number.name} to the {role}, if there is one")
    if process := turn.world.server.find(role):
        turn.world.server.send(process, number)
    return True


@step(Group.OPERATE, 3)
def vacuum_catalogs(turn: Turn) -> bool:
    """Removes whatever the slot's catalog_xmin no longer protects."""
    turn.run("VACUUM (TRUNCATE false) pg_class, pg_attribute, pg_index, pg_publication_rel")
    return True


@step(Group.OPERATE, 2)
def restart_server(turn: Turn) -> bool:
    server = turn.world.server
    mode, number = turn.random.choice([("fast", signal.SIGINT), ("immediate", signal.SIGQUIT)])
    turn.world.note("server", f"restarts after a shutdown in {mode} mode")
    family = server.family()
    server.send(family[0], number)
    server.start_after(family)
    turn.world.reconnect()
    return True


@step(Group.OPERATE, 2)
def crash_server(turn: Turn) -> bool:
    server = turn.world.server
    turn.world.note("server", "restarts after SIGKILL to a backend")
    children = server.family()[1:]
    server.send(next(child for child in children if child.pid == turn.session.pid), signal.SIGKILL)
    wait_until("the server's processes to end", lambda: all(map(Process.has_ended, children)))
    turn.world.reconnect()
    return True
