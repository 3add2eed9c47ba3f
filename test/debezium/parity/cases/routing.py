"""Cases about flattening, other topics, and the choice of tables and columns."""

from parity.case import Case
from parity.cases.corpus import corpus
from parity.cases.events import HEARTBEATS, METADATA, TRUNCATES

FLATTEN = {"flatten": "true", "delete.tombstone.handling.mode": "delete-to-tombstone"}
DELETES_IN_ORDERS = 5
TRUNCATES_IN_CORPUS = 5
ADDED = "op,table,lsn,source.ts_ms,ts_ms,txId:xid,source.db,snapshot"
SHARDS = {"topic.regex": r"(.*)\.sales_(.*)", "topic.replacement": "$1.sales"}
KEY_FIELD = {
    "key.field.name": "shard",
    "key.field.regex": r".*\.sales_(.*)",
    "key.field.replacement": "$1",
}
RENAME = {"topic.rename.regex": r"([^.]*)\.public\.(.*)", "topic.rename.replacement": "$1-$2"}
TEXT_COLUMNS = r"public\..*\.(name|email|code|card|notes)"
# Not the one of which the WAL may hold only a placeholder.
CUT_COLUMNS = r".*\.(name|email|code|card|photo),public\.visits\.notes"
# Not those of which the WAL may hold only a placeholder or a filler.
HASHED_COLUMNS = r".*\.(email|code|card),public\.(visits|logins)\.(name|notes)"
EXCLUDED = {"schema.include.list": ".*", "table.exclude.list": r"public\.ign.*,outbox_cdc\..*"}
UNCHANGED = {"skip.messages.without.change": "true"}


def flatten_cases() -> list[Case]:
    orders = corpus("orders")
    rewrite = FLATTEN | {"delete.tombstone.handling.mode": "rewrite"}
    with_tombstone = FLATTEN | {"delete.tombstone.handling.mode": "rewrite-with-tombstone"}
    added = {"add.fields": ADDED, "add.headers": ADDED}
    prefixed = {
        "add.fields": "op,transaction.total_order",
        "add.fields.prefix": "cdc_",
        "add.headers": "table,op:kind",
        "add.headers.prefix": "",
    }
    modes = ("drop", "rewrite", "rewrite-with-tombstone", "delete-to-tombstone")
    return [
        *(
            Case(
                f"flatten-{mode}",
                orders,
                FLATTEN | {"delete.tombstone.handling.mode": mode, "add.headers": "op,table"},
                filtered_changes=0 if mode.startswith("rewrite") else DELETES_IN_ORDERS,
            )
            for mode in modes
        ),
        Case("flatten-added", orders, rewrite | added),
        Case("flatten-added-tombstone", orders, with_tombstone | {"add.headers": "table,db"}),
        Case("flatten-no-tombstones", orders, with_tombstone | {"tombstones.on.delete": "false"}),
        Case("flatten-prefixes", orders, rewrite | prefixed | METADATA | HEARTBEATS),
        Case("flatten-nulls", orders, rewrite | {"replace.null.with.default": "false"}),
        Case("flatten-messages", corpus("messages"), FLATTEN),
        Case(
            "flatten-truncates",
            corpus("truncates"),
            FLATTEN | TRUNCATES,
            filtered_changes=TRUNCATES_IN_CORPUS,
        ),
    ]


def topic_cases() -> list[Case]:
    shards = corpus("shards")
    return [
        Case("reroute", shards, SHARDS | TRUNCATES),
        Case("reroute-key-field", shards, SHARDS | KEY_FIELD),
        Case("reroute-same-keys", shards, SHARDS | {"key.enforce.uniqueness": "false"}),
        Case("reroute-flatten", shards, SHARDS | FLATTEN, filtered_changes=1),
        Case("rename", shards, RENAME),
    ]


def selection_cases() -> list[Case]:
    people = corpus("people")
    return [
        Case(
            "columns-excluded",
            people,
            {"column.exclude.list": r"public\.PEOPLE\.(name|card),.*\.age"},
        ),
        Case("columns-included", people, {"column.include.list": r".*\.(id|name),public\..*\.a.*"}),
        Case(
            "columns-key-excluded",
            people,
            {"column.exclude.list": r".*\.id", "snapshot.mode": "no_data"},
        ),
        Case("columns-masked", people, {"column.mask.with.4.chars": TEXT_COLUMNS}),
        Case("columns-truncated", people, {"column.truncate.to.4.chars": CUT_COLUMNS}),
        Case(
            "columns-hashed", people, {"column.mask.hash.SHA-256.with.salt.pepper": HASHED_COLUMNS}
        ),
        Case(
            "columns-hashed-v2",
            people,
            {"column.mask.hash.v2.MD5.with.salt.pepper": HASHED_COLUMNS},
        ),
        Case("unchanged-skipped", people, UNCHANGED, filtered_changes=1),
        Case(
            "unchanged-columns-skipped",
            people,
            UNCHANGED | {"column.exclude.list": r".*\.card"},
            filtered_changes=2,
        ),
        Case(
            "tables-included",
            people,
            {"table.include.list": r"public\.(PEOPLE|.*s),.*\.sync_point"},
        ),
        Case("tables-excluded", people, EXCLUDED),
    ]


def routing_cases() -> list[Case]:
    return [*flatten_cases(), *topic_cases(), *selection_cases()]
