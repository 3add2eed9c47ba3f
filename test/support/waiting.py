"""Waiting for conditions."""

import time
from collections.abc import Callable

from support.errors import ServerError

POLL_SECONDS = 0.05
PATIENCE_SECONDS = 180


def wait_until(
    what: str, condition: Callable[[], object], poll_seconds: float = POLL_SECONDS
) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise ServerError(f"waited {PATIENCE_SECONDS} s for {what}")
        time.sleep(poll_seconds)
