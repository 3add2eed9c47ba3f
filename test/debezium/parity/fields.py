"""Narrows a difference between two texts down to the JSON fields that hold it.

Texts that differ always yield a field, at worst the whole, unless hash order is all there is.
"""

from collections.abc import Iterator

from parity import json_text
from parity.difference import ABSENT, KAFKA_NULL
from parity.hash_order import differ_only_in_hash_order

FieldDifference = tuple[str, str, str]


def differing_fields(
    field: str, debezium: str | None, ours: str | None
) -> Iterator[FieldDifference]:
    if debezium == ours:
        return
    if debezium is None or ours is None:
        yield (
            field,
            KAFKA_NULL if debezium is None else debezium,
            KAFKA_NULL if ours is None else ours,
        )
    elif not differ_only_in_hash_order(field, debezium, ours):
        their_parts, our_parts = labelled_parts(debezium), labelled_parts(ours)
        if their_parts and our_parts and is_same_shape(debezium, their_parts, our_parts):
            for label in their_parts | our_parts:
                yield from differing_fields(
                    path(field, label, debezium),
                    their_parts.get(label, ABSENT),
                    our_parts.get(label, ABSENT),
                )
        else:
            yield field, debezium, ours


def labelled_parts(text: str) -> dict[str, str] | None:
    """The items of an array go by their index, or in a schema by their field's name."""
    parts = json_text.split(text) or []
    labelled = {
        part.label or f"[{json_text.members(part.value).get('field', index)}]": part.value
        for index, part in enumerate(parts)
    }
    return labelled if len(labelled) == len(parts) else None


def is_same_shape(text: str, theirs: dict[str, str], ours: dict[str, str]) -> bool:
    """Whether the parts that both have are in the same order."""
    if text[0] == "[" and "[0]" in theirs and len(theirs) != len(ours):
        return False
    shared = [label for label in theirs if label in ours]
    return bool(shared) and shared == [label for label in ours if label in theirs]


def path(parent: str, label: str, parent_text: str) -> str:
    if label.startswith("["):
        return parent + label.replace('"', "")
    name = json_text.Part(label, "").name
    # A field has the same path with and without schemas.
    return parent if name == "payload" and json_text.is_wrapped(parent_text) else f"{parent}.{name}"
