"""The command line. Run as a module, this only checks it."""

import argparse
from dataclasses import dataclass

from suite.faults import KINDS
from support.arguments import add_seed_and_delivery, positive_integer

DEFAULT_SECONDS = 300


@dataclass(frozen=True)
class Arguments:
    seed: int
    seconds: int | None
    faults: int | None
    kinds: list[str]
    delivery: str
    options: dict[str, str]
    plant_loss: bool


def parse_arguments() -> Arguments:
    parser = argparse.ArgumentParser(
        prog="test/chaos/run",
        description="Breaks a scratch PostgreSQL and Kafka under load, and checks what arrived.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add_seed_and_delivery(parser, "the faults and the writes")
    add(
        "--seconds",
        type=positive_integer,
        help=f"start no fault after this long (default {DEFAULT_SECONDS}; none with --faults)",
    )
    add("--faults", type=positive_integer, help="stop after this many faults")
    add(
        "--only",
        action="append",
        choices=KINDS,
        metavar="FAULT",
        help="only this kind of fault; repeatable: %(choices)s",
    )
    add(
        "--plant-loss",
        action="store_true",
        help="move the slot over some commits, so that the run must fail",
    )
    parsed = parser.parse_args()
    return Arguments(
        seed=parsed.seed,
        seconds=parsed.seconds or (None if parsed.faults else DEFAULT_SECONDS),
        faults=parsed.faults,
        kinds=[kind for kind in KINDS if kind in (parsed.only or KINDS)],
        delivery=parsed.delivery,
        options=dict(parsed.option),
        plant_loss=parsed.plant_loss,
    )


if __name__ == "__main__":
    parse_arguments()
