"""What a record says, without the parts in which two correct runs differ."""

import io
import json
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import fastavro

from shadow.topics import PATIENCE_SECONDS, Record

CLOCKS = ("ts_ms", "ts_us", "ts_ns")
# Flattening copies the envelope's clocks under these names.
ALWAYS_IGNORED = (*(f"__{clock}" for clock in CLOCKS), "__debezium.context.runId")
WIRE_PREFIX_SIZE = 5

# Each leaf's path and text, in the record's own order.
Fields = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Number:
    """1.0 and 1.00 are different bytes."""

    digits: str


@dataclass(frozen=True)
class Content:
    key: Fields
    rest: Fields


def registry_at(url: str) -> Callable[[int], str]:
    @cache
    def schema_text(schema_id: int) -> str:
        address = f"{url.rstrip('/')}/schemas/ids/{schema_id}"
        with urllib.request.urlopen(address, timeout=PATIENCE_SECONDS) as response:
            return str(json.load(response)["schema"])

    return schema_text


class Reader:
    def __init__(self, ignored: Sequence[str], registry: Callable[[int], str] | None) -> None:
        self._ignored = {*ALWAYS_IGNORED, *ignored}
        self._registry = registry

    def content(self, record: Record) -> Content:
        """The very bytes count too, wherever nothing has to be left out of them."""
        value = self._parse(record.value)
        whole = tuple(leaves("value", value, set()))
        drop_clocks(unwrap(value))
        fields = tuple(leaves("value", value, self._ignored))
        if fields == whole and not self._registry:
            fields += (("value bytes", repr(record.value)),)
        headers = [(name, data) for name, data in record.headers if name not in self._ignored]
        return Content(
            tuple(leaves("key", self._parse(record.key), set())),
            (
                ("key bytes", repr(record.key)),
                *fields,
                *((f"header {name}", repr(data)) for name, data in headers),
            ),
        )

    def _parse(self, data: bytes | None) -> Any:
        if data is None:
            return None
        if self._registry and len(data) >= WIRE_PREFIX_SIZE and data[0] == 0:
            schema = json.loads(self._registry(int.from_bytes(data[1:WIRE_PREFIX_SIZE], "big")))
            datum = fastavro.schemaless_reader(io.BytesIO(data[WIRE_PREFIX_SIZE:]), schema, None)
            return {"schema": schema, "payload": datum}
        try:
            parsed = json.loads(data, parse_float=Number, parse_int=Number)
        except ValueError:
            return data
        return data if parsed is None else parsed


def unwrap(value: Any) -> Any:
    is_wrapped = isinstance(value, dict) and list(value) == ["schema", "payload"]
    return value["payload"] if is_wrapped else value


def drop_clocks(value: Any) -> None:
    if not isinstance(value, dict):
        return
    if "op" in value and isinstance(source := value.get("source"), dict):
        for clock in CLOCKS:
            value.pop(clock, None)
        source.pop("version", None)
        # It is the previous commit and source.lsn, and each side starts without the first.
        source.pop("sequence", None)
    if value.get("status") == "END" and isinstance(value.get("data_collections"), list):
        value["data_collections"].sort(key=repr)


def leaves(path: str, value: Any, ignored: set[str]) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for name, member in value.items():
            if name not in ignored:
                yield from leaves(f"{path}.{name}", member, ignored)
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from leaves(f"{path}[{index}]", item, ignored)
    else:
        yield path, value.digits if isinstance(value, Number) else repr(value)
