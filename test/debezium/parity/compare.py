"""Pairs the two sides' records, and finds every difference in them and in their order."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from parity import json_text
from parity.case import SYNC_TABLE, Case
from parity.difference import ABSENT, KAFKA_NULL, Difference
from parity.fields import FieldDifference, differing_fields
from parity.masks import Masked, Masker
from parity.record import Record

POSITION = re.compile(rb'"lsn":(\d+),"xmin"|"status":"\w+","id":"(\d+):')

# A key without its schema, and the number of records with that key so far.
Identity = tuple[str, int]


def compare(
    case: Case, debezium: Sequence[Record], ours: Sequence[Record], same_run: bool
) -> list[Difference]:
    masker = Masker(case, same_run)
    their_topics = by_topic(map(masker.apply, debezium))
    our_topics = by_topic(map(masker.apply, ours))
    return [
        Difference(topic, *map(readable, (key, *found)))
        for topic in sorted(their_topics | our_topics)
        if not is_unconverted_sync_topic(case, topic)
        for key, found in TopicComparison(case, topic, same_run).differences(
            their_topics[topic], our_topics[topic]
        )
    ]


def is_unconverted_sync_topic(case: Case, topic: str) -> bool:
    """Connect applies an outbox's StringConverter to the test's own table too, as Struct{...}."""
    return topic.endswith(SYNC_TABLE) and "key.converter" in case.options


def by_topic(records: Iterable[Masked]) -> defaultdict[str, list[Masked]]:
    topics = defaultdict(list)
    for masked in records:
        topics[masked.record.topic].append(masked)
    return topics


def readable(text: str) -> str:
    return text.encode("latin-1").decode(errors="backslashreplace")


class TopicComparison:
    def __init__(self, case: Case, topic: str, same_run: bool) -> None:
        self._case = case
        self._is_heartbeat = topic == case.heartbeat_topic
        self._is_transactions = topic == case.transaction_topic
        self._keys_are_masked = self._is_transactions and not same_run
        # Otherwise it is the time of sending.
        self._has_timestamps = "table.field.event.timestamp" in case.options and topic.startswith(
            "outbox."
        )

    def differences(
        self, debezium: list[Masked], ours: list[Masked]
    ) -> Iterator[tuple[str, FieldDifference]]:
        theirs, mine = self._identify(debezium), self._identify(ours)
        for identity in theirs | mine:
            for found in self._compare_pair(theirs.get(identity), mine.get(identity)):
                yield identity[0], found
        yield from self._compare_order(theirs, mine)

    def _is_placed(self, masked: Masked) -> bool:
        """A producer sends a record without a key to any partition it likes."""
        return self._case.partitions == 1 or not (masked.key is None or self._keys_are_masked)

    def _is_ordered(self, masked: Masked) -> bool:
        """Snapshot rows are ordered only before the changes of their keys, which pairing checks."""
        is_snapshot_row = masked.record.in_snapshot and not self._is_transactions
        return self._is_placed(masked) and not is_snapshot_row and not self._is_heartbeat

    def _identify(self, records: list[Masked]) -> dict[Identity, Masked]:
        if self._is_heartbeat:
            # How many there are depends on the clock.
            distinct = {(m.record.partition, m.key, m.value, m.headers): m for m in records}
            records = list(distinct.values())
        seen: Counter[str] = Counter()
        identified = {}
        for masked in sorted(records, key=self._pairing_order):
            key = KAFKA_NULL if masked.key is None else json_text.payload(masked.key)
            identified[key, seen[key]] = masked
            seen[key] += 1
        return identified

    def _pairing_order(self, masked: Masked) -> tuple[bool, int, int, str]:
        record = masked.record
        if self._is_placed(masked) and not (masked.key is None and record.in_snapshot):
            return not record.in_snapshot, record.partition, record.offset, ""
        found = None if record.in_snapshot else POSITION.search(record.value or b"")
        position = int(found[1] or found[2]) if found else 0
        return not record.in_snapshot, -1, position, json_text.payload(masked.value or "")

    def _compare_pair(
        self, theirs: Masked | None, ours: Masked | None
    ) -> Iterator[FieldDifference]:
        if theirs is None or ours is None:
            yield "record", summary(theirs), summary(ours)
            return
        yield from differing_fields("key", theirs.key, ours.key)
        yield from differing_fields("value", theirs.value, ours.value)
        yield from compare_headers(theirs, ours)
        # Other key bytes explain another partition.
        if self._is_placed(theirs) and theirs.key == ours.key:
            yield from differing_fields(
                "partition", str(theirs.record.partition), str(ours.record.partition)
            )
        if self._has_timestamps:
            yield from differing_fields(
                "timestamp", str(theirs.record.timestamp), str(ours.record.timestamp)
            )

    def _compare_order(
        self, theirs: dict[Identity, Masked], ours: dict[Identity, Masked]
    ) -> Iterator[tuple[str, FieldDifference]]:
        partitions = defaultdict(list)
        for identity, masked in theirs.items():
            if identity in ours and self._is_ordered(masked):
                partitions[masked.record.partition, ours[identity].record.partition].append(
                    identity
                )
        for identities in partitions.values():
            their_order = sorted(identities, key=lambda each: theirs[each].record.offset)
            our_order = sorted(identities, key=lambda each: ours[each].record.offset)
            for expected, actual in zip(their_order, our_order, strict=True):
                if expected != actual:
                    yield expected[0], ("order", summary(theirs[expected]), summary(ours[actual]))
                    break


def compare_headers(theirs: Masked, ours: Masked) -> Iterator[FieldDifference]:
    their_names, our_names = (",".join(name for name, _ in m.headers) for m in (theirs, ours))
    if their_names != our_names:
        yield "headers", their_names, our_names
        return
    for (name, their_value), (_, our_value) in zip(theirs.headers, ours.headers, strict=True):
        yield from differing_fields(f"headers.{name}", their_value, our_value)


def summary(masked: Masked | None) -> str:
    if masked is None:
        return ABSENT
    if masked.value is None:
        return KAFKA_NULL
    payload = json_text.payload(masked.value)
    members = json_text.members(payload)
    if "op" not in members or "after" not in members:
        return payload
    return " ".join(members.get(name, ABSENT) for name in ("op", "before", "after"))
