"""DDL on columns and on their types."""

from interleaving import catalog
from interleaving.catalog import Column
from interleaving.ledger import Unsettled
from interleaving.steps.step import Group, Turn, ddl, step
from interleaving.steps.values import ATTRIBUTES, TYPES
from interleaving.tables import Kind

# There are few, so that a column often takes the name of one that is gone.
NAMES = [f"c_{number}" for number in range(8)]
MOST_COLUMNS = 6


def unused_name(turn: Turn) -> str:
    used = [column.name for column in turn.columns()]
    return turn.random.choice([name for name in NAMES if name not in used])


def column_to_alter(turn: Turn) -> Column:
    column = turn.random.choice(turn.columns())
    if any(column.name in key.columns for key in catalog.keys_of(turn.session, turn.table)):
        turn.enter(Unsettled(turn.table.source))
    return column


@ddl(4)
def add_column(turn: Turn) -> bool:
    if len(turn.columns()) >= MOST_COLUMNS:
        return False
    kind = turn.random.choice(["text", *TYPES])
    defaults = ["", f" DEFAULT {TYPES[kind](turn)}"]
    # A volatile default rewrites the table.
    if kind in ("text", "integer", "bigint"):
        defaults.append(" DEFAULT 7 + (random() * 0)::int")
    return turn.alter(f"ADD {unused_name(turn)} {kind}{turn.random.choice(defaults)}")


@ddl(3)
def drop_column(turn: Turn) -> bool:
    names = [column.name for column in turn.columns() if not column.is_required]
    if len(names) < 2:
        return False
    name = turn.random.choice(names)
    turn.alter(f"DROP {name}")
    # A child that once stood alone keeps its columns.
    for shelf in turn.shelves() if turn.table.kind is Kind.INHERITED else []:
        if name in [c.name for c in catalog.columns_of(turn.session, turn.table.part(shelf))]:
            turn.run(f"ALTER TABLE {turn.table.part(shelf)} DROP {name}")
    return True


@ddl(2)
def rename_column(turn: Turn) -> bool:
    return turn.alter(f"RENAME {column_to_alter(turn).name} TO {unused_name(turn)}")


@ddl(5)
def alter_type(turn: Turn) -> bool:
    """With USING, and at times to the type that it has."""
    name, kind = column_to_alter(turn).name, turn.random.choice(["text", *TYPES])
    length = f"length({name}::text)"
    if kind.startswith(("ripeness", "crate")):
        using = f"CASE WHEN {length} >= 0 THEN {TYPES[kind](turn)}::{kind} END"
    else:
        using = f"ARRAY[{length}]" if kind.endswith("[]") else f"{length}::{kind}"
    return turn.alter(f"ALTER {name} DROP DEFAULT, ALTER {name} TYPE {kind} USING {using}")


@ddl(2)
def widen_type(turn: Turn) -> bool:
    """Without USING."""
    name, old, _ = column_to_alter(turn)
    kind = turn.random.choice(["bigint", "text"]) if old == "integer" else "text"
    return turn.alter(f"ALTER {name} DROP DEFAULT, ALTER {name} TYPE {kind}")


def alter_shared_type(turn: Turn, statement: str) -> bool:
    """It takes no lock on the tables, so their writers go on meanwhile."""
    turn.run_for_all(statement)
    for table in turn.world.tables:
        if any(key.columns != ["id"] for key in catalog.keys_of(turn.session, table)):
            turn.enter(Unsettled(table.source))
    return True


@step(Group.MIGRATE, 0.7, drifts=True, can_autocommit=True)
def alter_enum(turn: Turn) -> bool:
    if turn.random.random() < 0.2:
        return alter_shared_type(turn, f"ALTER TYPE ripeness ADD VALUE 'label9_{turn.world.step}'")
    old = turn.random.choice(catalog.labels(turn.session))
    new = f"{old.partition('_')[0]}_{turn.world.step}"
    return alter_shared_type(turn, f"ALTER TYPE ripeness RENAME VALUE '{old}' TO '{new}'")


@step(Group.MIGRATE, 0.7, drifts=True, can_autocommit=True)
def alter_composite(turn: Turn) -> bool:
    used = [column.name for column in catalog.columns_of(turn.session, "crate")]
    name, other = turn.random.sample(ATTRIBUTES, 2)
    if name not in used:
        clause = f"ADD ATTRIBUTE {name} int"
    elif other not in used and turn.random.random() < 0.6:
        clause = f"RENAME ATTRIBUTE {name} TO {other}"
    else:
        clause = f"DROP ATTRIBUTE {name}"
    return alter_shared_type(turn, f"ALTER TYPE crate {clause}")
