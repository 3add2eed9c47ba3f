"""A loopback proxy before one broker. It filters requests, holds back traffic and cuts links."""

import select
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress

from support.ports import HOST

RESET_ON_CLOSE = struct.pack("ii", 1, 0)
READ_SIZE = 256 * 1024

# Takes a request without its length, and returns those that the broker is to get in its place.
RequestFilter = Callable[[bytes], list[bytes]]

# Takes what one read has brought from the broker, and returns what the client is to get.
ReplyFilter = Callable[[bytes], bytes]


def in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def was_reset(connection: socket.socket) -> bool:
    poll = select.poll()
    poll.register(connection, select.POLLERR)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))


def read_requests(client: socket.socket) -> Iterator[bytes]:
    """Ends with the connection. A request that is cut short is dropped, as a broker would."""
    with client.makefile("rb") as stream:
        while len(prefix := stream.read(4)) == 4:
            size = int.from_bytes(prefix)
            if len(request := stream.read(size)) < size:
                break
            yield request


class Link:
    """One client's connection, and the one to the broker that was opened for it."""

    def __init__(self, client: socket.socket, broker: socket.socket) -> None:
        self._client = client
        self._broker = broker
        self.loses_replies = False
        self.requests_flow = threading.Event()
        self.requests_flow.set()
        for end in (client, broker):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)

    def run(self, request_filter: RequestFilter, reply_filter: ReplyFilter) -> None:
        replies = in_background(self._copy_replies, reply_filter)
        with suppress(OSError):
            for request in read_requests(self._client):
                self.requests_flow.wait()
                # What is held stands for bytes that the sender's kernel is still retransmitting.
                # It goes on with that after a close, and gives up after a reset.
                if was_reset(self._client):
                    break
                for each in request_filter(request):
                    self._broker.sendall(len(each).to_bytes(4) + each)
        with suppress(OSError):
            self._broker.shutdown(socket.SHUT_WR)
        replies.join()

    def cut(self) -> None:
        for end in (self._client, self._broker):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _copy_replies(self, reply_filter: ReplyFilter) -> None:
        with suppress(OSError):
            while data := self._broker.recv(READ_SIZE):
                if not self.loses_replies:
                    self._client.sendall(reply_filter(data))
        with suppress(OSError):
            self._client.shutdown(socket.SHUT_RDWR)


class Proxy:
    def __init__(
        self,
        broker_port: int,
        port: int = 0,
        request_filter: RequestFilter = lambda r: [r],
        reply_filter: ReplyFilter = lambda r: r,
    ) -> None:
        """Listens at once. The filter sees the requests of all connections, one at a time."""
        self._request_filter = request_filter
        self._reply_filter = reply_filter
        self._broker = (HOST, broker_port)
        self._listener = socket.create_server((HOST, port))
        self.port: int = self._listener.getsockname()[1]
        self._links: set[Link] = set()
        self._lock = threading.Lock()
        self._is_refusing = False
        in_background(self._accept)

    def cut(self) -> None:
        """New connections are refused too."""
        with self._lock:
            self._is_refusing = True
            for link in self._links:
                link.cut()

    def delay_requests(self) -> None:
        """New connections overtake the old, as they do when a network partition heals."""
        with self._lock:
            for link in self._links:
                link.requests_flow.clear()

    def lose_replies(self) -> None:
        """The broker does what it is asked, and the client never learns of it."""
        with self._lock:
            for link in self._links:
                link.loses_replies = True

    def restore(self) -> None:
        with self._lock:
            self._is_refusing = False
            for link in self._links:
                link.requests_flow.set()
                if link.loses_replies:
                    link.cut()

    def _filter(self, request: bytes) -> list[bytes]:
        with self._lock:
            return self._request_filter(request)

    def _accept(self) -> None:
        while True:
            in_background(self._serve, self._listener.accept()[0])

    def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError), socket.create_connection(self._broker) as broker:
            link = Link(client, broker)
            with self._lock:
                if self._is_refusing:
                    return
                self._links.add(link)
            link.run(self._filter, self._reply_filter)
            with self._lock:
                self._links.remove(link)
