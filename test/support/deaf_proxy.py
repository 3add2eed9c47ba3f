"""Stands before a broker, and drops the requests that name any of the given topics."""

import asyncio
import sys

from support.kafka_proxy import serve


def main(port: str, broker_port: str, *topics: str) -> None:
    def requests_to_pass_on(request: bytes) -> list[bytes]:
        return [] if any(topic.encode() in request for topic in topics) else [request]

    asyncio.run(serve(int(port), int(broker_port), requests_to_pass_on))


if __name__ == "__main__":
    main(*sys.argv[1:])
