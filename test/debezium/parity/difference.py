"""What the comparison finds, and what a case may excuse."""

from dataclasses import dataclass

ABSENT = "(absent)"
KAFKA_NULL = "(null)"


@dataclass(frozen=True)
class Difference:
    topic: str
    key: str
    field: str
    debezium: str
    ours: str


@dataclass(frozen=True)
class Deliberate:
    """One difference that must occur. All its parts are compared exactly."""

    topic_ending: str
    # None in the transaction topic, whose keys are positions.
    key: str | None
    field: str
    debezium: str
    ours: str

    def covers(self, found: Difference) -> bool:
        return (
            found.topic.endswith("." + self.topic_ending)
            and self.key in (found.key, None)
            and (found.field, found.debezium, found.ours) == (self.field, self.debezium, self.ours)
        )
