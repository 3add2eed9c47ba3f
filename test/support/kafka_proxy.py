"""Stands before a broker, and lets a test choose which requests reach it."""

import asyncio
import struct
from collections.abc import Callable

Choice = Callable[[bytes], list[bytes]]


async def _pass_on(
    source: asyncio.StreamReader, destination: asyncio.StreamWriter, choose: Choice
) -> None:
    try:
        while True:
            (size,) = struct.unpack(">i", await source.readexactly(4))
            for message in choose(await source.readexactly(size)):
                destination.write(struct.pack(">i", len(message)) + message)
    except (asyncio.IncompleteReadError, ConnectionError):
        destination.close()


async def serve(port: int, broker_port: int, requests_to_pass_on: Choice) -> None:
    """Prints "listening" once it is."""

    async def connect(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_broker, to_broker = await asyncio.open_connection("127.0.0.1", broker_port)
        await asyncio.gather(
            _pass_on(from_client, to_broker, requests_to_pass_on),
            _pass_on(from_broker, to_client, lambda reply: [reply]),
        )

    server = await asyncio.start_server(connect, "127.0.0.1", port)
    print("listening", flush=True)
    await server.serve_forever()
