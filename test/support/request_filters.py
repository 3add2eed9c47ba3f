"""Runs a proxy for a TAP test, with one of these filters on the requests that pass through it.

Usage: python -m support.request_filters PORT BROKER_PORT FILTER [TOPIC...]

It prints "listening" once it is, and runs until it is killed.
"""

import signal
import struct
import sys
from collections.abc import Callable

from support.proxy import Proxy, RequestFilter

PRODUCE = 0
FIRST_COMPACT_PRODUCE_VERSION = 9
CREATE_TOPICS = 19
# In these versions, validate_only is the request's last byte.
CREATE_TOPICS_VERSIONS = range(1, 5)


def drop(*topics: str) -> RequestFilter:
    """Drops the requests that name any of the topics."""
    return lambda request: [] if any(t.encode() in request for t in topics) else [request]


class DryRun:
    """Makes a dry run of the first request to create the topic, and prints "dry run".

    The client is told that the topic was created, and then finds none, as if it had been deleted at
    once.
    """

    def __init__(self, topic: str) -> None:
        self.name = topic.encode()
        self.is_spent = False

    def __call__(self, request: bytes) -> list[bytes]:
        api, version = struct.unpack_from(">hh", request)
        if self.is_spent or api != CREATE_TOPICS or self.name not in request:
            return [request]
        assert version in CREATE_TOPICS_VERSIONS
        self.is_spent = True
        print("dry run", flush=True)
        return [request[:-1] + b"\x01"]


class Overtake:
    """Has the broker turn down one batch, in a way that is worth a retry, and take the next.

    It holds the topic's produce requests until two are for one partition, and renames the topic in
    the first of those. It then prints "sprung", and passes everything on.

    A produce request for the second topic, if one is given, ends the holding too. Nothing is then
    renamed, and it prints "disarmed".
    """

    def __init__(self, topic: str, disarming_topic: str = "") -> None:
        self.name = topic.encode()
        self.disarming_name = disarming_topic.encode()
        self.held: dict[int, bytes] = {}
        self.is_spent = False

    def __call__(self, request: bytes) -> list[bytes]:
        api, version = struct.unpack_from(">hh", request)
        if self.is_spent or api != PRODUCE:
            return [request]
        if self.disarming_name and self.disarming_name in request:
            return self._let_go(request, "disarmed")
        if self.name not in request:
            return [request]
        count_size = 1 if version >= FIRST_COMPACT_PRODUCE_VERSION else 4
        (partition,) = struct.unpack_from(">i", request.partition(self.name)[2], count_size)
        if partition not in self.held:
            self.held[partition] = request
            return []
        self.held[partition] = self.held[partition].replace(self.name, self.name[:-1] + b"-", 1)
        return self._let_go(request, "sprung")

    def _let_go(self, last_request: bytes, outcome: str) -> list[bytes]:
        self.is_spent = True
        print(outcome, flush=True)
        return [*self.held.values(), last_request]


FILTERS: dict[str, Callable[..., RequestFilter]] = {
    "drop": drop,
    "dry-run": DryRun,
    "overtake": Overtake,
}


def main(port: str, broker_port: str, name: str, *topics: str) -> None:
    Proxy(int(broker_port), int(port), FILTERS[name](*topics))
    print("listening", flush=True)
    signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
