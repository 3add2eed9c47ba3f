"""Runs the named checks. test/downstream/run has started PostgreSQL, and ends what is left."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from proof import flink_modes, json_schemas, walk_through
from proof.errors import ProofError
from proof.rig import Rig, open_rig

CHECKS: dict[str, Callable[[Rig], None]] = {
    "warehouse": walk_through.run,
    "flink-modes": flink_modes.run,
    "json-schema": json_schemas.run,
}


def main(names: list[str]) -> int:
    failed = []
    with open_rig(Path(os.environ["HARNESS_RUN_DIR"])) as rig:
        for name in names:
            print(f"== {name}")
            try:
                CHECKS[name](rig)
            except ProofError as error:
                print(f"FAILED: {error}")
                failed.append(name)
    print(f"== failed: {', '.join(failed)}" if failed else "== all checks passed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
