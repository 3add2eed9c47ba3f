"""The tables that the steps act on.

Every row has an id, which is unique in the relation that stores it and part of every key, and a
stamp, which no other version of any row has. The steps add, drop, rename and retype the columns
whose names start with "c_". One of those is NOT NULL, and can be part of the key. Whatever else
belongs to a table has a name that begins with the table's first name and an underscore.
"""

import json
from dataclasses import dataclass
from enum import Enum, auto

PIPELINE = "mix"
KEYS = 24  # ids of a table
SHELVES = range(3)  # the numbers of a table's partitions or children
RENAMED = "_renamed"  # follows a table's first name while it has its other one
OUTBOX_OPTIONS = {"outbox.retention": "0", "snapshot.mode": "no_data"}

# The digit tells which label it is, and what follows changes when it is renamed.
CREATE_TYPES = (
    "CREATE TYPE ripeness AS ENUM ('label0_0', 'label1_0', 'label2_0');"
    " CREATE TYPE crate AS (size int, state ripeness, a_0 int)"
)


class Kind(Enum):
    PLAIN = auto()
    PARTITIONED = auto()  # by ranges of id
    OWN_KEYS = auto()  # partitioned by the column "shelf", and only the partitions have keys
    INHERITED = auto()  # the parent has rows too
    OUTBOX = auto()


@dataclass(frozen=True)
class Table:
    source: str  # its first name
    kind: Kind = Kind.PLAIN
    kafka_partitions: int = 2
    is_flattened: bool = False
    keeps_expired: bool = True
    has_default_partition: bool = False

    @property
    def is_outbox(self) -> bool:
        return self.kind is Kind.OUTBOX

    @property
    def has_parts(self) -> bool:
        return self.kind not in (Kind.PLAIN, Kind.OUTBOX)

    @property
    def repeats_ids(self) -> bool:
        """Whether each part has a key of its own, so that one id can be in several."""
        return self.kind in (Kind.OWN_KEYS, Kind.INHERITED)

    @property
    def honours_truncate(self) -> bool:
        """Whether its consumers can be told by a "t" record."""
        return self.kafka_partitions == 1 and not self.is_flattened

    def part(self, shelf: int) -> str:
        return f"{self.source}_{shelf}"

    def ids_of(self, shelf: int) -> range:
        width = KEYS // len(SHELVES)
        return range(KEYS) if self.repeats_ids else range(shelf * width, (shelf + 1) * width)

    def bound_sql(self, shelf: int) -> str:
        if self.kind is Kind.OWN_KEYS:
            return f"FOR VALUES IN ({shelf})"
        if self.has_default_partition and shelf == SHELVES[-1]:
            return "DEFAULT"
        ids = self.ids_of(shelf)
        return f"FOR VALUES FROM ({ids.start}) TO ({ids.stop})"

    def create_part_sql(self, name: str, shelf: int) -> str:
        create = f"CREATE TABLE {self.part(shelf)}"
        if self.kind is Kind.INHERITED:
            return f"{create} (PRIMARY KEY (id)) INHERITS ({name})"
        key = " (PRIMARY KEY (id))" if self.kind is Kind.OWN_KEYS else ""
        return f"{create} PARTITION OF {name}{key} {self.bound_sql(shelf)}"

    def create_sql(self, name: str) -> list[str]:
        if self.is_outbox:
            return [
                f"CREATE TABLE {name} (stamp int, c_0 text, id serial,"
                f" aggregatetype text DEFAULT '{name}', aggregateid text, payload text)"
            ]
        columns = (
            "id int NOT NULL, stamp int, email text, c_0 text, c_1 int NOT NULL, c_2 ripeness,"
            " c_3 crate"
        )
        definition = {
            Kind.PARTITIONED: f"({columns}, PRIMARY KEY (id)) PARTITION BY RANGE (id)",
            Kind.OWN_KEYS: f"({columns}, shelf int NOT NULL) PARTITION BY LIST (shelf)",
        }.get(self.kind, f"({columns}, PRIMARY KEY (id))")
        parts = [self.create_part_sql(name, shelf) for shelf in SHELVES if self.has_parts]
        return [f"CREATE TABLE {name} {definition}", *parts]

    def add_sql(self, name: str) -> str:
        if self.is_outbox:
            return f"SELECT cdc_add_outbox('{PIPELINE}', '{name}', '{json.dumps(OUTBOX_OPTIONS)}')"
        options: dict[str, object] = {"topic.partitions": self.kafka_partitions}
        if self.is_flattened:
            options["flatten"] = True
        if not self.keeps_expired:
            options["tombstones.on.partition.drop"] = True
        return f"SELECT cdc_add_table('{PIPELINE}', '{name}', '{json.dumps(options)}')"


TABLES = {
    table.source: table
    for table in [
        Table("apples"),
        Table("pears", kafka_partitions=1),
        Table("figs", kafka_partitions=1, is_flattened=True),
        Table("plums", Kind.PARTITIONED, has_default_partition=True),
        Table("grapes", Kind.PARTITIONED, kafka_partitions=1, keeps_expired=False),
        Table("dates", Kind.OWN_KEYS),
        Table("quinces", Kind.INHERITED, kafka_partitions=1),
        Table("letters", Kind.OUTBOX),
        Table("parcels", Kind.OUTBOX),
    ]
}


def table_topic(name: str) -> str:
    return f"{PIPELINE}.public.{name}"


def event_topic(source: str) -> str:
    return f"outbox.event.{source}"


def source_of(topic: str) -> str:
    return topic.rpartition(".")[2].partition("_")[0]
