"""Steps that write rows and events, and that shape their transactions."""

import json

from interleaving import catalog
from interleaving.ledger import EMITTED, Identity, Row
from interleaving.steps.step import Group, Turn, step
from interleaving.steps.values import LARGE, insert_sql, new_values, some_text
from interleaving.tables import KEYS, Kind, event_topic, table_topic
from interleaving.world import Lock


class Writer:
    """Writes to a table, or to one part of it, and enters the events that must follow."""

    def __init__(self, turn: Turn, shelf: int | None) -> None:
        table, session, name = turn.table, turn.session, turn.name
        part = name if shelf is None else table.part(shelf)
        key = catalog.key_of(session, part)
        assert key
        self.key = key
        self._turn = turn
        self._topic = table_topic(name)
        self._columns = [column.name for column in catalog.columns_of(session, name)]
        self._fixed = {"shelf": str(shelf)} if table.kind is Kind.OWN_KEYS else {}
        # Through the root, a row can move to another partition.
        self._relation = part if table.repeats_ids else name
        self._target = f"ONLY {part}" if table.repeats_ids else name
        self._is_unlogged = table.has_parts and any(
            each.startswith(table.source) for each in catalog.unlogged_parts(session)
        )
        # Which deletes such a table's changes make is the pipeline's choice. The fold judges that.
        self._is_loose = key.is_deferrable or not key.is_logged or self._is_unlogged

    def rows(self) -> dict[int, Row]:
        found = self._turn.session.column(f"SELECT to_json(t) FROM {self._target} t ORDER BY id")
        return {row["id"]: row for row in map(self._parse, found)}

    def has_deleted(self, key: int) -> bool:
        """Two deletes of one id in one transaction could not be told apart."""
        return self._deletion(key) in self._turn.transaction.written

    def insert(self, key: int) -> None:
        values = {"id": str(key)} | self._fixed | new_values(self._turn, self._turn.columns())
        (row,) = self._write(insert_sql(self._relation, values))
        self._record_row("c", None, row)

    def update(self, old: Row, values: dict[str, str]) -> None:
        assignments = ", ".join(f"{column} = {value}" for column, value in values.items())
        (row,) = self._write(f"UPDATE {self._target} t SET {assignments} WHERE id = {old['id']}")
        self._record_update(old, row, set(values))

    def shift_ids(self) -> None:
        old, first = self.rows(), self._turn.world.new_stamp(KEYS)
        shift = f"UPDATE {self._target} t SET id = (id + 1) % {KEYS}, stamp = {first} + id"
        for row in self._write(shift):
            self._record_update(old[row["stamp"] - first], row, {"id", "stamp"})

    def delete(self, old: Row) -> None:
        self._turn.run(f"DELETE FROM {self._target} WHERE stamp = {old['stamp']}")
        self._record_delete(old)

    def _parse(self, text: str) -> Row:
        """A part may have its columns in another order than its table."""
        row = json.loads(text)
        return {column: row[column] for column in self._columns}

    def _write(self, statement: str) -> list[Row]:
        return [self._parse(row[0]) for row in self._turn.run(f"{statement} RETURNING to_json(t)")]

    def _deletion(self, key: int | None) -> Identity:
        return Identity(self._turn.table.source, key, "d", self._turn.transaction_id())

    def _record_update(self, old: Row, new: Row, assigned: set[str]) -> None:
        large = frozenset(c for c in new.keys() - assigned if len(str(new[c])) > LARGE)
        if any(old[column] != new[column] for column in self.key.columns):
            self._record_delete(old)
            self._record_row("c", None, new, large)
        else:
            self._record_row("u", old if self.key.has_full_identity else None, new, large)

    def _record_row(
        self, op: str, before: Row | None, after: Row, unchanged: frozenset[str] = frozenset()
    ) -> None:
        turn = self._turn
        identity = Identity(turn.table.source, after["id"], "w", after["stamp"])
        change = turn.record(identity, self._topic, None if self._is_loose else op, before, after)
        change.unchanged, change.is_optional = unchanged, self._is_unlogged
        turn.transaction.locked_ids.add((turn.table.source, after["id"]))

    def _record_delete(self, old: Row) -> None:
        turn = self._turn
        turn.transaction.locked_ids.add((turn.table.source, old["id"]))
        # A flattened delete is only a tombstone, which does not say whose it is.
        if self._is_loose or turn.table.is_flattened:
            turn.record(self._deletion(None), self._topic, None, None, None).is_optional = True
            return
        known = old if self.key.has_full_identity else self.key.columns
        before = {column: value if column in known else None for column, value in old.items()}
        turn.record(self._deletion(old["id"]), self._topic, "d", before, None)


