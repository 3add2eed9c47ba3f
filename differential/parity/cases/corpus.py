"""The scripts in differential/corpus."""

from pathlib import Path

CORPUS_DIR = Path(__file__).parents[2] / "corpus"


def corpus(name: str, **variables: str) -> str:
    settings = "".join(f"\\set {variable} {value}\n" for variable, value in variables.items())
    return settings + (CORPUS_DIR / f"{name}.sql").read_text(encoding="utf-8")
