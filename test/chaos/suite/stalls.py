"""Keeps the pipeline from delivering until it spools, and strikes it while it fills and drains."""

from collections import Counter
from functools import partial

from confluent_kafka.admin import AdminClient

from suite.brokers import Broker
from suite.faults import LONG_OUTAGE, POISON_EVENT
from suite.ledger import Event
from suite.pipeline import NAME, PipelineUnderFaults, ask, flushed_position
from suite.rounds import Rounds, listing, say
from suite.schedule import Stall
from suite.writers import Writers
from support.admin import configure_topic
from support.kafka import CLIENT_LOG

BEGINS_TO_SPOOL = "begins to spool"
HAS_DRAINED = "has sent all of its spool"
SPOOL_IS_FULL = f'spool of pipeline "{NAME}" is full'


class Stalls:
    def __init__(
        self, rounds: Rounds, pipeline: PipelineUnderFaults, writers: Writers, brokers: list[Broker]
    ) -> None:
        self._rounds = rounds
        self._pipeline = pipeline
        self._writers = writers
        self._brokers = brokers
        self._stalls = self._spooled_events = self._held_up = self._skips = self._letters = 0
        self._while_filling: Counter[str] = Counter()
        self._while_draining: Counter[str] = Counter()
        self._found: dict[str, list[str]] = {"slot": [], "clean-up": [], "poison": []}
        client = AdminClient({"bootstrap.servers": brokers[0].direct_address}, logger=CLIENT_LOG)
        configure_topic(client, "picky", {"max.message.bytes": "1000"})

    def run(self, plan: Stall) -> None:
        """Returns once the pipeline is delivering again."""
        begun = self._begin(plan)
        for each in plan.rounds:
            if self._rounds.are_over():
                break
            self._pipeline.wait_until_spooling()
            self._while_filling.update(self._rounds.run(each))

        events = self._writers.committed_since(begun)
        spooled = flushed_position()
        self._pipeline.wait_until_spooling(lets_go=True)
        self._check_spool(events)
        self._while_draining.update(self._rounds.run(plan.round_in_drain, partial(self._end, plan)))
        self._held_up += not self._pipeline.has_sent_spool_up_to(spooled)
        self._pipeline.wait_until_delivering()
        if plan.poison:
            self._check_poison()
            self._pipeline.call("cdc_alter", {"errors.policy": "stop"})

    def report(self, log: str) -> str:
        return (
            f"struck while a spool filled: {listing(self._while_filling)}\n"
            f"struck as a drain began: {listing(self._while_draining)}\n"
            f"stalls: {self._stalls}, in which at least {self._spooled_events} events were "
            f"spooled; {self._held_up} drains outlasted the faults that struck them\n"
            f"spools: {log.count(BEGINS_TO_SPOOL)} begun, {log.count(HAS_DRAINED)} drained, "
            f"{log.count(SPOOL_IS_FULL)} times full\n"
            f"poison events: {self._skips} skipped, {self._letters} dead letters"
        )

    def violations(self) -> dict[str, list[str]]:
        return self._found

    def _begin(self, plan: Stall) -> int:
        """Returns the number of transactions that began soon enough to be delivered."""
        if plan.has_outage:
            for broker in self._brokers:
                broker.proxy.cut()
            self._rounds.count(LONG_OUTAGE)
            begun = self._writers.begun()
        if plan.poison:
            self._pipeline.may_be_blocked = True
            self._writers.write_poison(plan.poison)
            self._rounds.count(POISON_EVENT, plan.poison)
        return begun if plan.has_outage else self._writers.begun()

    def _check_spool(self, events: list[Event]) -> None:
        """The slot has let go of these events, which follow the offset. So a spool has them."""
        self._stalls += 1
        self._spooled_events += len(events)
        say(f"the slot has let go of {len(events)} events that are not delivered")
        if not self._pipeline.slot_is_within_spool():
            self._found["slot"].append(f"in stall {self._stalls}, it is not within a spool")
        stamps = [event.stamp for event in events if event.key.stream == "outbox"]
        kept = "SELECT count(*) FROM outbox WHERE (payload->>'stamp')::bigint = ANY (%s::bigint[])"
        if deleted := len(stamps) - ask(kept, stamps):
            self._found["clean-up"].append(f"in stall {self._stalls}, {deleted} rows went too soon")

    def _end(self, plan: Stall) -> None:
        for broker in self._brokers:
            broker.proxy.restore()
        if plan.poison:
            self._pass_poison(plan)
        self._pipeline.wait_until_draining()

    def _pass_poison(self, plan: Stall) -> None:
        event = self._pipeline.wait_until_blocked()
        if plan.has_outage:
            # The drain has met the event, and the spool must now grow behind that.
            self._pipeline.wait_until_spooling(lets_go=True)
        if plan.skips_poison:
            self._pipeline.call("cdc_skip", event)
            self._skips += 1
        else:
            self._pipeline.call("cdc_alter", {"errors.policy": "dead_letter"})
            self._pipeline.call("cdc_resume")
            self._letters += 1
        self._pipeline.may_be_blocked = False
        say(f"{event} is {'skipped' if plan.skips_poison else 'to be a dead letter'}")

    def _check_poison(self) -> None:
        """Were another event set aside in its place, that would show as a loss."""
        skips = self._pipeline.count_in_history("skip")
        letters = ask("SELECT count(*) FROM cdc_dead_letters(%s)", NAME)
        if (skips, letters) != (self._skips, self._letters):
            self._found["poison"].append(
                f"after stall {self._stalls} there are {skips} skips and {letters} dead letters, "
                f"not {self._skips} and {self._letters}"
            )
