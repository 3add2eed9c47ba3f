"""DDL on keys, replica identities and indexes."""

from interleaving import catalog
from interleaving.ledger import Unsettled
from interleaving.steps.step import Turn, ddl
from interleaving.tables import Kind


def set_identity(turn: Turn, relation: str) -> None:
    """Now and then that leaves it with none."""
    key = catalog.key_of(turn.session, relation)
    assert key
    choices = ["FULL", "FULL", "DEFAULT", "DEFAULT"]
    if not key.is_deferrable:
        choices += [f"USING INDEX {key.constraint}", "NOTHING"]
    turn.run(f"ALTER TABLE {relation} REPLICA IDENTITY {turn.random.choice(choices)}")


@ddl(5, [Kind.PLAIN, Kind.PARTITIONED])
def change_key(turn: Turn) -> bool:
    random, name = turn.random, turn.name
    old = catalog.key_of(turn.session, name)
    assert old
    other = next(column.name for column in turn.columns() if column.is_required)
    columns = random.choice(["id", "id", f"{other}, id", f"id, {other}"])
    key = f"PRIMARY KEY ({columns})"
    if turn.table.kind is Kind.PLAIN:
        key = random.choice([key, f"{key} DEFERRABLE", f"UNIQUE ({columns})"])
    turn.enter(Unsettled(turn.table.source))
    turn.alter(f"DROP CONSTRAINT {old.constraint}, ADD {key}")
    if turn.table.kind is Kind.PLAIN and random.random() < 0.8:
        set_identity(turn, name)
    return True


@ddl(2, [Kind.PLAIN, Kind.OWN_KEYS, Kind.INHERITED])
def replica_identity(turn: Turn) -> bool:
    relations = [turn.table.part(shelf) for shelf in turn.shelves()]
    if turn.table.kind is not Kind.OWN_KEYS:
        relations.append(turn.name)
    if relations:
        set_identity(turn, turn.random.choice(relations))
    return bool(relations)


def toggle_index(turn: Turn, suffix: str, create: str, columns: str) -> bool:
    """Its name comes before that of any key."""
    index = f"a_{turn.table.source}_{suffix}"
    if catalog.exists(turn.session, index):
        turn.run(f"DROP INDEX {index}")
    else:
        turn.run(f"{create} {index} ON {turn.name} ({columns})")
    return True


@ddl(1, drifts=False)
def create_index(turn: Turn) -> bool:
    return toggle_index(turn, "by_stamp", "CREATE INDEX", "stamp")


@ddl(2, [Kind.PLAIN], drifts=False)
def nullable_unique_index(turn: Turn) -> bool:
    """Half of the rows have a null in it, so it must never be the key."""
    return toggle_index(turn, "by_email", "CREATE UNIQUE INDEX", "email")
