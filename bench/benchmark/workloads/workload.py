"""What the runner needs from a workload."""

from typing import Protocol

from benchmark.report import Figures
from benchmark.rig import Rig
from benchmark.sides.side import Side


class Workload(Protocol):
    @property
    def is_comparison(self) -> bool:
        """A comparison runs both sides, in rounds after a warm-up. Others run outbox_cdc once."""

    def describe(self, rig: Rig) -> str: ...

    def run(self, rig: Rig, side: Side) -> Figures:
        """One round. It must fail unless every event arrives."""
