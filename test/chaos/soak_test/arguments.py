"""The command line. Run as a module, this only checks it."""

import argparse
from dataclasses import dataclass

from support.arguments import add_pipeline_options, positive_integer

FEWEST_EVENTS = 1_000_000


@dataclass(frozen=True)
class Arguments:
    events: int
    options: dict[str, str]


def parse_arguments() -> Arguments:
    parser = argparse.ArgumentParser(
        prog="test/chaos/soak",
        description="Checks that resident memory stays flat over millions of mixed events.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--events",
        type=positive_integer,
        default=10_000_000,
        help="how many records to publish (default %(default)s)",
    )
    add_pipeline_options(parser)
    parsed = parser.parse_args()
    if parsed.events < FEWEST_EVENTS:
        parser.error(f"fewer than {FEWEST_EVENTS} events give too few samples")
    return Arguments(parsed.events, dict(parsed.option))


if __name__ == "__main__":
    parse_arguments()
