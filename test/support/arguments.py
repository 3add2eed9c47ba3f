"""Types of command-line arguments."""

import argparse


def positive_integer(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def name_and_value(text: str) -> tuple[str, str]:
    name, separator, value = text.partition("=")
    if not name or not separator:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text}")
    return name, value


def add_pipeline_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--option",
        action="append",
        type=name_and_value,
        default=[],
        metavar="NAME=VALUE",
        help="a pipeline option for outbox_cdc; repeatable",
    )
