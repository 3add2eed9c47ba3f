"""Cuts JSON text into its parts without rewriting a byte of it.

The text is a record's bytes read as Latin-1, so that each character is one byte.
"""

import json
from collections.abc import Callable
from typing import NamedTuple

WHITESPACE = " \t\r\n"
# Only used to find where a value ends.
SKIPPER = json.JSONDecoder(parse_int=len, parse_float=len, strict=False)


class Part(NamedTuple):
    """A member of an object, or an item of an array, whose label has no name."""

    label: str
    value: str

    @property
    def name(self) -> str:
        return self.label.strip(WHITESPACE + ":")[1:-1]


def split(text: str) -> list[Part] | None:
    """None unless the text is an object or array that join() would give back exactly."""
    if text[:1] + text[-1:] not in ("{}", "[]"):
        return None
    parts, start = [], 1
    try:
        while start < len(text) - 1:
            value_start = start
            if text[0] == "{":
                value_start = text.index(":", skip_value(text, start)) + 1
            end = skip_value(text, value_start)
            parts.append(Part(text[start:value_start], text[value_start:end]))
            start = end + 1
    except ValueError:
        return None
    return parts if join(text, parts) == text else None


def skip_value(text: str, position: int) -> int:
    while text[position] in WHITESPACE:
        position += 1
    return SKIPPER.raw_decode(text, position)[1]


def join(original: str, parts: list[Part]) -> str:
    return original[0] + ",".join(part.label + part.value for part in parts) + original[-1]


def members(text: str | None) -> dict[str, str]:
    """Empty unless the text is an object."""
    parts = split(text) if text and text[0] == "{" else None
    return {part.name: part.value for part in parts or []}


def edit_members(text: str, edit: Callable[[str, str], str]) -> str:
    """Replaces each member's value with edit(name, value)."""
    if text[:1] != "{" or (parts := split(text)) is None:
        return text
    return join(text, [Part(part.label, edit(part.name, part.value)) for part in parts])


def is_wrapped(text: str) -> bool:
    return text.startswith('{"schema":')


def payload(text: str) -> str:
    return members(text).get("payload", text) if is_wrapped(text) else text


def edit_payload(text: str, edit: Callable[[str], str]) -> str:
    if not is_wrapped(text):
        return edit(text)
    return edit_members(text, lambda name, value: edit(value) if name == "payload" else value)
