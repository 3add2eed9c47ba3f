"""The command line. Run as a module, this only checks it."""

import argparse
from dataclasses import dataclass

from interleaving.steps import STEPS
from support.arguments import add_seed_and_delivery, positive_integer


@dataclass(frozen=True)
class Arguments:
    seed: int
    steps: int
    without: list[str]
    delivery: str
    options: dict[str, str]


def parse_arguments() -> Arguments:
    parser = argparse.ArgumentParser(
        prog="test/chaos/interleave",
        description="Interleaves long transactions, DDL, changes to a pipeline, restarts and"
        " crashes at random, and checks Kafka against a ledger.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add_seed_and_delivery(parser, "every step")
    add("--steps", type=positive_integer, default=10_000, help="how many (default %(default)s)")
    add(
        "--without",
        action="append",
        choices=list(STEPS),
        default=[],
        metavar="STEP",
        help="leave out this kind of step; repeatable: %(choices)s",
    )
    add("--release", action="store_true", help="test the last release, and not the checkout")
    parsed = parser.parse_args()
    if "checkpoint" in parsed.without:
        parser.error("checkpoint cannot be left out: at times no other step is possible")
    return Arguments(
        seed=parsed.seed,
        steps=parsed.steps,
        without=parsed.without,
        delivery=parsed.delivery,
        options=dict(parsed.option),
    )


if __name__ == "__main__":
    parse_arguments()
