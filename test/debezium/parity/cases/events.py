"""Cases about keys, topics and the shapes of events."""

from parity.case import Case
from parity.cases.corpus import corpus

TRUNCATES = {"skipped.operations": "none"}
METADATA = {"provide.transaction.metadata": "true"}
HEARTBEATS = {"heartbeat.interval.ms": "200"}
KEY_COLUMNS = r"public.orders:region,id;audit\.l.*:lev.*;public.absent:id"


def adjusted(mode: str) -> dict[str, str]:
    return {
        "schema.name.adjustment.mode": mode,
        "field.name.adjustment.mode": mode,
        "topic.prefix": "1st-MARKER.x_y",
    }


def event_cases() -> list[Case]:
    orders, messages, names = corpus("orders"), corpus("messages"), corpus("names")
    transactions, truncates = corpus("transactions"), corpus("truncates")
    return [
        Case("orders", orders),
        Case("identities", corpus("identities")),
        Case("identities-in-order", corpus("identities"), partitions=1),
        Case("inserts-only", corpus("inserts_only"), {"skipped.operations": "u,d"}),
        Case("keys", corpus("keys")),
        Case("key-columns", orders, {"message.key.columns": KEY_COLUMNS}),
        Case("key-outside-identity", orders, {"message.key.columns": "public.lines:sku"}),
        Case("small-chunks", corpus("keys"), {"incremental.snapshot.chunk.size": "1"}),
        Case("no-tombstones", orders, {"tombstones.on.delete": "false"}),
        Case("no-context-headers", orders, {"extended.headers.enabled": "false"}),
        Case("no-snapshot", orders, {"snapshot.mode": "no_data"}),
        Case("key-schemas-only", orders, {"value.schemas.enable": "false"}),
        Case("skip-creates", orders, {"skipped.operations": "c"}),
        Case("skip-updates", orders, {"skipped.operations": "u"}),
        Case("skip-deletes", orders, {"skipped.operations": "d"}),
        Case("truncates", truncates, TRUNCATES | METADATA, partitions=1),
        Case("truncates-skipped", truncates),
        Case("partitions", corpus("partitions"), TRUNCATES),
        Case(
            "partitions-root",
            corpus("partitions"),
            TRUNCATES | {"publish.via.partition.root": "true"},
        ),
        Case("generated", corpus("generated")),
        Case("ddl", corpus("ddl")),
        Case("positions", transactions),
        Case("transactions", transactions, METADATA),
        Case(
            "transactions-in-order",
            transactions,
            METADATA | {"topic.transaction": "tx"},
            partitions=1,
        ),
        Case("messages", messages),
        Case("messages-hex", messages, {"binary.handling.mode": "hex"}),
        Case("messages-base64", messages, {"binary.handling.mode": "base64-url-safe"}),
        Case(
            "messages-included",
            messages,
            {"message.prefix.include.list": "AUD.*"},
            filtered_changes=1,
        ),
        Case(
            "messages-excluded",
            messages,
            {"message.prefix.exclude.list": "noise"},
            filtered_changes=1,
        ),
        Case("heartbeats", orders, HEARTBEATS),
        Case("heartbeats-prefix", orders, HEARTBEATS | {"topic.heartbeat.prefix": "pulse"}),
        Case("heartbeats-name", orders, HEARTBEATS | {"topic.heartbeat.name": "beat-MARKER"}),
        Case("names", names),
        Case("names-avro", names, adjusted("avro") | METADATA | HEARTBEATS),
        Case("names-avro-unicode", names, adjusted("avro_unicode") | METADATA | HEARTBEATS),
        Case("delimiter", names, {"topic.delimiter": "-"} | METADATA | HEARTBEATS),
    ]
