"""Keeps a case's records in files, to be read by eye or replayed in place of Debezium."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from parity.capture import Capture
from parity.case import Case
from parity.errors import CaseError
from parity.record import Record


def save(directory: Path, case: Case, capture: Capture) -> None:
    directory /= case.name
    directory.mkdir(exist_ok=True)
    if capture.debezium is not None:
        for name, text in inputs(case, capture).items():
            (directory / name).write_text(text, encoding="utf-8")
        write_records(directory / "debezium.jsonl", capture.debezium)
    if capture.ours is not None:
        write_records(directory / "outbox_cdc.jsonl", capture.ours)


def load_debezium(directory: Path, case: Case, capture: Capture) -> list[Record]:
    directory /= case.name
    for name, text in inputs(case, capture).items():
        if not (directory / name).exists() or (directory / name).read_bytes() != text.encode():
            raise CaseError(f"{directory} has no records of this case as it is now; use --record")
    return read_records(directory / "debezium.jsonl")


def inputs(case: Case, capture: Capture) -> dict[str, str]:
    return {
        "workload.sql": case.script,
        "connector.json": json.dumps(capture.connector_config, indent=2) + "\n",
    }


def write_records(path: Path, records: Sequence[Record]) -> None:
    in_order = sorted(records, key=lambda record: (record.topic, record.partition, record.offset))
    lines = (json.dumps(asdict(record), default=to_text) + "\n" for record in in_order)
    path.write_text("".join(lines))


def read_records(path: Path) -> list[Record]:
    return [to_record(json.loads(line)) for line in path.read_text().splitlines()]


def to_record(fields: dict[str, Any]) -> Record:
    raw: dict[str, Any] = {
        "key": to_bytes(fields["key"]),
        "value": to_bytes(fields["value"]),
        "headers": tuple((name, to_bytes(value)) for name, value in fields["headers"]),
    }
    return Record(**(fields | raw))


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def to_bytes(text: str | None) -> bytes | None:
    return None if text is None else text.encode(errors="surrogateescape")
