"""Stands before a broker, and has it turn down one batch in a way that is worth a retry.

It holds a topic's produce requests until two are for one partition, and renames the topic in the
first of those. It then prints "sprung", and passes everything on.

With --disarmed-by, a produce request for that other topic ends the holding too. Nothing is then
renamed, and it prints "disarmed".
"""

import argparse
import asyncio
import struct

from support.kafka_proxy import serve

PRODUCE = 0
FIRST_COMPACT_VERSION = 9


class Trap:
    def __init__(self, topic: str, disarming_topic: str | None) -> None:
        self.name = topic.encode()
        self.disarming_name = disarming_topic.encode() if disarming_topic else None
        self.held: dict[int, bytes] = {}
        self.is_spent = False

    def requests_to_pass_on(self, request: bytes) -> list[bytes]:
        api, version = struct.unpack_from(">hh", request)
        if self.is_spent or api != PRODUCE:
            return [request]
        if self.disarming_name and self.disarming_name in request:
            return self._let_go(request, "disarmed")
        if self.name not in request:
            return [request]
        count_size = 1 if version >= FIRST_COMPACT_VERSION else 4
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


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("port", type=int)
    parser.add_argument("broker_port", type=int)
    parser.add_argument("topic")
    parser.add_argument("--disarmed-by", metavar="TOPIC")
    arguments = parser.parse_args()
    trap = Trap(arguments.topic, arguments.disarmed_by)
    asyncio.run(serve(arguments.port, arguments.broker_port, trap.requests_to_pass_on))


if __name__ == "__main__":
    main()
