"""Keys, headers and transaction records that Debezium spoils."""

from dataclasses import replace
from hashlib import md5

from parity.case import Case
from parity.cases.corpus import corpus
from parity.cases.deliberate.building import FIRST_KEY, differs, odd_table
from parity.cases.events import METADATA
from parity.cases.modes import NO_SCHEMAS
from parity.difference import ABSENT, KAFKA_NULL, Deliberate

JAVA_OBJECT = (
    '"io.debezium.connector.postgresql.LogicalDecodingMessageMonitor$LogicalDecodingMessageId"'
)


def collections(*counts: tuple[str, int]) -> str:
    items = (f'{{"data_collection":{name},"event_count":{count}}}' for name, count in counts)
    return "[" + ",".join(items) + "]"


def message_collection() -> Case:
    """Debezium lists each message as a collection of its own, named after a Java object."""
    field, rows = "value.data_collections", ('"public.items"', 2)
    deliberate = (
        Deliberate("transaction", None, f"{field}[0].data_collection", JAVA_OBJECT, '"message"'),
        Deliberate(
            "transaction",
            None,
            field,
            collections((JAVA_OBJECT, 1), (JAVA_OBJECT, 1), rows),
            collections(('"message"', 2), rows),
        ),
    )
    return Case(
        "differs-message-collection",
        corpus("messages"),
        METADATA,
        partitions=1,
        deliberate=deliberate,
    )


def header_date() -> Case:
    """Connect takes a timestamp before 1970 for a time of day."""
    setup = (
        "CREATE TABLE odd (at timestamp PRIMARY KEY); INSERT INTO odd VALUES ('1969-12-31 23:00');"
    )
    deliberate = Deliberate(
        "odd",
        '{"at":86400001}',
        "headers.__debezium.oldkey",
        '{"at":23:00:00.000Z}',
        '{"at":1969-12-31T23:00:00.000Z}',
    )
    update = "UPDATE odd SET at = '1970-01-02 00:00:00.001';"
    return differs("header-date", setup, update, [deliberate], {"time.precision.mode": "connect"})


def excluded_key() -> Case:
    """Debezium's snapshot does not read an excluded column, so all its rows get the same key."""
    row = '"r" null {"v":1}'
    deliberate = [
        Deliberate("odd", '{"id":0}', "record", row, ABSENT),
        Deliberate("odd", FIRST_KEY, "record", ABSENT, row),
    ]
    options = {"column.exclude.list": r"public\.odd\.id", **NO_SCHEMAS}
    stream = "INSERT INTO odd VALUES (2, 2);"
    return differs("excluded-key", odd_table("int", "1"), stream, deliberate, options)


def flattened_tombstone() -> Case:
    """Debezium's default gives a delete the text null, which compaction takes for a value."""
    deliberate = Deliberate("odd", FIRST_KEY, "value", "null", KAFKA_NULL)
    stream = "INSERT INTO odd VALUES (2, 2); DELETE FROM odd WHERE id = 1;"
    options = {"flatten": "true", **NO_SCHEMAS}
    case = differs("flattened-tombstone", odd_table("int", "1"), stream, [deliberate], options)
    return replace(case, filtered_changes=1)


def hash_with_source_type() -> Case:
    """Debezium gives a column one option alone, and prefers naming its type to hashing it."""
    deliberate = Deliberate(
        "odd", FIRST_KEY, "value.after.v", '"secret"', f'"{md5(b"saltsecret").hexdigest()}"'
    )
    options = {
        "column.propagate.source.type": ".*",
        "column.mask.hash.v2.MD5.with.salt.salt": r"public\.odd\.v",
        **NO_SCHEMAS,
    }
    setup = odd_table("text", "'secret'")
    return differs("hash-with-source-type", setup, "TRUNCATE odd;", [deliberate], options)


def cases() -> list[Case]:
    return [
        message_collection(),
        header_date(),
        excluded_key(),
        flattened_tombstone(),
        hash_with_source_type(),
    ]
