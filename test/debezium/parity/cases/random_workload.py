"""A case made from a seed: random options, tables, values and changes."""

from dataclasses import dataclass, field
from random import Random

from parity.case import PHASE_SEPARATOR, Case
from parity.cases.column_types import ALL_TYPES, DEFINITIONS, ColumnType, literal
from parity.cases.modes import MODES
from parity.cases.random_values import text
from parity.cases.type_tables import array_literal, create

TRANSACTIONS = 40
# Often long enough to be TOASTed.
LONG_TEXT = ColumnType("text", ("short",), text(4000))
FLAGS = (
    "key.schemas.enable",
    "value.schemas.enable",
    "tombstones.on.delete",
    "provide.transaction.metadata",
    "extended.headers.enabled",
    "include.unknown.datatypes",
    "replace.null.with.default",
)
CHOICES = {
    **MODES,
    **dict.fromkeys(FLAGS, ("true", "false")),
    "decimal.format": ("base64", "numeric"),
    "skipped.operations": ("none", "t"),
    "schema.name.adjustment.mode": ("none", "avro", "avro_unicode"),
}


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    is_array: bool = False
    is_required: bool = False
    default: str | None = None

    @property
    def definition(self) -> str:
        default = f" DEFAULT {self.default}" if self.default else ""
        return (
            f"{self.name} {self.type.sql}{'[]' * self.is_array}"
            f"{' NOT NULL' * self.is_required}{default}"
        )

    def draw(self, random: Random) -> str:
        if self.default and random.random() < 0.15:
            return "DEFAULT"
        if not self.is_required and random.random() < 0.15:
            return "NULL"
        if not self.is_array:
            return literal(self.type.draw(random))
        items: list[str | None] = [self.type.draw(random) for _ in range(random.randint(0, 4))]
        if self.type.has_null_items and random.random() < 0.3:
            items.insert(random.randint(0, len(items)), None)
        return array_literal(items)


@dataclass
class Table:
    name: str
    columns: list[Column]
    # Without any, the table has no primary key.
    key: list[str]
    is_identity_full: bool
    ids: list[int] = field(default_factory=list)

    @property
    def definition(self) -> str:
        parts = ["id int NOT NULL", *(column.definition for column in self.columns)]
        if self.key:
            parts.append(f"PRIMARY KEY ({', '.join(self.key)})")
        identity = "FULL" if self.is_identity_full else "DEFAULT"
        return create(self.name, parts) + f"\nALTER TABLE {self.name} REPLICA IDENTITY {identity};"


class Workload:
    def __init__(self, random: Random, options: dict[str, str]) -> None:
        self._random = random
        self._options = options
        self._last_id = 0
        self._tables = [self._table(f"t{number}") for number in range(random.randint(2, 4))]

    def script(self) -> str:
        setup = [DEFINITIONS, *(table.definition for table in self._tables)]
        setup += [self._insert(table) for table in self._tables for _ in range(3)]
        stream = [self._transaction() for _ in range(TRANSACTIONS)]
        return "\n".join(setup) + PHASE_SEPARATOR + "\n".join(stream) + "\n"

    def _table(self, name: str) -> Table:
        random = self._random
        has_key = random.random() < 0.85
        is_full = not has_key or random.random() < 0.4
        key_types = [
            each
            for each in ALL_TYPES
            if each.is_key and not each.loses_date_in_header(self._options)
        ]
        keys = [
            Column(f"key_{number}", random.choice(key_types), is_required=True)
            for number in range(random.randint(0, 2) * has_key)
        ]
        columns = keys + [self._column(number, is_full) for number in range(random.randint(1, 10))]
        random.shuffle(columns)
        key = ["id", *(column.name for column in keys)] * has_key
        random.shuffle(key)
        return Table(name, columns, key, is_full)

    def _column(self, number: int, is_identity_full: bool) -> Column:
        random = self._random
        column_type = LONG_TEXT if random.random() < 0.05 else random.choice(ALL_TYPES)
        is_array = column_type.has_array and random.random() < 0.25
        may_be_required = is_identity_full or column_type.has_filler(self._options)
        is_required = may_be_required and random.random() < 0.3
        has_default = not is_array and random.random() < 0.3
        default = literal(column_type.draw(random)) if has_default else None
        return Column(f"{column_type.label}_{number}", column_type, is_array, is_required, default)

    def _transaction(self) -> str:
        random = self._random
        statements = ["BEGIN;"]
        for _ in range(random.randint(1, 5)):
            table = random.choice(self._tables)
            if random.random() < 0.1:
                ids = list(table.ids)
                statements += ["SAVEPOINT s;", self._change(table), "ROLLBACK TO s;"]
                table.ids = ids
            else:
                statements.append(self._change(table))
        return "\n".join([*statements, "COMMIT;"])

    def _change(self, table: Table) -> str:
        changes = [self._insert, self._update, self._renumber, self._delete, self._truncate]
        weights = [35, 35, 10, 18, 2] if table.ids else [1, 0, 0, 0, 0]
        return self._random.choices(changes, weights)[0](table)

    def _new_id(self, table: Table) -> int:
        self._last_id += 1
        table.ids.append(self._last_id)
        return self._last_id

    def _take_id(self, table: Table) -> int:
        return table.ids.pop(self._random.randrange(len(table.ids)))

    def _insert(self, table: Table) -> str:
        values = ", ".join(column.draw(self._random) for column in table.columns)
        return f"INSERT INTO {table.name} VALUES ({self._new_id(table)}, {values});"

    def _update(self, table: Table) -> str:
        random = self._random
        columns = random.sample(table.columns, random.randint(1, len(table.columns)))
        changes = ", ".join(f"{column.name} = {column.draw(random)}" for column in columns)
        ids = ", ".join(map(str, random.choices(table.ids, k=random.randint(1, 2))))
        return f"UPDATE {table.name} SET {changes} WHERE id IN ({ids});"

    def _renumber(self, table: Table) -> str:
        old_id = self._take_id(table)
        return f"UPDATE {table.name} SET id = {self._new_id(table)} WHERE id = {old_id};"

    def _delete(self, table: Table) -> str:
        return f"DELETE FROM {table.name} WHERE id = {self._take_id(table)};"

    def _truncate(self, table: Table) -> str:
        table.ids.clear()
        return f"TRUNCATE {table.name};"


def random_case(seed: int) -> Case:
    random = Random(seed)
    options = {name: random.choice(values) for name, values in CHOICES.items()}
    script = Workload(random, options).script()
    return Case(f"random-{seed}", script, options, partitions=random.choice((1, 3, 5)))
