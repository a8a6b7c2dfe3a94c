"""One attempt to reach the master, up to a session with the right key."""

import asyncio
import socket

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from ...common.channel.greeting import GREETING, strip_greeting
from ...common.channel.noise import Handshake
from ...common.channel.session import Session
from ...common.channel.wire import Connection, Wire
from ...common.errors import TronaError, UnavailableError
from ...common.messages import Claim, Opening
from ...common.records import encode
from ...common.tasks import in_background_thread
from .trust import Trust

_CONNECT_SECONDS = 3.0
_HANDSHAKE_SECONDS = 10.0


async def addresses_of(host: str) -> list[str]:
    """libzmq would try only the first, and block its I/O thread on the look-up."""
    try:
        found = await in_background_thread(lambda: socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError) as error:
        raise UnavailableError(f"its name does not resolve ({error})") from None
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


class Dial:
    """Owns a new socket. Close it when the attempt, or the session that follows, is over."""

    def __init__(self) -> None:
        self._steps: asyncio.Queue[Connection | bytes | TronaError] = asyncio.Queue()
        self._wire = Wire(self._connected)

    async def open(
        self, address: tuple[str, int], key: X25519PrivateKey, minion_id: str, trust: Trust
    ) -> tuple[Connection, Session]:
        self._wire.connect(*address, on_failure=lambda: self._fail("the connection was refused or has no route"))
        connection = await self._next(_CONNECT_SECONDS)
        assert isinstance(connection, Connection)
        handshake = Handshake(key, GREETING, initiator=True)
        connection.send(GREETING + handshake.write(encode(Opening(master_finger=trust.expected))))
        reply = await self._next(_HANDSHAKE_SECONDS)
        assert isinstance(reply, bytes)
        handshake.read(strip_greeting(reply))
        trust.check(handshake.remote_key)  # before it learns who we are, or the token
        claimed, asked = ("", minion_id) if trust.only_looking else (minion_id, "")
        connection.send(handshake.write(encode(Claim(id=claimed, join_secret=trust.secret(), asks_about=asked))))
        if connection.closed:
            raise UnavailableError("the peer closed the connection")
        return connection, Session(*handshake.ciphers())

    def close(self) -> None:
        self._wire.close()

    def _connected(self, connection: Connection) -> None:
        connection.on_frame, connection.on_close = self._steps.put_nowait, self._fail
        self._steps.put_nowait(connection)

    def _fail(self, reason: str) -> None:
        self._steps.put_nowait(UnavailableError(reason))

    async def _next(self, seconds: float) -> Connection | bytes:
        try:
            async with asyncio.timeout(seconds):
                step = await self._steps.get()
        except TimeoutError:
            raise UnavailableError("it does not answer") from None
        if isinstance(step, TronaError):
            raise step
        return step
