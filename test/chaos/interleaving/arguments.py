"""The command line. Run as a module, this only checks it."""

import argparse
import random
from dataclasses import dataclass

from interleaving.steps import STEPS
from support.arguments import add_pipeline_options, positive_integer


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
    add("--seed", type=int, help="decides every step (default: a new one)")
    add("--steps", type=positive_integer, default=10_000, help="how many (default %(default)s)")
    add(
        "--without",
        action="append",
        choices=list(STEPS),
        default=[],
        metavar="STEP",
        help="leave out this kind of step; repeatable: %(choices)s",
    )
    add("--delivery", choices=["at_least_once", "exactly_once"], default="at_least_once")
    add_pipeline_options(parser)
    add("--release", action="store_true", help="test the last release, and not the checkout")
    parsed = parser.parse_args()
    if "delivery" in dict(parsed.option):
        parser.error("give the delivery with --delivery, so that the checker knows it")
    if "checkpoint" in parsed.without:
        parser.error("checkpoint cannot be left out: at times no other step is possible")
    return Arguments(
        seed=random.randrange(1_000_000) if parsed.seed is None else parsed.seed,
        steps=parsed.steps,
        without=parsed.without,
        delivery=parsed.delivery,
        options=dict(parsed.option),
    )


if __name__ == "__main__":
    parse_arguments()
