"""Takes steps in rounds, checks Kafka after each round, and tells the story of a violation."""

import os
import sys
import time
from collections import Counter
from pathlib import Path

import psycopg

from interleaving.arguments import Arguments, parse_arguments
from interleaving.checker import Checker, Violation
from interleaving.generator import Round
from interleaving.planting import FEWEST_STEPS, blind_checks
from interleaving.topics import Topics
from interleaving.world import TABLES, World
from suite.server import Server
from support.errors import ServerError
from support.kafka import Kafka

ROUND_STEPS = 100
VIOLATIONS_SHOWN = 8  # of each check


def run_round(
    world: World, mix: Round, last: int, checker: Checker, topics: Topics
) -> list[Violation]:
    violations = []
    try:
        while world.step < last:
            mix.take_step()
        world.drain()
        tables = {table: world.rows_of(world.admin, table) for table in TABLES}
        violations = checker.check(topics.read_new(), tables)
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


def main() -> bool:
    arguments = parse_arguments()
    run_dir = Path(os.environ["HARNESS_RUN_DIR"])
    log = run_dir / "steps.log"
    print(f"seed {arguments.seed}, {arguments.delivery}, {arguments.steps} steps")
    # test/chaos/interleave ends the servers.
    kafka = Kafka(run_dir / "kafka", ["auto.create.topics.enable=false"])
    kafka.start()
    options = {"kafka.bootstrap.servers": kafka.address, "delivery": arguments.delivery}
    world = World(arguments.seed, Server(run_dir), options | arguments.options, log.open("w"))
    checker = Checker(world.ledger, allows_repeats=arguments.delivery == "at_least_once")
    topics = Topics(kafka.address)

    done: Counter[str] = Counter()
    started = time.monotonic()
    while world.step < arguments.steps:
        last = min(world.step + ROUND_STEPS, arguments.steps)
        mix = Round(world, arguments.without, done)
        if violations := run_round(world, mix, last, checker, topics):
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
    try:
        sys.exit(0 if main() else 1)
    except (ServerError, psycopg.Error) as error:
        sys.exit(f"test/chaos/interleave: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
