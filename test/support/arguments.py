"""Command-line arguments that several programs take."""

import argparse
import random
from collections.abc import Callable


def positive_integer(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def name_and_value(text: str) -> tuple[str, str]:
    name, separator, value = text.partition("=")
    if not name or not separator:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text}")
    return name, value


def add_pipeline_options(
    parser: argparse.ArgumentParser, parse: Callable[[str], tuple[str, str]] = name_and_value
) -> None:
    parser.add_argument(
        "--option",
        action="append",
        type=parse,
        default=[],
        metavar="NAME=VALUE",
        help="a pipeline option for outbox_cdc; repeatable",
    )


def add_seed_and_delivery(parser: argparse.ArgumentParser, decides: str) -> None:
    """For a random test. Its checker must know the delivery, so --option may not set that."""

    def option(text: str) -> tuple[str, str]:
        if text.startswith("delivery="):
            raise argparse.ArgumentTypeError("give the delivery with --delivery")
        return name_and_value(text)

    add = parser.add_argument
    seed = random.randrange(1_000_000)
    add("--seed", type=int, default=seed, help=f"decides {decides} (default: a new one)")
    add("--delivery", choices=["at_least_once", "exactly_once"], default="at_least_once")
    add_pipeline_options(parser, option)
