"""The command line. Run as a module, this only checks it."""

import argparse
from collections.abc import Callable, Collection
from dataclasses import dataclass

from interleaving.steps import STEPS
from interleaving.tables import TABLES, Table
from support.arguments import add_seed_and_delivery, positive_integer

# The last release has no repair, and does not know the other tables' options or children.
RELEASE_TABLES = ["apples", "pears", "figs", "plums", "letters", "parcels"]
NOT_IN_RELEASE = ["verify", "swap-table", "recreate-table", "delete-topic"]


@dataclass(frozen=True)
class Arguments:
    seed: int
    steps: int
    kinds: list[str]  # of step
    tables: list[Table]
    folds: bool
    delivery: str
    options: dict[str, str]


def list_of(choices: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in choices:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(choices)}")
        return text.split(",")

    return parse


def parse_arguments() -> Arguments:
    parser = argparse.ArgumentParser(
        prog="test/chaos/interleave",
        description="Interleaves long transactions, DDL, changes to a pipeline, restarts and"
        " crashes at random, and checks Kafka against a ledger and against the tables.",
        allow_abbrev=False,
    )
    add = parser.add_argument

    def add_list(flag: str, item: str, choices: Collection[str], text: str) -> None:
        text = f"{text}: {', '.join(choices)}"
        add(
            flag,
            action="extend",
            type=list_of(choices),
            default=[],
            metavar=f"{item},...",
            help=text,
        )

    add_seed_and_delivery(parser, "every step")
    add("--steps", type=positive_integer, default=10_000, help="how many (default %(default)s)")
    add_list("--without", "STEP", STEPS, "leave out these kinds of step")
    drifting = [name for name, step in STEPS.items() if step.drifts]
    add_list(
        "--only", "STEP", drifting, "of the kinds that can make a topic drift, take only these"
    )
    add_list("--tables", "TABLE", TABLES, "have only these tables")
    add("--no-fold", action="store_true", help="check the ledger alone, not that topics are tables")
    add("--release", action="store_true", help="test the last release, in what it can do")
    parsed = parser.parse_args()
    if "checkpoint" in parsed.without:
        parser.error("checkpoint cannot be left out: at times no other step is possible")

    without = {*parsed.without, *(NOT_IN_RELEASE if parsed.release else [])}
    without |= set(drifting) - set(parsed.only or drifting)
    tables = parsed.tables or (RELEASE_TABLES if parsed.release else TABLES)
    return Arguments(
        seed=parsed.seed,
        steps=parsed.steps,
        kinds=[name for name in STEPS if name not in without],
        tables=[table for name, table in TABLES.items() if name in tables],
        folds=not (parsed.no_fold or parsed.release),
        delivery=parsed.delivery,
        options=dict(parsed.option),
    )


if __name__ == "__main__":
    parse_arguments()
