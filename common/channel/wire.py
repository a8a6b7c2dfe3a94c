"""TCP connections that carry length-prefixed frames, on a ZeroMQ STREAM socket read from an asyncio loop.

STREAM, because no stranger's byte then reaches libzmq's own protocol code: docs/architecture.md says what
a stranger can do to a ROUTER. The high-water marks bound what libzmq holds for each connection.
"""

import asyncio
import time
from collections.abc import Callable

import zmq

from ..errors import ProtocolError
from .noise import MAX_MESSAGE

_LENGTH_BYTES = 2
_HANDSHAKE_FRAME_BYTES = 2048
_LONGEST_REASON = 300
_READS_HELD = 32  # of 8 KiB each
_FRAMES_HELD = 32
_TURN_SECONDS = 0.002  # a busy socket starves nothing else
_STUCK_SECONDS = 30
_CLOSE_RETRY_SECONDS = 1
_NEVER_SECONDS = 86400  # a wire is closed as soon as its one connection ends
# Plain ints: pyzmq's enums cost more than the calls that take them.
_EVENTS, _POLLIN, _DONTWAIT, _MORE = int(zmq.EVENTS), int(zmq.POLLIN), int(zmq.DONTWAIT), int(zmq.SNDMORE)


class Connection:
    """Its owner sets `on_frame` and `on_close`. A ProtocolError from `on_frame` closes it."""

    def __init__(self, wire: "Wire", route: bytes, address: str) -> None:
        self.address = address
        self.closed = False
        self.last_heard = time.monotonic()
        self.on_frame: Callable[[bytes], None] = lambda frame: None
        self.on_close: Callable[[str], None] = lambda reason: None
        self._frame_limit = _HANDSHAKE_FRAME_BYTES
        self._wire = wire
        self._route = route
        self._buffer = bytearray()

    def allow_full_frames(self) -> None:
        self._frame_limit = MAX_MESSAGE

    def send(self, frame: bytes) -> bool:
        """False if there is no room now."""
        return self.closed or self._wire.send(self._route, len(frame).to_bytes(_LENGTH_BYTES) + frame)

    def close(self, reason: str) -> None:
        """Frames that have not left yet may be dropped."""
        if not self.closed:
            self.closed = True
            self._wire.hang_up(self._route)
            self.on_close(reason)
            # They lead to the owner, which can now be freed.
            self.on_frame, self.on_close = lambda frame: None, lambda reason: None

    def feed(self, data: bytes) -> None:
        self._buffer += data
        try:
            while not self.closed and len(self._buffer) >= _LENGTH_BYTES:
                size = int.from_bytes(self._buffer[:_LENGTH_BYTES])
                if size > self._frame_limit:
                    raise ProtocolError("the peer is not Trona")
                if len(self._buffer) < (end := _LENGTH_BYTES + size):
                    return
                frame = bytes(memoryview(self._buffer)[_LENGTH_BYTES:end])
                del self._buffer[:end]
                self.last_heard = time.monotonic()
                self.on_frame(frame)
        except ProtocolError as error:
            self.close(str(error)[:_LONGEST_REASON])  # it may quote the peer


class Wire:
    def __init__(self, on_connection: Callable[[Connection], None]) -> None:
        self.connections: dict[bytes, Connection] = {}
        self._on_connection = on_connection
        self._loop = asyncio.get_running_loop()
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.STREAM)
        self._socket.set(zmq.LINGER, 0)
        self._socket.set(zmq.RCVHWM, _READS_HELD)
        self._socket.set(zmq.SNDHWM, _FRAMES_HELD)
        self._socket.set(zmq.TCP_MAXRT, _STUCK_SECONDS * 1000)  # the kernel ends a peer that never reads
        self._monitor: zmq.Socket[bytes] | None = None
        self._read_scheduled = False
        self._loop.add_reader(self._socket.fileno(), self._read)

    def listen(self, host: str, port: int) -> None:
        """Raises zmq.ZMQError."""
        self._socket.set(zmq.BACKLOG, 65535)
        self._socket.bind(self._url(host, port))
        self._read_soon()

    def connect(self, host: str, port: int, on_failure: Callable[[], None]) -> None:
        """One attempt, to a numeric address. A wire is not used for a second."""
        # Not -1: libzmq would then drop what is unread when the peer closes, and the notice of the close with it.
        self._socket.set(zmq.RECONNECT_IVL, _NEVER_SECONDS * 1000)
        monitor = self._monitor = self._socket.get_monitor_socket(zmq.EVENT_CLOSED, f"inproc://{time.monotonic_ns()}")

        def check_monitor() -> None:
            if int(monitor.get(_EVENTS)) & _POLLIN:
                on_failure()

        self._loop.add_reader(monitor.fileno(), check_monitor)
        check_monitor()
        self._socket.connect(self._url(host, port))
        self._read_soon()

    def send(self, route: bytes, data: bytes) -> bool:
        if self._socket.closed:
            return True
        self._read_soon()  # the descriptor is edge-triggered, and sending can consume the edge
        try:
            self._socket.send(route, _DONTWAIT | _MORE)
        except zmq.Again:
            return False
        except zmq.ZMQError:
            self._loop.call_soon(self._lost, route)
        else:
            self._socket.send(data, _DONTWAIT)
        return True

    def hang_up(self, route: bytes) -> None:
        self.connections.pop(route, None)
        if not self.send(route, b""):
            self._loop.call_later(_CLOSE_RETRY_SECONDS, self.hang_up, route)

    def close(self) -> None:
        if self._monitor:
            self._socket.disable_monitor()
        for socket in filter(None, (self._socket, self._monitor)):
            self._loop.remove_reader(socket.fileno())
            socket.close(linger=0)

    def _url(self, host: str, port: int) -> str:
        self._socket.set(zmq.IPV6, ":" in host)
        return f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}"

    def _read_soon(self) -> None:
        if not self._read_scheduled:
            self._read_scheduled = True
            self._loop.call_soon(self._read_as_scheduled)

    def _read_as_scheduled(self) -> None:
        self._read_scheduled = False
        self._read()

    def _read(self) -> None:
        turn_ends = time.monotonic() + _TURN_SECONDS
        try:
            while not self._socket.closed and int(self._socket.get(_EVENTS)) & _POLLIN:
                if time.monotonic() > turn_ends:
                    self._read_soon()
                    return
                self._read_one(self._socket.recv())
        except BaseException:
            self._read_soon()
            raise

    def _read_one(self, route: bytes) -> None:
        """Empty data announces a connection, and then its end."""
        if connection := self.connections.get(route):
            if data := self._socket.recv():
                connection.feed(data)
            else:
                self._lost(route)
        elif not len(notice := self._socket.recv(copy=False)):
            connection = self.connections[route] = Connection(self, route, _address_of(notice))
            self._on_connection(connection)

    def _lost(self, route: bytes) -> None:
        if connection := self.connections.get(route):
            connection.close("the peer closed the connection")


def _address_of(notice: zmq.Frame) -> str:
    try:
        return str(notice.get("Peer-Address"))
    except zmq.ZMQError:  # the peer has gone already
        return "an unknown address"
