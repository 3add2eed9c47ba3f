"""What the runner needs from a workload."""

from typing import Protocol, runtime_checkable

from benchmark.report import Figures
from benchmark.rig import Rig
from benchmark.sides.outbox_cdc import OutboxCdc
from benchmark.sides.side import Side


class Workload(Protocol):
    @property
    def is_comparison(self) -> bool:
        """A comparison runs both sides, in rounds after a warm-up. Others run outbox_cdc once."""

    def describe(self, rig: Rig) -> str: ...

    def run(self, rig: Rig, side: Side) -> Figures:
        """One round. It must fail unless every event arrives."""


@runtime_checkable
class WorkloadWithVariants(Protocol):
    """Compares ways of using outbox_cdc with each other, in rounds after a warm-up."""

    @property
    def is_comparison(self) -> bool:
        """False, as Debezium takes no part."""

    def describe(self, rig: Rig) -> str: ...

    def run_variants(self, rig: Rig, side: OutboxCdc) -> dict[str, Figures]:
        """One round of each variant, by name. It must fail unless every event arrives."""


@runtime_checkable
class SharedWorkload(Protocol):
    """Runs once, with all sides capturing the same changes at the same time."""

    @property
    def is_comparison(self) -> bool:
        """True, as Debezium takes part."""

    def describe(self, rig: Rig) -> str: ...

    def run_sides(self, rig: Rig, sides: list[Side]) -> dict[str, Figures]:
        """The figures of each side, by name. It must fail unless every event arrives."""
