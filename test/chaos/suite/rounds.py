"""Strikes the faults of a round, and counts them."""

import math
import time
from collections import Counter
from collections.abc import Callable

from suite.arguments import Arguments
from suite.brokers import Broker
from suite.cluster import Cluster
from suite.faults import FAULTS
from suite.pipeline import PipelineUnderFaults
from suite.schedule import Round


def say(text: str) -> None:
    """With the time, by which a fault can be found in the servers' logs."""
    print(f"{time.strftime('%H:%M:%S')} {text}")


def listing(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items()))


class Rounds:
    def __init__(
        self,
        arguments: Arguments,
        pipeline: PipelineUnderFaults,
        server: Cluster,
        brokers: list[Broker],
    ) -> None:
        self._pipeline = pipeline
        self._server = server
        self._brokers = brokers
        self._deadline = time.monotonic() + (arguments.seconds or math.inf)
        self._most_faults = arguments.faults or math.inf
        self._done: Counter[str] = Counter()

    def are_over(self) -> bool:
        return time.monotonic() > self._deadline or self._done.total() >= self._most_faults

    def count(self, kind: str, target: str = "") -> None:
        self._done[kind] += 1
        say(f"fault {self._done.total()}: {kind} {target}")

    def run(self, plan: Round, when_ready: Callable[[], None] = lambda: None) -> list[str]:
        """Calls when_ready just before the first fault. Returns the kinds that have struck."""
        if plan.asks_for_snapshot:
            self._pipeline.ask_for_snapshot()
        if plan.alters_table:
            self._pipeline.alter_table()
        for step in plan.steps:
            FAULTS[step.kind].prepare(self._server)
        when_ready()

        strikes = {}
        for step in plan.steps:
            time.sleep(step.delay_seconds)
            chosen = [broker for broker in self._brokers if broker.node in step.nodes]
            if strike := FAULTS[step.kind].strike(self._server, chosen):
                strikes[step.kind] = strike
                self.count(step.kind, strike.target)
        time.sleep(plan.hold_seconds)
        for strike in strikes.values():
            strike.release()
        for strike in reversed(strikes.values()):
            strike.restart()
        return list(strikes)

    def report(self) -> str:
        return f"{self._done.total()} faults: {listing(self._done)}"
