"""Apache Flink in one JVM, which reads a topic to its end through the DDL that it is given."""

import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

from proof.errors import ProofError
from proof.rows import Row

PROGRAM = Path(__file__).parents[1] / "FlinkReader.java"
STATEMENT = re.compile(r"((?:--[^\n]*|`[^`]*`|'[^']*'|[^;])+);")
ADDITIONS = ("+I", "+U")


class Flink:
    def __init__(self, log: Path) -> None:
        self._log = log
        self._process: subprocess.Popen[str] | None = None

    def close(self) -> None:
        if self._process is not None:
            self._process.communicate()

    def read(self, ddl: str, table: str) -> list[Row]:
        """The rows that are left after all of the table's changes."""
        rows: Counter[str] = Counter()
        for kind, row in self._changes(ddl, table):
            text = json.dumps(row)
            rows[text] += 1 if kind in ADDITIONS else -1
            if rows[text] < 0:
                raise ProofError(f"Flink took back a row that {table} never had: {text}")
        return [json.loads(text) for text in rows.elements()]

    def _changes(self, ddl: str, table: str) -> list[tuple[str, Row]]:
        process = self._process = self._process or self._start()
        assert process.stdin is not None and process.stdout is not None
        request = {"statements": STATEMENT.findall(ddl), "table": table}
        print(json.dumps(request), file=process.stdin, flush=True)
        if not (line := process.stdout.readline()):
            raise ProofError(f"Flink exited; see {self._log}")
        answer = json.loads(line)
        if "error" in answer:
            causes = [cause for cause in answer["error"].splitlines() if cause[:1] != "\t"]
            raise ProofError("\n".join([f"Flink could not read {table} with", ddl, *causes]))
        return [(kind, row) for kind, row in answer["changes"]]

    def _start(self) -> subprocess.Popen[str]:
        flags = ["-Xmx1g", "-XX:TieredStopAtLevel=1", f"-Djava.io.tmpdir={self._log.parent}"]
        with self._log.open("w") as log:
            return subprocess.Popen(
                ["java", *flags, "-cp", f"{os.environ['FLINK_LIB']}/*", PROGRAM],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                encoding="utf-8",
            )
