"""The command line and the report."""

import argparse
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TextIO

from confluent_kafka import KafkaException

from shadow.content import Reader, registry_at
from shadow.matching import Difference, Outcome, Window, compare_topic
from shadow.topics import Record, ShadowError, Topics

HEARTBEATS = "__debezium-heartbeat"
SHOWN_PER_TOPIC = 10
SAME, DIFFERENT, NOT_COMPARED = range(3)


def nonempty(prefix: str) -> str:
    if not prefix:
        raise argparse.ArgumentTypeError("it is empty, so each topic would be its own shadow")
    return prefix


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/compare-shadow",
        description="Compares a connector's topics with those of a shadow run, record by record.",
        epilog="Exits with 0 if they agree, 1 if they differ, and 2 if that could not be told.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--brokers", required=True, metavar="HOSTS")
    add("--prefix", required=True, type=nonempty, help="the pipeline's topic.shadow.prefix")
    add("--topics", required=True, type=re.compile, metavar="REGEX", help="the connector's topics")
    add("--last", type=float, metavar="SECONDS", help="only the newest records; default: all")
    add(
        "--margin",
        type=float,
        default=30,
        metavar="SECONDS",
        help="how far either side may be ahead of the other; default: 30",
    )
    add(
        "--ignore",
        action="append",
        default=[],
        metavar="NAME",
        help="a field or header; repeatable",
    )
    add("--registry", metavar="URL", help="the schema registry, for Avro")
    add("--config", type=Path, metavar="FILE", help="librdkafka properties, as kafka.config.file")
    add("--values", action="store_true", help="print the values that differ, which are row data")
    return parser.parse_args(arguments)


def read_properties(path: Path | None) -> dict[str, str]:
    lines = path.read_text(encoding="utf-8-sig").splitlines() if path else []
    pairs = (line.partition("=") for line in lines if not line.lstrip().startswith(("#", "!")))
    return {name.strip(): value.strip() for name, equals, value in pairs if equals}


def place(record: Record) -> str:
    return f"partition {record.partition} offset {record.offset}"


def describe(difference: Difference, with_values: bool) -> str:
    original, shadow = difference.original, difference.shadow
    if original is None or shadow is None:
        lone = original or shadow
        assert lone is not None
        return f"{place(lone)} is only in the {'original' if original else 'shadow'}"
    fields = (
        f"{path} ({theirs}, not {ours})" if with_values else path
        for path, theirs, ours in difference.fields
    )
    return f"{place(original)} differs from the shadow's {place(shadow)} in {', '.join(fields)}"


def misplaced(outcome: Outcome) -> Iterator[Difference]:
    for original, shadow in outcome.pairs:
        if original.key is not None and original.partition != shadow.partition:
            moved = "partition", str(original.partition), str(shadow.partition)
            yield Difference(original, shadow, (moved,))


def compare(arguments: argparse.Namespace, topics: Topics, out: TextIO) -> int:
    now, prefix = time.time(), arguments.prefix
    names = sorted(
        name
        for name in {name.removeprefix(prefix) for name in topics.partitions}
        if arguments.topics.fullmatch(name) and not name.startswith(HEARTBEATS)
    )
    since = now - arguments.last if arguments.last else None
    shadows = {name: topics.read(prefix + name, since) for name in names}
    times = [record.seconds for records in shadows.values() for record in records]
    if not times:
        raise ShadowError("the shadow's topics have no records; check --prefix and --topics")

    window = Window(min(times) + arguments.margin, now - arguments.margin)
    reader = Reader(arguments.ignore, arguments.registry and registry_at(arguments.registry))
    agreeing = differing = 0
    unproven = []
    for name in names:
        originals = topics.read(name, min(times) - arguments.margin)
        shadow = shadows.pop(name)
        outcome = compare_topic(originals, shadow, reader, window)
        # A time in the future is the application's own, and the window cannot judge it.
        horizon = time.time() + arguments.margin
        if not outcome.pairs and (shadow or any(each.seconds > horizon for each in originals)):
            unproven.append(name)
        if topics.partitions.get(name) == topics.partitions.get(prefix + name):
            outcome.differences += misplaced(outcome)
        print(
            f"{name}: {len(outcome.pairs)} paired, {len(outcome.differences)} differences", file=out
        )
        for difference in outcome.differences[:SHOWN_PER_TOPIC]:
            print(f"  {describe(difference, arguments.values)}", file=out)
        agreeing += len(outcome.pairs)
        differing += len(outcome.differences)

    if not differing and (not agreeing or window.start >= window.end):
        raise ShadowError("the shadow has not run for twice the margin; wait, or lower --margin")
    if not differing and unproven:
        raise ShadowError(f"no record of {', '.join(unproven)} is paired; write more, and wait")
    print(f"{agreeing} records paired, {differing} differences", file=out)
    return DIFFERENT if differing else SAME


def main(command_line: Sequence[str], out: TextIO) -> int:
    arguments = parse_arguments(command_line)
    try:
        properties = read_properties(arguments.config) | {"bootstrap.servers": arguments.brokers}
        with closing(Topics(properties)) as topics:
            return compare(arguments, topics, out)
    except (ShadowError, KafkaException, OSError) as error:
        print(f"tools/compare-shadow: {error}", file=sys.stderr)
        return NOT_COMPARED


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], sys.stdout))
