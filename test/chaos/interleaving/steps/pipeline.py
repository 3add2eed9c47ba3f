"""Changes to the pipeline, which are part of a transaction like any other statement."""

import json

from interleaving import catalog
from interleaving.ledger import Capture
from interleaving.steps.step import NOT_OUTBOXES, Group, Turn, step
from interleaving.tables import PIPELINE
from interleaving.world import Lock


def change_pipeline(turn: Turn, statement: str) -> bool:
    if not turn.world.can_change_pipeline(turn.session):
        return False
    turn.transaction.changes_pipeline = True
    turn.run(statement)
    return True


def has_identity(turn: Turn) -> bool:
    return all(key.is_logged for key in catalog.keys_of(turn.session, turn.table))


@step(Group.MIGRATE, 40, Lock.MAINTAIN, drifts=True)
def add_table(turn: Turn) -> bool:
    is_refused = not has_identity(turn) or any(
        part.startswith(turn.table.source) for part in catalog.unlogged_parts(turn.session)
    )
    if turn.is_captured or is_refused or not change_pipeline(turn, turn.table.add_sql(turn.name)):
        return False
    turn.enter(Capture(turn.table.source, True))
    return True


@step(Group.MIGRATE, 5, Lock.MAINTAIN, drifts=True)
def remove_table(turn: Turn) -> bool:
    remove = f"SELECT cdc_remove_table('{PIPELINE}', '{turn.name}')"
    if not turn.is_captured or not has_identity(turn) or not change_pipeline(turn, remove):
        return False
    turn.enter(Capture(turn.table.source, False))
    return True


@step(Group.MIGRATE, 1)
def alter_pipeline(turn: Turn) -> bool:
    options = json.dumps({"incremental.snapshot.chunk.size": turn.random.choice([2, 5, 1000])})
    return change_pipeline(turn, f"SELECT cdc_alter('{PIPELINE}', '{options}')")


@step(Group.MIGRATE, 1, Lock.WRITE, NOT_OUTBOXES)
def snapshot(turn: Turn) -> bool:
    statement = f"SELECT cdc_snapshot('{PIPELINE}', '{turn.name}')"
    return turn.is_captured and change_pipeline(turn, statement)


@step(Group.OPERATE, 6, Lock.WRITE, NOT_OUTBOXES)
def verify(turn: Turn) -> bool:
    world = turn.world
    if not turn.is_captured or not world.can_change_pipeline(turn.session):
        return False
    asked_at = turn.session.value("SELECT clock_timestamp()")
    repairs = turn.random.random() < 0.3
    turn.run(f"SELECT cdc_verify('{PIPELINE}', '{turn.name}', {repairs})")
    # Without an identity, a plain delete is drift.
    if world.is_calm and has_identity(turn):
        world.verified[turn.table] = asked_at
    return True
