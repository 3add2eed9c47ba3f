"""DDL on whole tables."""

from interleaving import catalog
from interleaving.ledger import Emptied, Identity, Joined
from interleaving.steps.step import NOT_OUTBOXES, Group, Turn, ddl, step
from interleaving.tables import KEYS, RENAMED, SHELVES, Kind, table_topic
from interleaving.world import Lock


@ddl(1)
def rename_table(turn: Turn) -> bool:
    source = turn.table.source
    return turn.alter(f"RENAME TO {source + RENAMED if turn.name == source else source}")


@ddl(2, [Kind.PLAIN])
def swap_table(turn: Turn) -> bool:
    """As an online migration does. The copy lacks some rows, and has other stamps."""
    name, source = turn.name, turn.table.source
    new, old = f"{source}_new", f"{source}_old"
    turn.run(f"DROP TABLE IF EXISTS {old}")
    turn.run(f"CREATE TABLE {new} (LIKE {name}, PRIMARY KEY (id))")
    turn.run(f"INSERT INTO {new} SELECT * FROM {name} WHERE id % 4 <> {turn.random.randrange(5)}")
    turn.run(f"UPDATE {new} SET stamp = {turn.world.new_stamp(KEYS)} + id")
    turn.enter(Joined(source, catalog.rows_of(turn.session, new)))
    turn.run(f"ALTER TABLE {name} RENAME TO {old}")
    turn.run(f"ALTER TABLE {new} RENAME TO {name}")
    if turn.random.random() < 0.5:
        turn.run(f"DROP TABLE {old}")
    return True


@ddl(1, NOT_OUTBOXES)
def recreate_table(turn: Turn) -> bool:
    name, table = turn.name, turn.table
    turn.run(f"DROP TABLE {name} CASCADE")
    turn.enter(Emptied(table.source))
    if table.has_parts:
        turn.run(f"DROP TABLE IF EXISTS {', '.join(map(table.part, SHELVES))}")
    for statement in table.create_sql(name):
        turn.run(statement)
    return True


@ddl(1.5, [Kind.PLAIN], drifts=False)
def rewrite(turn: Turn) -> bool:
    key = catalog.key_of(turn.session, turn.name)
    assert key
    turn.run(f"CLUSTER {turn.name} USING {key.constraint}")
    return True


@step(Group.MIGRATE, 1.5, Lock.EXCLUSIVE, NOT_OUTBOXES, drifts=True)
def truncate(turn: Turn) -> bool:
    table = turn.table
    identity = Identity(table.source, None, "t", turn.transaction_id())
    if identity in turn.transaction.written:
        return False
    turn.run(f"TRUNCATE {turn.name}")
    turn.enter(Emptied(table.source))
    # Elsewhere a repair takes its place.
    turn.record(
        identity, table_topic(turn.name), "t", None, None
    ).is_optional = not table.honours_truncate
    return True
