"""Ports on loopback for servers that may stop and start again."""

import random
import socket
from contextlib import suppress

HOST = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    """Below the ephemeral range, so that no connection takes one while its server is down."""
    ports: set[int] = set()
    while len(ports) < count:
        port = random.SystemRandom().randrange(20000, 32000)
        with suppress(OSError), socket.create_server((HOST, port)):
            ports.add(port)
    return list(ports)
