"""The start and end of a program that scripts/lib/harness.sh runs."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import psycopg

from support.errors import ServerError


def run_program(name: str, main: Callable[[Path], bool], *errors: type[Exception]) -> NoReturn:
    """Calls main with the directory for its data and logs. It returns whether it has passed.

    A server's error, or one of the given kinds, is printed without a traceback. The harness ends
    every process that is left.
    """
    expected: tuple[type[Exception], ...] = (ServerError, psycopg.Error, *errors)
    try:
        sys.exit(0 if main(Path(os.environ["HARNESS_RUN_DIR"])) else 1)
    except expected as error:
        sys.exit(f"{name}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
