"""Takes steps in rounds, checks Kafka after each round, and tells the story of a violation."""

import time
from collections import Counter
from pathlib import Path

import psycopg

from interleaving.arguments import Arguments, parse_arguments
from interleaving.checker import Checker, Violation
from interleaving.generator import Round
from interleaving.planting import FEWEST_STEPS, blind_checks
from interleaving.world import TABLES, World
from suite.server import Server
from support.consumer import Consumer
from support.errors import ServerError
from support.kafka import Kafka
from support.program import run_program

ROUND_STEPS = 100
INTERNAL_TOPICS = ("__", "outbox_cdc.")  # prefixes
VIOLATIONS_SHOWN = 8  # of each check


def run_round(
    world: World, mix: Round, last: int, checker: Checker, consumer: Consumer
) -> list[Violation]:
    violations = []
    try:
        while world.step < last:
            mix.take_step()
        world.drain()
        world.allow_clean_up()
        tables = {table: world.rows_of(world.admin, table) for table in TABLES}
        topics = [name for name in consumer.topics() if not name.startswith(INTERNAL_TOPICS)]
        violations = checker.check(consumer.read_new(topics), tables)
    except (ServerError, psycopg.Error) as error:
        violations.append(Violation("error", str(error)))
    # The postmaster logs a crash before it ends the other sessions, so the log has it by now.
    return [Violation("crash", line) for line in world.server.unprovoked_crashes()] + violations


def report(arguments: Arguments, step: int, violations: list[Violation], log: Path) -> None:
    print(f"\nThe steps of the last two rounds; all of them are in {log}:")
    for line in log.read_text().splitlines():
        if int(line.split()[0]) > step - 2 * ROUND_STEPS:
            print(line)
    for check, count in Counter(violation.check for violation in violations).items():
        print(f"\n{check}: {count} VIOLATIONS")
        for text in [v.text for v in violations if v.check == check][:VIOLATIONS_SHOWN]:
            print(f"    {text}")
    print(f"\nfailed; --seed {arguments.seed} --steps {step} takes the same steps again")


def main(run_dir: Path) -> bool:
    arguments = parse_arguments()
    log = run_dir / "steps.log"
    print(f"seed {arguments.seed}, {arguments.delivery}, {arguments.steps} steps")
    kafka = Kafka(run_dir / "kafka", ["auto.create.topics.enable=false"])
    kafka.start()
    options = {"delivery": arguments.delivery, **arguments.options}
    world = World(arguments.seed, Server(run_dir), kafka.address, options, log.open("w"))
    checker = Checker(world.ledger, allows_repeats=arguments.delivery == "at_least_once")
    consumer = Consumer(kafka.address)

    done: Counter[str] = Counter()
    started = time.monotonic()
    while world.step < arguments.steps:
        last = min(world.step + ROUND_STEPS, arguments.steps)
        mix = Round(world, arguments.without, done)
        if violations := run_round(world, mix, last, checker, consumer):
            report(arguments, last, violations, log)
            return False
        if last % 500 == 0:
            print(f"{last} steps in {time.monotonic() - started:.0f} s")

    print("steps:", ", ".join(f"{count} {name}" for name, count in done.most_common()))
    fates = Counter(change.fate.name.lower() for change in world.ledger.changes.values())
    print("written:", ", ".join(f"{count} {fate}" for fate, count in fates.most_common()))
    print("checked:", ", ".join(f"{count} {what}" for what, count in checker.counts.items()))
    if world.step >= FEWEST_STEPS and (blind := blind_checks(world.ledger, checker.records)):
        print("failed; these checks miss a violation that was planted:", ", ".join(blind))
        return False
    print(f"no violation in {world.step} steps")
    return True


if __name__ == "__main__":
    run_program("test/chaos/interleave", main)
