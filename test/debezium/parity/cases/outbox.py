"""Cases about the Outbox Event Router."""

from parity.case import Case
from parity.cases.corpus import corpus
from parity.cases.events import HEARTBEATS, METADATA

STRINGS = {"key.converter": "string", "value.converter": "string"}
BINARY = {"key.converter": "string", "value.converter": "binary"}
EXPAND = {"table.expand.json.payload": "true"}
KEEP_EMPTIES = {
    "table.json.payload.null.behavior": "optional_bytes",
    "table.json.payload.empty.array.behavior": "optional_string",
}
TOMBSTONES = {"route.tombstone.on.empty.payload": "true"}
PLACEMENT = "table.fields.additional.placement"
HEADERS = {
    PLACEMENT: "type:header:eventType,tenant:header,serial_number:header,urgent:header,"
    "created:header,shard:partition"
}
ENVELOPE = {PLACEMENT: "type:envelope:eventType,tenant:envelope,created:envelope,shard:header"}
MISSING = {PLACEMENT: "absent:header,type:header", "table.field.additional.missing": "ignore"}
OWN_COLUMNS = {
    "table.field.event.id": "number",
    "table.field.event.key": "entity",
    "table.field.event.payload": "body",
    "route.by.field": "channel",
    "route.topic.regex": "(?<site>[^-]*)-(.*)",
    "route.topic.replacement": "events.$2.${site}",
}
TYPED_COLUMNS = "tenant amount ratio context signature tags priority day sent created"
NANOSECONDS = {"time.precision.mode": "nanoseconds", "table.field.event.timestamp": "created"}
MESSAGES = {"outbox.message.prefixes": "events"}


def all_placed_in(place: str) -> dict[str, str]:
    return {PLACEMENT: ",".join(f"{column}:{place}" for column in TYPED_COLUMNS.split())}


def outbox_cases() -> list[Case]:
    jsonb, json, text, bytea = (
        corpus("outbox", payload_type=name, second_route="_customer")
        for name in ("jsonb", "json", "text", "bytea")
    )
    # Debezium names an envelope's schema after the first route that it saw.
    one_route = corpus("outbox", payload_type="jsonb", second_route="_Order")
    columns, types = corpus("outbox_columns"), corpus("outbox_types")
    messages = corpus("outbox_messages", with_object="true")
    text_messages = corpus("outbox_messages", with_object="false")
    return [
        Case("outbox-json", jsonb),
        Case("outbox-json-text", text),
        Case("outbox-json-bytea", bytea),
        Case("outbox-string", jsonb, STRINGS),
        Case("outbox-string-json", json, STRINGS | TOMBSTONES),
        Case("outbox-binary", bytea, BINARY),
        Case("outbox-expand", jsonb, EXPAND),
        Case("outbox-expand-text", text, EXPAND | KEEP_EMPTIES),
        Case("outbox-expand-payloads", corpus("outbox_payloads"), EXPAND),
        Case("outbox-headers", jsonb, STRINGS | HEADERS),
        Case("outbox-envelope", one_route, ENVELOPE),
        Case("outbox-envelope-expand", one_route, ENVELOPE | EXPAND | TOMBSTONES),
        Case(
            "outbox-version", one_route, ENVELOPE | {"table.field.event.schema.version": "version"}
        ),
        Case("outbox-missing-field", jsonb, MISSING | {"table.op.invalid.behavior": "error"}),
        Case("outbox-timestamp", jsonb, {"table.field.event.timestamp": "created"}),
        Case("outbox-timestamp-ms", jsonb, {"table.field.event.timestamp": "created_ms"}),
        Case("outbox-columns", columns, OWN_COLUMNS),
        Case("outbox-columns-string", columns, OWN_COLUMNS | STRINGS | TOMBSTONES),
        Case("outbox-types-headers", types, all_placed_in("header") | NANOSECONDS),
        Case("outbox-types-envelope", types, all_placed_in("envelope")),
        Case("outbox-transactions", types, METADATA | HEARTBEATS),
        Case("outbox-source-types", one_route, ENVELOPE | {"column.propagate.source.type": ".*"}),
        Case("outbox-clean-up", corpus("outbox_clean_up")),
        Case("outbox-new-topics", corpus("outbox_new_topics"), {"kafka.batch.num.messages": "2"}),
        Case("outbox-messages", messages, MESSAGES),
        Case("outbox-messages-string", text_messages, MESSAGES | STRINGS),
    ]
