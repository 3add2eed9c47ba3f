"""Takes steps in rounds, with a checkpoint after each."""

import time
from collections import Counter
from pathlib import Path

import psycopg

from interleaving import report
from interleaving.arguments import parse_arguments
from interleaving.generator import Round
from interleaving.judge import Judge
from interleaving.ledger import Violation
from interleaving.planting import FEWEST_STEPS, blind_checks
from interleaving.world import World
from suite.server import Server
from support.errors import ServerError
from support.kafka import Kafka
from support.program import run_program

ROUND_STEPS = 100


def run_round(world: World, mix: Round, last: int, judge: Judge) -> list[Violation]:
    try:
        while world.step < last:
            mix.take_step()
        violations = judge.checkpoint()
    except (ServerError, psycopg.Error) as error:
        violations = [Violation("error", None, str(error))]
    # The postmaster logs a crash before it ends the other sessions, so the log has it by now.
    crashes = world.server.unprovoked_crashes()
    return [Violation("crash", None, line) for line in crashes] + violations


def main(run_dir: Path) -> bool:
    arguments = parse_arguments()
    log, records = run_dir / "steps.log", run_dir / "records.log"
    print(f"seed {arguments.seed}, {arguments.delivery}, {arguments.steps} steps")
    kafka = Kafka(run_dir / "kafka", ["auto.create.topics.enable=false"])
    kafka.start()
    options = {"delivery": arguments.delivery, **arguments.options}
    world = World(
        arguments.seed, Server(run_dir), kafka.address, options, arguments.tables, log.open("w")
    )
    judge = Judge(world, arguments.delivery == "at_least_once", arguments.folds)

    done: Counter[str] = Counter()
    started = time.monotonic()
    while world.step < arguments.steps:
        first, last = world.step, min(world.step + ROUND_STEPS, arguments.steps)
        if violations := run_round(world, Round(world, arguments.kinds, done), last, judge):
            report.write_records(judge.checker.records, records)
            print(f"\nThe last round's steps that bear on it. All are in {log}:")
            report.print_steps(log, first, violations)
            report.print_violations(violations)
            print(f"\nWhat Kafka held is in {records}.")
            print(f"failed; --seed {arguments.seed} --steps {last} takes the same steps again")
            return False
        if last % 500 == 0:
            print(f"{last} steps in {time.monotonic() - started:.0f} s")

    if world.step >= FEWEST_STEPS and (blind := blind_checks(world.ledger, judge)):
        print("failed; these checks miss a violation that was planted:", ", ".join(blind))
        return False
    print("steps:", ", ".join(f"{count} {name}" for name, count in done.most_common()))
    fates = Counter(change.fate.name.lower() for change in world.ledger.changes.values())
    print("written:", ", ".join(f"{count} {fate}" for fate, count in fates.most_common()))
    print("checked:", ", ".join(f"{n} {what}" for what, n in judge.checker.counts.items()))
    print(f"no violation in {world.step} steps")
    return True


if __name__ == "__main__":
    run_program("test/chaos/interleave", main)
