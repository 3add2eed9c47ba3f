"""Runs the checks that are named."""

import sys
from collections.abc import Callable
from pathlib import Path

from proof import flink_modes, json_schemas, walk_through
from proof.errors import ProofError
from proof.rig import Rig, open_rig
from support.errors import ServerError
from support.program import run_program

CHECKS: dict[str, Callable[[Rig], None]] = {
    "warehouse": walk_through.run,
    "flink-modes": flink_modes.run,
    "json-schema": json_schemas.run,
}


def main(run_dir: Path) -> bool:
    failed = []
    with open_rig(run_dir) as rig:
        for name in sys.argv[1:]:
            print(f"== {name}")
            try:
                CHECKS[name](rig)
            except (ProofError, ServerError) as error:
                print(f"FAILED: {error}")
                failed.append(name)
    print(f"== failed: {', '.join(failed)}" if failed else "== all checks passed")
    return not failed


if __name__ == "__main__":
    run_program("test/downstream/run", main)
