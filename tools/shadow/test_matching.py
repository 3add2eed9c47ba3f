"""Each kind of difference is found, and the ragged ends of a run are not taken for one."""

import contextlib
import io
import json
import time
import unittest
from dataclasses import replace
from unittest.mock import Mock

import fastavro

from shadow import __main__ as command
from shadow.content import Reader
from shadow.matching import Outcome, Window, compare_topic
from shadow.topics import Record, ShadowError

WINDOW = Window(2, 7)
AVRO_SCHEMA = {
    "type": "record",
    "name": "Row",
    "fields": [{"name": "n", "type": "long"}, {"name": "__ts_ms", "type": "long"}],
}


def change(number: int, clock: int = 0, amount: str = "1.0") -> Record:
    value = (
        f'{{"after":{{"n":{number},"amount":{amount},"ts_ms":5}},"op":"u","ts_ms":{clock},'
        f'"source":{{"version":"{clock}","lsn":{number}}}}}'
    )
    headers = (("__debezium.context.runId", str(clock)),)
    return Record(0, number, number, b"%d" % (number % 2), value.encode(), headers)


def run(numbers: range | list[int], clock: int = 0) -> list[Record]:
    return [replace(change(number, clock), offset=at) for at, number in enumerate(numbers)]


def compare(originals: list[Record], shadows: list[Record]) -> Outcome:
    return compare_topic(originals, shadows, Reader([], None), WINDOW)


def lone_seconds(outcome: Outcome) -> list[tuple[float | None, float | None]]:
    return [
        (d.original.seconds if d.original else None, d.shadow.seconds if d.shadow else None)
        for d in outcome.differences
    ]


class NewestRecordsTest(unittest.TestCase):
    def test_a_pair_that_differs_after_the_window(self) -> None:
        shadows = [*run(range(9)), change(9, amount="2.0")]
        self.assertEqual(lone_seconds(compare(run(range(10)), shadows)), [(9, 9)])

    def test_an_original_from_before_the_run_is_not_paired_with_a_new_shadow(self) -> None:
        self.assertEqual(compare([change(1)], [change(9)]).differences, [])


class VerdictTest(unittest.TestCase):
    """The run began long ago, and only its start has records."""

    first = replace(change(1), seconds=time.time() - 600)

    def verdict(self, order: Record, shadows: list[Record], prefix: str = "s.") -> int:
        records = {"users": [self.first], "s.users": [self.first], "orders": [order]}
        records["s.orders"] = shadows
        topics = Mock(partitions=dict.fromkeys(records, 1), read=lambda name, _: records[name])
        arguments = command.parse_arguments(["--brokers=", f"--prefix={prefix}", "--topics=.*"])
        return command.compare(arguments, topics, io.StringIO())

    def test_pairs_at_the_start_count(self) -> None:
        self.assertEqual(self.verdict(self.first, [self.first]), command.SAME)

    def test_a_topic_with_no_pair_is_not_passed(self) -> None:
        with self.assertRaisesRegex(ShadowError, "no record of orders"):
            self.verdict(self.first, [replace(self.first, value=b"other")])

    def test_nor_is_one_that_is_dated_in_the_future(self) -> None:
        with self.assertRaisesRegex(ShadowError, "no record of orders"):
            self.verdict(replace(self.first, seconds=time.time() + 3600), [])

    def test_an_empty_prefix(self) -> None:
        with self.assertRaises(SystemExit), contextlib.redirect_stderr(io.StringIO()):
            self.verdict(self.first, [], prefix="")


class MatchingTest(unittest.TestCase):
    def test_clocks_and_ends_do_not_count(self) -> None:
        outcome = compare(run(range(9)), run(range(1, 10), clock=1))
        self.assertEqual((len(outcome.pairs), outcome.differences), (8, []))

    def test_a_lost_record(self) -> None:
        self.assertEqual(lone_seconds(compare(run(range(5)), run([0, 1, 2, 4]))), [(3, None)])

    def test_a_loss_within_the_margin_between_pairs(self) -> None:
        self.assertEqual(lone_seconds(compare(run(range(3)), run([0, 2]))), [(1, None)])

    def test_a_missing_topic(self) -> None:
        self.assertEqual(len(compare(run(range(10)), []).differences), 6)

    def test_a_repeat(self) -> None:
        self.assertEqual(lone_seconds(compare(run([3, 4]), run([3, 3, 4]))), [(None, 3)])

    def test_another_order(self) -> None:
        self.assertTrue(compare(run([2, 4, 6]), run([2, 6, 4])).differences)

    def test_other_digits(self) -> None:
        [found] = compare([change(3)], [change(3, amount="1.00")]).differences
        self.assertEqual(found.fields, (("value.after.amount", "1.0", "1.00"),))

    def test_other_blanks_in_a_payload(self) -> None:
        original, shadow = (replace(change(3), value=v) for v in (b'{"a": 1}', b'{"a":1}'))
        [found] = compare([original], [shadow]).differences
        self.assertEqual([path for path, _, _ in found.fields], ["value bytes"])

    def test_a_column_named_like_a_clock(self) -> None:
        original = change(3)
        assert original.value is not None
        shadow = replace(original, value=original.value.replace(b'"ts_ms":5', b'"ts_ms":6'))
        self.assertTrue(compare([original], [shadow]).differences)

    def test_avro(self) -> None:
        def record(number: int, clock: int) -> list[Record]:
            value = io.BytesIO(b"\0\0\0\0\1")
            value.seek(0, io.SEEK_END)
            fastavro.schemaless_writer(value, AVRO_SCHEMA, {"n": number, "__ts_ms": clock})
            return [replace(change(3), value=value.getvalue())]

        reader = Reader([], lambda _: json.dumps(AVRO_SCHEMA))
        self.assertFalse(compare_topic(record(1, 1), record(1, 2), reader, WINDOW).differences)
        [found] = compare_topic(record(1, 1), record(2, 1), reader, WINDOW).differences
        self.assertEqual(found.fields, (("value.payload.n", "1", "2"),))
