"""What the comparison finds, and what a case may excuse."""

import re
from dataclasses import dataclass, replace

POSITION = re.compile(r"\d{3,}")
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


class DeliberatePositions(Deliberate):
    """The same for values that hold positions, for which # stands. A replay may mask them."""

    def covers(self, found: Difference) -> bool:
        debezium, ours = (POSITION.sub("#", text) for text in (found.debezium, found.ours))
        return super().covers(replace(found, debezium=debezium, ours=ours))
