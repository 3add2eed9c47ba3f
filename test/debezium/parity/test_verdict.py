"""Shows that the comparison can fail: each test spoils a correct copy of some records."""

import unittest
from dataclasses import replace

from parity.case import Case
from parity.census import Implied
from parity.difference import Deliberate
from parity.record import Record
from parity.verdict import judge

CASE = Case("test", "")
ENVELOPE = (
    '{"schema":{"type":"struct","fields":[{"type":"int32","field":"id"}]},"payload":'
    '{"before":null,"after":{"id":%d,"ts_ms":1700000000000,"price":1.50,"list":[1,2],'
    '"hstore_map":{"a":"1","b":"2"}},"source":{"version":"3.7.1.Final","ts_ms":1700000000001,'
    '"snapshot":"%s","txId":7,"lsn":100,"xmin":null},"op":"%s","ts_ms":1700000000002}}'
)


def record(number: int, in_snapshot: bool) -> Record:
    value = ENVELOPE % ((number, "first", "r") if in_snapshot else (number, "false", "c"))
    headers = (("one", b"1"), ("two", None))
    key = b'{"id":%d}' % number
    return Record("x.items", 0, number, 0, key, value.encode(), headers, in_snapshot)


RECORDS = [record(0, True), record(1, True), record(2, False), record(3, False)]
IMPLIED = Implied(snapshot_rows=2, changes=2)
SNAPSHOT_ROW, CHANGE = 0, 3


def changed(index: int, new: Record) -> list[Record]:
    return [*RECORDS[:index], new, *RECORDS[index + 1 :]]


def edited(index: int, old: bytes, new: bytes) -> list[Record]:
    value = RECORDS[index].value
    assert value and old in value
    return changed(index, replace(RECORDS[index], value=value.replace(old, new)))


def fields(ours: list[Record], case: Case = CASE) -> list[str]:
    return [found.field for found in judge(case, IMPLIED, RECORDS, ours, True).mismatches]


class VerdictTest(unittest.TestCase):
    def test_a_copy_passes(self) -> None:
        self.assertTrue(judge(CASE, IMPLIED, RECORDS, RECORDS, True).has_passed)

    def test_every_byte_counts_but_the_masked(self) -> None:
        value = RECORDS[CHANGE].value
        assert value
        unnoticed = bytearray()
        for index, byte in enumerate(value):
            spoiled = value[:index] + bytes([byte ^ 2]) + value[index + 1 :]
            if not fields(changed(CHANGE, replace(RECORDS[CHANGE], value=spoiled))):
                unnoticed.append(byte)
        self.assertEqual(unnoticed, b"371Final" + b"1700000000002")

    def test_equal_data_in_other_bytes_differs(self) -> None:
        self.assertEqual(fields(edited(CHANGE, b"1.50", b"1.5")), ["value.after.price"])
        self.assertEqual(fields(edited(CHANGE, b"[1,2]", b"[1, 2]")), ["value.after.list[1]"])
        reordered = edited(CHANGE, b'"txId":7,"lsn":100', b'"lsn":100,"txId":7')
        self.assertEqual(fields(reordered), ["value.source"])

    def test_positions_are_masked_only_in_snapshots(self) -> None:
        self.assertEqual(fields(edited(SNAPSHOT_ROW, b":100", b":101")), [])
        self.assertEqual(fields(edited(CHANGE, b":100", b":101")), ["value.source.lsn"])
        self.assertEqual(fields(edited(SNAPSHOT_ROW, b"first", b"last")), [])
        self.assertEqual(
            fields(edited(SNAPSHOT_ROW, b"first", b"false")), ["value.source.snapshot"]
        )

    def test_hash_order_excuses_only_order(self) -> None:
        self.assertEqual(fields(edited(CHANGE, b'"a":"1","b":"2"', b'"b":"2","a":"1"')), [])
        self.assertTrue(fields(edited(CHANGE, b'"a":"1","b":"2"', b'"b":"1","a":"2"')))
        self.assertTrue(fields(edited(CHANGE, b"[1,2]", b"[2,1]")))

    def test_the_rest_of_a_record_counts(self) -> None:
        original = RECORDS[CHANGE]
        for spoiled, expected in [
            (replace(original, partition=1), "partition"),
            (replace(original, topic="x.other"), "record"),
            (replace(original, key=b'{"id": 3}'), "record"),
            (replace(original, value=None), "value"),
            (replace(original, headers=original.headers[::-1]), "headers"),
            (replace(original, headers=(("one", b"1"), ("two", b""))), "headers.two"),
            (replace(original, offset=-1), "order"),
        ]:
            self.assertIn(expected, fields(changed(CHANGE, spoiled)))

    def test_snapshot_rows_have_no_order(self) -> None:
        self.assertEqual(fields(changed(1, replace(RECORDS[1], offset=-1))), [])

    def test_a_repeat_differs(self) -> None:
        self.assertEqual(fields([*RECORDS, replace(RECORDS[CHANGE], offset=9)]), ["record"])

    def test_agreeing_on_too_little_fails(self) -> None:
        for records in ([], RECORDS[1:], RECORDS[:-1]):
            self.assertFalse(judge(CASE, IMPLIED, records, records, True).has_passed)

    def test_a_deliberate_difference_must_be_exactly_so(self) -> None:
        excuse = Deliberate("items", '{"id":3}', "value.after.price", "1.50", "2")
        case = replace(CASE, deliberate=(excuse,))
        self.assertTrue(
            judge(case, IMPLIED, RECORDS, edited(CHANGE, b"1.50", b"2"), True).has_passed
        )
        self.assertTrue(fields(edited(CHANGE, b"1.50", b"3"), case))
        self.assertTrue(fields(edited(CHANGE - 1, b"1.50", b"2"), case))
        self.assertFalse(judge(case, IMPLIED, RECORDS, RECORDS, True).has_passed)
