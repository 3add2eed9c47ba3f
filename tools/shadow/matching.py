"""Pairs a topic's records with its shadow's, key by key and in order."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import zip_longest

from shadow.content import Content, Fields, Reader
from shadow.topics import Record

ABSENT = "(absent)"


@dataclass(frozen=True)
class Window:
    """In it, each side must have all that the other has. Outside, one may have been ahead."""

    start: float
    end: float


@dataclass(frozen=True)
class Difference:
    original: Record | None
    shadow: Record | None
    # The path, the original's text and the shadow's.
    fields: tuple[tuple[str, str, str], ...] = ()


@dataclass
class Outcome:
    pairs: list[tuple[Record, Record]] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)


def by_key(records: Sequence[Record], reader: Reader) -> dict[Fields, list[tuple[Content, Record]]]:
    keyed = defaultdict(list)
    for record in records:
        content = reader.content(record)
        keyed[content.key].append((content, record))
    # Records without a key are spread over the partitions, and have no order.
    for entries in keyed.values():
        if entries[0][1].key is None:
            entries.sort(key=lambda entry: entry[0].rest)
    return keyed


def differing_fields(original: Content, shadow: Content) -> tuple[tuple[str, str, str], ...]:
    theirs, ours = dict(original.rest), dict(shadow.rest)
    found = tuple(
        (path, theirs.get(path, ABSENT), ours.get(path, ABSENT))
        for path in theirs | ours
        if theirs.get(path) != ours.get(path)
    )
    return found or (("the order of fields", "", ""),)


class Spans:
    """Whatever lies between two paired records of a partition needs a pair too."""

    def __init__(self, paired: Sequence[Record], window: Window) -> None:
        self._window = window
        self._spans: dict[int, tuple[int, int]] = {}
        for record in paired:
            first, last = self._spans.get(record.partition, (record.offset, record.offset))
            self._spans[record.partition] = min(first, record.offset), max(last, record.offset)

    def covers(self, record: Record | None) -> bool:
        if record is None:
            return False
        first, last = self._spans.get(record.partition, (0, -1))
        return first < record.offset < last or (
            self._window.start <= record.seconds <= self._window.end
        )


def align(
    theirs: list[tuple[Content, Record]], ours: list[tuple[Content, Record]], outcome: Outcome
) -> Iterator[Difference]:
    """From the newest back, since the original also has records from before the shadow began."""
    theirs, ours = theirs[::-1], ours[::-1]
    matcher = SequenceMatcher(None, [c for c, _ in theirs], [c for c, _ in ours], autojunk=False)
    for tag, i, i_end, j, j_end in matcher.get_opcodes():
        for original, shadow in zip_longest(theirs[i:i_end], ours[j:j_end]):
            if original is None or shadow is None:
                yield Difference(original and original[1], shadow and shadow[1])
            elif tag == "equal":
                outcome.pairs.append((original[1], shadow[1]))
            else:
                yield Difference(original[1], shadow[1], differing_fields(original[0], shadow[0]))


def is_conflict(difference: Difference, window: Window) -> bool:
    """Whether both sides have a record at this place in a key's history, and the two differ.

    Being ahead cannot explain that, however new they are. It can at the run's start, where the
    shadow never had the original, and for records without a key, which have no such place.
    """
    original = difference.original
    return (
        original is not None
        and difference.shadow is not None
        and original.key is not None
        and original.seconds >= window.start
    )


def compare_topic(
    originals: Sequence[Record], shadows: Sequence[Record], reader: Reader, window: Window
) -> Outcome:
    outcome = Outcome()
    theirs, ours = by_key(originals, reader), by_key(shadows, reader)
    unpaired = [
        difference
        for key in theirs | ours
        for difference in align(theirs.get(key, []), ours.get(key, []), outcome)
    ]
    their_spans = Spans([original for original, _ in outcome.pairs], window)
    our_spans = Spans([shadow for _, shadow in outcome.pairs], window)
    outcome.differences = [
        each
        for each in unpaired
        if their_spans.covers(each.original)
        or our_spans.covers(each.shadow)
        or is_conflict(each, window)
    ]
    return outcome
