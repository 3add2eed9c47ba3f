"""A Kafka record, and when in a case it arrived."""

from dataclasses import dataclass

from support import consumer


@dataclass(frozen=True)
class Record(consumer.Record):
    # It arrived before the workload's first change.
    in_snapshot: bool
