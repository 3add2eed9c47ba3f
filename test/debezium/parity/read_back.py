"""Checks that Connect's JsonConverter reads our records, and loses nothing in doing so.

It turns a value of the wrong type into a zero without complaint, so what it read is written out
again and compared as data.
"""

import json
import struct
import subprocess
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from parity.errors import CaseError
from parity.record import Record
from support.kafka import kafka_class_path

PROGRAM = Path(__file__).parents[1] / "ReadBack.java"
# JsonConverter writes these floats as strings, as we do, and reads each back as 0.0.
NON_FINITE = ("NaN", "Infinity", "-Infinity")
JVM_FLAGS = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.apache.logging.log4j.level=OFF"]


def read_back_problems(records: Sequence[Record]) -> list[str]:
    documents = [
        (record.topic, data) for record in records for data in (record.key, record.value) if data
    ]
    result = subprocess.run(
        ["java", *JVM_FLAGS, "-cp", kafka_class_path(), PROGRAM],
        input=b"".join(b64encode(data) + b"\n" for _, data in documents),
        capture_output=True,
    )
    answers = result.stdout.decode(errors="replace").splitlines()
    if result.returncode != 0 or len(answers) != len(documents):
        raise CaseError(f"{PROGRAM.name} failed: {result.stderr.decode()}")

    problems = {}
    for (topic, data), answer in zip(documents, answers, strict=True):
        outcome, _, detail = answer.partition(" ")
        if outcome != "ok":
            problems[topic, detail] = f"JsonConverter cannot read {topic}: {detail}"
            continue
        written, read = json.loads(data), json.loads(b64decode(detail))
        for path, before, after in losses(
            "", written["schema"], written["payload"], read["payload"]
        ):
            problems[topic, path] = (
                f"JsonConverter reads {before!r} as {after!r}: {path} in {topic}"
            )
    return list(problems.values())


def losses(path: str, schema: Any, written: Any, read: Any) -> Iterator[tuple[str, Any, Any]]:
    kind = schema["type"]
    if kind == "struct" and isinstance(written, dict) and written.keys() == (read or {}).keys():
        for field in schema["fields"]:
            name = field["field"]
            yield from losses(f"{path}.{name}".lstrip("."), field, written[name], read[name])
    elif kind == "array" and isinstance(written, list) and len(written) == len(read):
        for item, read_item in zip(written, read, strict=True):
            yield from losses(path + "[]", schema["items"], item, read_item)
    elif comparable(kind, written) != comparable(kind, read):
        yield path, written, read


def comparable(kind: str, value: Any) -> Any:
    """Java may print other digits for the same floating-point number."""
    if kind in ("float", "double") and value in NON_FINITE:
        return comparable(kind, 0.0)
    if kind in ("float", "double") and type(value) in (int, float):
        return struct.pack("f" if kind == "float" else "d", value)
    return type(value), value