def free_places(turn: Turn) -> list[tuple[int | None, int]]:
    """Each is a part, or None for the table itself, and an id that no other transaction holds."""
    table = turn.table
    others = turn.world.transactions_but(turn.session)
    held = {key for other in others for source, key in other.locked_ids if source == table.source}
    places: list[tuple[int | None, int]] = []
    if table.kind in (Kind.PLAIN, Kind.INHERITED):
        places += [(None, key) for key in range(KEYS)]
    places += [(shelf, key) for shelf in turn.shelves() for key in table.ids_of(shelf)]
    # Few ids, so that parts often have the same ones.
    limit = KEYS // 3 if table.repeats_ids else KEYS
    return [(shelf, key) for shelf, key in places if key not in held and key < limit]


def change_row(turn: Turn) -> bool:
    """Inserts it, or if it is there, updates it, deletes it or gives it another id."""
    random = turn.random
    if not (places := free_places(turn)):
        return False
    shelf, key = random.choice(places)
    writer = Writer(turn, shelf)
    rows = writer.rows()
    if not (old := rows.get(key)):
        writer.insert(key)
        return True

    columns = [column for column in turn.columns() if random.random() < 0.4]
    if writer.has_deleted(key):
        writer.update(old, new_values(turn, [c for c in columns if not c.is_required]))
        return True
    near = [other for where, other in places if where == shelf or not turn.table.repeats_ids]
    vacant = [other for other in near if other not in rows]
    if random.random() < 0.65:
        writer.update(old, new_values(turn, columns))
    elif vacant and random.random() < 0.4:
        writer.update(old, new_values(turn, columns) | {"id": str(random.choice(vacant))})
    else:
        writer.delete(old)
    return True


def record_event(turn: Turn, source: str, key: int, payload: Row) -> None:
    turn.record(
        Identity(source, key, "e", payload["stamp"]), event_topic(source), "e", None, payload
    )


@step(Group.WRITE, 30, Lock.WRITE)
def write(turn: Turn) -> bool:
    if not turn.table.is_outbox:
        return change_row(turn)
    key, values = turn.random.randrange(4), new_values(turn, turn.columns())
    payload = {"stamp": int(values["stamp"]), "text": some_text(turn.random)}
    event = {"aggregateid": f"'{key}'", "payload": f"'{json.dumps(payload)}'"}
    turn.run(insert_sql(turn.name, values | event))
    record_event(turn, turn.table.source, key, payload)
    return True


@step(Group.WRITE, 2, Lock.WRITE)
def write_many(turn: Turn) -> bool:
    """More than the worker replays by itself."""
    return all(write(turn) for _ in range(turn.random.randint(17, 30)))


@step(Group.WRITE, 10, Lock.EXCLUSIVE, [Kind.PLAIN])
def collide_keys(turn: Turn) -> bool:
    """Under a deferrable key, a row takes the key of another that has yet to give it up."""
    writer = Writer(turn, None)
    if not writer.key.is_deferrable or not (rows := list(writer.rows().values())):
        return False
    if turn.random.random() < 0.6:
        writer.shift_ids()
        return True
    old = turn.random.choice(rows)
    turn.run("SET CONSTRAINTS ALL DEFERRED")
    writer.insert(old["id"])
    writer.delete(old)
    turn.run("SET CONSTRAINTS ALL IMMEDIATE")
    return True


@step(Group.WRITE, 4)
def emit(turn: Turn) -> bool:
    # It is refused until the pipeline has a slot again.
    if turn.world.ledger.has_gap:
        return False
    key = turn.random.randrange(4)
    # In the order in which jsonb keeps them.
    payload = {"text": some_text(turn.random), "stamp": turn.world.new_stamp()}
    turn.run_for_all(f"SELECT cdc_emit('{EMITTED}', '{key}', 'Made', '{json.dumps(payload)}')")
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
    turn.run_for_all("SAVEPOINT s")
    turn.transaction.savepoints.append(len(turn.transaction.effects))
    return True


@step(Group.WRITE, 6)
def end_savepoint(turn: Turn) -> bool:
    if not turn.transaction.savepoints:
        return False
    effects_before = turn.transaction.savepoints.pop()
    if turn.random.random() < 0.6:
        turn.run_for_all("ROLLBACK TO s")
        del turn.transaction.effects[effects_before:]
    turn.run_for_all("RELEASE s")
    return True


@step(Group.WRITE, 0.5)
def prepare(turn: Turn) -> bool:
    """The session then does nothing until the transaction's end, which may follow a restart."""
    if turn.transaction.changes_pipeline or not turn.transaction.effects:
        return False
    turn.run_for_all(f"PREPARE TRANSACTION '{turn.session.name}'")
    turn.transaction.is_prepared = True
    return True
