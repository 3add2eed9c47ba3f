"""Most of these cases have one table, odd, with the row 1 by snapshot and the row 2 by stream."""

from collections.abc import Mapping, Sequence

from parity.case import PHASE_SEPARATOR, SYNC_TABLE, Case
from parity.difference import ABSENT, Deliberate

FIRST_KEY, SECOND_KEY = '{"id":1}', '{"id":2}'
NO_OPTIONS: Mapping[str, str] = {}


def odd_table(column: str, value: str) -> str:
    create = f"CREATE TABLE odd (id int PRIMARY KEY, v {column});"
    return f"{create}\nINSERT INTO odd VALUES (1, {value});\n"


def differs(
    name: str,
    setup: str,
    stream: str,
    deliberate: Sequence[Deliberate],
    options: Mapping[str, str] = NO_OPTIONS,
) -> Case:
    script = setup + PHASE_SEPARATOR + stream + "\n"
    return Case(f"differs-{name}", script, options, deliberate=tuple(deliberate))


def debezium_stops(
    name: str,
    setup: str,
    stream: str,
    error: str,
    ours: Sequence[tuple[str, str]],
    options: Mapping[str, str] = NO_OPTIONS,
) -> Case:
    """Only outbox_cdc delivers the stream's records, each given as its key and its summary."""
    deliberate = (
        *(Deliberate("odd", key, "record", ABSENT, summary) for key, summary in ours),
        Deliberate(SYNC_TABLE, SECOND_KEY, "record", ABSENT, '"c" null {"id":2}'),
    )
    script = setup + PHASE_SEPARATOR + stream + "\n"
    return Case(
        f"differs-{name}", script, options, deliberate=deliberate, debezium_stops_with=error
    )
