"""Outbox events that Debezium's router spoils, or stops at."""

from dataclasses import replace

from parity.case import Case
from parity.cases.deliberate.building import debezium_stops, differs
from parity.cases.events import METADATA
from parity.cases.outbox import EXPAND, PLACEMENT, STRINGS
from parity.difference import Deliberate

KEY = '"k"'


def outbox(payload_default: str = "NULL") -> str:
    return (
        "CREATE TABLE outbox (id int PRIMARY KEY, aggregatetype text, "
        f"payload text DEFAULT {payload_default}, aggregateid text DEFAULT 'k', "
        "at timestamptz DEFAULT '2020-01-01Z');\n"
    )


def event(number: int, payload: str, route: str = "odd") -> str:
    return f"INSERT INTO outbox VALUES ({number}, :'marker' || '.{route}', {payload});\n"


def envelope_name() -> Case:
    """Debezium names every envelope's schema after the first route that it saw."""
    events = event(1, "'a'", "first") + event(2, "'b'")
    case = differs("outbox-envelope-name", outbox(), events, [], {PLACEMENT: "id:envelope"})
    first, own = (
        f'"{case.marker}.public.outbox.{case.marker}.{r}.Value"' for r in ("first", "odd")
    )
    return replace(case, deliberate=(Deliberate("odd", KEY, "value.schema.name", first, own),))


def delete_counted() -> Case:
    """Debezium counts a delete that its router then drops, so a consumer waits for it in vain."""
    stream = f"BEGIN;\n{event(1, 'NULL')}DELETE FROM outbox;\nCOMMIT;"
    counts = [
        Deliberate("transaction", None, field, "2", "1")
        for field in ("value.event_count", "value.data_collections[0].event_count")
    ]
    return replace(
        differs("outbox-delete-counted", outbox(), stream, counts, METADATA), partitions=1
    )


def cases() -> list[Case]:
    return [
        envelope_name(),
        delete_counted(),
        differs(
            "outbox-null-payload",
            outbox("'made up'"),
            event(1, "NULL"),
            [Deliberate("odd", KEY, "value", '"made up"', "null")],
            {"replace.null.with.default": "false"},
        ),
        differs(
            "outbox-struct-text",
            outbox(),
            event(1, """'{"a": 1}'"""),
            [Deliberate("odd", "k", "value", "Struct{a=1}", '{"a":1}')],
            STRINGS | EXPAND,
        ),
        debezium_stops(
            "outbox-timestamptz",
            outbox() + "CREATE TABLE plain (id int PRIMARY KEY); INSERT INTO plain VALUES (1);",
            event(1, "'text'"),
            "is not of type INT64",
            [(KEY, '"text"')],
            {"table.field.event.timestamp": "at"},
        ),
        debezium_stops(
            "outbox-truncate",
            outbox() + event(1, "'old'"),
            "TRUNCATE outbox;\n" + event(2, "'text'"),
            "Only Struct objects supported",
            [(KEY, '"text"')],
            {"skipped.operations": "none"},
        ),
    ]
