"""The rounds that a seed stands for. They do not depend on what happens during the run."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

from suite.brokers import NODES
from suite.faults import BROKERS, FAULTS, LONG_OUTAGE, NETWORK, POISON_EVENT

# Long enough for a broker's session to expire, and for a worker to give up on its publisher.
LONG_HOLD_SECONDS = (5, 12)
SHORT_HOLD_SECONDS = (0.1, 1)
LONGEST_DELAY_SECONDS = 0.4

# See poison() in workload.sql.
POISONS = ("too large", "refused", "illegal route")


@dataclass(frozen=True)
class Step:
    delay_seconds: float
    kind: str
    nodes: list[int]


@dataclass(frozen=True)
class Round:
    asks_for_snapshot: bool
    alters_table: bool
    steps: list[Step]
    hold_seconds: float


@dataclass(frozen=True)
class Stall:
    """An outage, a poison event, or a poison event that is written during an outage."""

    has_outage: bool
    poison: str | None
    skips_poison: bool  # or else makes it a dead letter
    rounds: list[Round]
    round_in_drain: Round


def plan_round(chance: random.Random, kinds: list[str]) -> Round:
    weights = [FAULTS[kind].weight for kind in kinds]
    drawn = chance.choices(kinds, weights, k=chance.randint(1, 5)) if kinds else []
    by_group = {FAULTS[kind].group: kind for kind in drawn}
    steps = [
        Step(
            chance.uniform(0, LONGEST_DELAY_SECONDS),
            kind,
            chance.sample(NODES, chance.choice([1, 1, 2, 3])),
        )
        for _, kind in sorted(by_group.items())
    ]
    hold = LONG_HOLD_SECONDS if chance.random() < 0.06 else SHORT_HOLD_SECONDS
    return Round(chance.random() < 0.2, chance.random() < 0.2, steps, chance.uniform(*hold))


def plan_stall(chance: random.Random, kinds: list[str], causes: set[str]) -> Stall:
    # A pipeline that is sending nothing would not notice a fault of Kafka's.
    local = [kind for kind in kinds if FAULTS[kind].group not in (NETWORK, BROKERS)]
    return Stall(
        has_outage=LONG_OUTAGE in causes,
        poison=chance.choice(POISONS) if POISON_EVENT in causes else None,
        skips_poison=chance.random() < 0.5,
        rounds=[plan_round(chance, local) for _ in range(chance.randint(1, 6))],
        round_in_drain=plan_round(chance, kinds),
    )


def plan_run(seed: int, kinds: list[str]) -> Iterator[Round | Stall]:
    """It begins with a stall, so that even a short run spools."""
    chance = random.Random(f"faults {seed}")
    short = [kind for kind in kinds if kind in FAULTS]
    long = [kind for kind in kinds if kind not in FAULTS]
    if long:
        yield plan_stall(chance, short, set(long))
    while True:
        if long and (not short or chance.random() < 0.3):
            yield plan_stall(chance, short, set(chance.choices(long, k=chance.randint(1, 2))))
        else:
            yield plan_round(chance, short)
