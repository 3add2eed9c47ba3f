"""The rounds that a seed stands for. They do not depend on what happens during the run."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

from suite.brokers import NODES
from suite.faults import FAULTS

# Long enough for a broker's session to expire, and for a worker to give up on its publisher.
LONG_HOLD_SECONDS = (5, 15)
SHORT_HOLD_SECONDS = (0.1, 2)


@dataclass(frozen=True)
class Step:
    delay_seconds: float
    kind: str
    nodes: list[int]


@dataclass(frozen=True)
class Round:
    asks_for_snapshot: bool
    steps: list[Step]
    hold_seconds: float


def plan_rounds(seed: int, kinds: list[str]) -> Iterator[Round]:
    chance = random.Random(f"faults {seed}")
    weights = [FAULTS[kind].weight for kind in kinds]
    while True:
        drawn = chance.choices(kinds, weights, k=chance.randint(1, 4))
        by_group = {FAULTS[kind].group: kind for kind in drawn}
        steps = [
            Step(chance.random(), kind, chance.sample(NODES, chance.choice([1, 1, 2, 3])))
            for _, kind in sorted(by_group.items())
        ]
        hold = LONG_HOLD_SECONDS if chance.random() < 0.15 else SHORT_HOLD_SECONDS
        yield Round(chance.random() < 0.3, steps, chance.uniform(*hold))
