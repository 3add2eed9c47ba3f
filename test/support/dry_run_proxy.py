"""Stands before a broker, and makes a dry run of the first request to create the given topic.

The client is told that the topic was created, and then finds none, as if it was deleted at once.
"""

import asyncio
import struct
import sys

from support.kafka_proxy import serve

CREATE_TOPICS = 19
# In these, validate_only is the request's last byte.
VERSIONS = range(1, 5)


def main(port: str, broker_port: str, topic: str) -> None:
    has_acted = False

    def requests_to_pass_on(request: bytes) -> list[bytes]:
        nonlocal has_acted
        api, version = struct.unpack_from(">hh", request)
        if has_acted or api != CREATE_TOPICS or topic.encode() not in request:
            return [request]
        assert version in VERSIONS
        has_acted = True
        print("dry run", flush=True)
        return [request[:-1] + b"\x01"]

    asyncio.run(serve(int(port), int(broker_port), requests_to_pass_on))


if __name__ == "__main__":
    main(*sys.argv[1:])
