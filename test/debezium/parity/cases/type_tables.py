"""Scripts that put every type in each role: nullable, required, defaulted, array and key."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from parity.case import PHASE_SEPARATOR
from parity.cases.column_types import ALL_TYPES, DEFINITIONS, FAMILIES, ColumnType, literal
from parity.cases.random_values import quoted

FIRST_STREAMED_ID = 101

Row = Sequence[str]


def create(table: str, columns: Iterable[str]) -> str:
    return f"CREATE TABLE {table} (\n  " + ",\n  ".join(columns) + "\n);"


def insert(table: str, rows: Sequence[Row], first_id: int) -> str:
    tuples = (f"({number}, {', '.join(row)})" for number, row in enumerate(rows, first_id))
    return f"INSERT INTO {table} VALUES\n  " + ",\n  ".join(tuples) + ";"


def script(tables: Iterable[tuple[str, Sequence[str], Sequence[Row]]]) -> str:
    """The same rows go by snapshot and by stream. Then one changes its key, and one is deleted."""
    setup, stream = [DEFINITIONS], []
    for name, columns, rows in tables:
        setup += [create(name, ["id int PRIMARY KEY", *columns]), insert(name, rows, 1)]
        stream += [
            insert(name, rows, FIRST_STREAMED_ID),
            f"UPDATE {name} SET id = 0 WHERE id = 1;",
            f"DELETE FROM {name} WHERE id = {FIRST_STREAMED_ID};",
        ]
    return "\n".join(setup) + PHASE_SEPARATOR + "\n".join(stream) + "\n"


def families_where(condition: Callable[[ColumnType], bool]) -> dict[str, list[ColumnType]]:
    chosen = {name: list(filter(condition, types)) for name, types in FAMILIES.items()}
    return {name: types for name, types in chosen.items() if types}


def sample_rows(types: Sequence[ColumnType]) -> list[Row]:
    count = max(len(each.samples) for each in types)
    return [[literal(each.samples[i % len(each.samples)]) for each in types] for i in range(count)]


def nullable_script() -> str:
    return script(
        (
            family,
            [f"{each.label}_value {each.sql}" for each in types],
            [*sample_rows(types), ["NULL"] * len(types)],
        )
        for family, types in FAMILIES.items()
    )


def required_script(options: Mapping[str, str]) -> str:
    """A delete's old row lacks these columns, so they get fillers."""
    return script(
        (
            family,
            [f"{each.label}_value {each.sql} NOT NULL" for each in types],
            sample_rows(types)[:1],
        )
        for family, types in families_where(lambda each: each.has_filler(options)).items()
    )


def defaults_script(options: Mapping[str, str]) -> str:
    def table(family: str, types: Sequence[ColumnType]) -> tuple[str, list[str], list[Row]]:
        optional = [
            f"{each.label}_{number} {each.sql} DEFAULT {default}"
            for each in types
            for number, default in enumerate((literal(each.samples[0]), *each.defaults))
        ]
        required = [
            f"{each.label}_required {each.sql} NOT NULL DEFAULT {literal(each.samples[0])}"
            for each in types
            if each.has_filler(options)
        ]
        rows: list[Row] = [
            [value] * len(optional) + ["DEFAULT"] * len(required) for value in ("DEFAULT", "NULL")
        ]
        return family, optional + required, rows

    return script(table(family, types) for family, types in FAMILIES.items())


def array_literal(items: Iterable[str | None]) -> str:
    return literal("{" + ",".join("NULL" if item is None else quoted(item) for item in items) + "}")


def arrays_script() -> str:
    def rows(types: Sequence[ColumnType]) -> list[Row]:
        return [
            [array_literal(each.samples) for each in types],
            [array_literal([each.samples[0], None][: 1 + each.has_null_items]) for each in types],
            ["'{}'"] * len(types),
            ["NULL"] * len(types),
        ]

    families = families_where(lambda each: each.has_array)
    return script(
        (family, [f"{each.label}_array {each.sql}[]" for each in types], rows(types))
        for family, types in families.items()
    )


def is_before_1970(value: str) -> bool:
    date = re.match(r"'(\d{4})-\d\d-\d\d", value)
    return date is not None and int(date[1]) < 1970


def keys_script(options: Mapping[str, str]) -> str:
    """A key change puts the key into a header, which has a converter of its own."""
    setup, stream = [DEFINITIONS], []
    for family, types in families_where(lambda each: each.is_key).items():
        names = [f"{each.label}_key" for each in types]
        columns = [f"{name} {each.sql}" for name, each in zip(names, types, strict=True)]
        key = f"PRIMARY KEY ({', '.join(names)}, id)"
        rows = sample_rows(types)
        if any(each.loses_date_in_header(options) for each in types):
            rows = [row for row in rows if not any(map(is_before_1970, row))]
        setup += [create(family, ["id int", *columns, key]), insert(family, rows, 1)]
        stream.append(f"UPDATE {family} SET id = id + 100;")
    return "\n".join(setup) + PHASE_SEPARATOR + "\n".join(stream) + "\n"


def one_table_script() -> str:
    columns = [f"{each.label}_value {each.sql}" for each in ALL_TYPES]
    return script([("all_types", columns, sample_rows(ALL_TYPES)[:3])])
