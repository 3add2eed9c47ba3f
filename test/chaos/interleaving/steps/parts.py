"""DDL on the parts of a table, which are its partitions or the children that inherit from it."""

from interleaving import catalog
from interleaving.ledger import Expired, Joined, Unsettled
from interleaving.steps.step import Turn, ddl
from interleaving.steps.values import insert_sql, new_values
from interleaving.tables import SHELVES, Kind

WITH_PARTS = [Kind.PARTITIONED, Kind.OWN_KEYS, Kind.INHERITED]


def some_shelf(turn: Turn, is_attached: bool) -> int | None:
    attached = turn.shelves()
    shelves = [shelf for shelf in SHELVES if (shelf in attached) == is_attached]
    return turn.random.choice(shelves) if shelves else None


def expire(turn: Turn, drops: bool) -> bool:
    if (shelf := some_shelf(turn, is_attached=True)) is None:
        return False
    table, part = turn.table, turn.table.part(shelf)
    rows = catalog.rows_of(turn.session, part)
    if drops:
        turn.run(f"DROP TABLE {part}")
    elif table.kind is Kind.INHERITED:
        turn.run(f"ALTER TABLE {part} NO INHERIT {turn.name}")
    else:
        can_be_concurrent = not turn.session.transaction and not table.has_default_partition
        how = " CONCURRENTLY" if can_be_concurrent else ""
        turn.run(f"ALTER TABLE {turn.name} DETACH PARTITION {part}{how}")
    if table.keeps_expired:
        turn.enter(Expired(table.source, table.ids_of(shelf), rows))
    return True


@ddl(6, WITH_PARTS)
def detach_part(turn: Turn) -> bool:
    return expire(turn, drops=False)


@ddl(5, WITH_PARTS)
def drop_part(turn: Turn) -> bool:
    return expire(turn, drops=True)


@ddl(4, WITH_PARTS)
def create_part(turn: Turn) -> bool:
    if (shelf := some_shelf(turn, is_attached=False)) is None:
        return False
    turn.run(f"DROP TABLE IF EXISTS {turn.table.part(shelf)}")
    turn.run(turn.table.create_part_sql(turn.name, shelf))
    return True


def still_fits(turn: Turn, part: str) -> bool:
    """Whether it was detached, and the table's columns and key have not changed since."""
    session = turn.session
    if sorted(catalog.columns_of(session, part)) != sorted(catalog.columns_of(session, turn.name)):
        return False
    own, wanted = catalog.key_of(session, part), catalog.key_of(session, turn.name)
    return own is not None and (not wanted or own.columns == wanted.columns)


def build_part(turn: Turn, shelf: int) -> None:
    """A table with a few rows, and with its columns in an order of its own."""
    table, part = turn.table, turn.table.part(shelf)
    columns = catalog.columns_of(turn.session, turn.name)
    turn.random.shuffle(columns)
    elements = [f"{c.name} {c.type}{' NOT NULL' * c.is_required}" for c in columns]
    if table.repeats_ids:
        elements.append("PRIMARY KEY (id)")
    turn.run(f"DROP TABLE IF EXISTS {part}")
    turn.run(f"CREATE TABLE {part} ({', '.join(elements)})")
    fixed = {"shelf": str(shelf)} if table.kind is Kind.OWN_KEYS else {}
    for key in turn.random.sample(table.ids_of(shelf)[:8], 3):
        turn.run(insert_sql(part, {"id": str(key)} | fixed | new_values(turn, turn.columns())))


@ddl(8, WITH_PARTS)
def attach_part(turn: Turn) -> bool:
    if (shelf := some_shelf(turn, is_attached=False)) is None:
        return False
    table, name, part = turn.table, turn.name, turn.table.part(shelf)
    if not still_fits(turn, part):
        build_part(turn, shelf)
    elif turn.random.random() < 0.5:
        turn.run(f"DELETE FROM {part} WHERE id % 3 = 0")
    stamps = {row["stamp"] for row in catalog.rows_of(turn.session, part)}
    if table.kind is Kind.INHERITED:
        turn.run(f"ALTER TABLE {part} INHERIT {name}")
    else:
        turn.run(f"ALTER TABLE {name} ATTACH PARTITION {part} {table.bound_sql(shelf)}")
    rows = catalog.rows_of(turn.session, name)
    turn.enter(Joined(table.source, [row for row in rows if row["stamp"] in stamps]))
    return True


@ddl(3, WITH_PARTS)
def truncate_part(turn: Turn) -> bool:
    if (shelf := some_shelf(turn, is_attached=True)) is None:
        return False
    turn.run(f"TRUNCATE {turn.table.part(shelf)}")
    return True


@ddl(2, WITH_PARTS)
def toggle_logged(turn: Turn) -> bool:
    """PostgreSQL does not let a table that is itself in a publication become unlogged."""
    if (shelf := some_shelf(turn, is_attached=True)) is None:
        return False
    part = turn.table.part(shelf)
    # An unlogged child's rows are not its parent's topic's.
    if turn.table.kind is Kind.INHERITED:
        turn.enter(Unsettled(turn.table.source))
    is_unlogged = part in catalog.unlogged_parts(turn.session)
    turn.run(f"ALTER TABLE {part} SET {'LOGGED' if is_unlogged else 'UNLOGGED'}")
    return True
