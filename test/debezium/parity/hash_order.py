"""Java's hash order, which is not copied. The same items, byte for byte, must be there."""

import json
import re

from parity import json_text

# The workloads name their hstore and sparsevec columns so.
HSTORE = re.compile(r"value\.(before|after)\.hstore\w*(\[\d+\])?")
SPARSEVEC = re.compile(r"value\.(before|after)\.sparse\.vector")


def differ_only_in_hash_order(field: str, debezium: str, ours: str) -> bool:
    # An array of hstores keeps its order; its items come here one by one.
    is_hstore = HSTORE.fullmatch(field) and not debezium.startswith("[")
    if not (is_hstore or SPARSEVEC.fullmatch(field)) or sorted(debezium) != sorted(ours):
        return False
    items = sorted_items(debezium)
    return items is not None and items == sorted_items(ours)


def sorted_items(text: str) -> list[json_text.Part] | None:
    parts = json_text.split(json.loads(text) if text[0] == '"' else text)
    return None if parts is None else sorted(parts)


def sort_collections(transaction: str) -> str:
    def sort(name: str, value: str) -> str:
        items = sorted_items(value) if name == "data_collections" else None
        return value if items is None else json_text.join(value, items)

    return json_text.edit_members(transaction, sort)
