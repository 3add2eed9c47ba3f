"""The scripts in test/debezium/corpus."""

from pathlib import Path

from parity.case import PHASE_SEPARATOR

CORPUS_DIR = Path(__file__).parents[2] / "corpus"


def corpus(name: str, **variables: str) -> str:
    settings = "".join(f"\\set {variable} {value}\n" for variable, value in variables.items())
    parts = (CORPUS_DIR / f"{name}.sql").read_text(encoding="utf-8").split(PHASE_SEPARATOR)
    # Each part runs in a psql of its own.
    return PHASE_SEPARATOR.join(settings + part for part in parts)
