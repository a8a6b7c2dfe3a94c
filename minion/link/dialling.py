"""Attempts to reach a master, up to a session with the right key."""

import asyncio
import contextlib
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
from ..config import MinionConfig
from .trust import Trust

_CONNECT_SECONDS = 3.0
_HANDSHAKE_SECONDS = 10.0
_HEAD_START_SECONDS = 0.5

Address = tuple[str, int]


async def addresses_of(host: str) -> list[str]:
    """libzmq would try only the first, and block its I/O thread on the look-up."""
    with contextlib.suppress(OSError, ValueError):
        socket.inet_pton(socket.AF_INET6 if ":" in host else socket.AF_INET, host)
        return [host]
    name = host.encode() if host.isascii() else host  # text would load the IDNA tables, for the daemon's life
    try:
        found = await in_background_thread(lambda: socket.getaddrinfo(name, None, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError) as error:
        raise UnavailableError(f"its name does not resolve ({error})") from None
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


class Dial:
    """Owns a new socket. Close it when the attempt, or the session that follows, is over."""

    def __init__(self, key: X25519PrivateKey, trust: Trust) -> None:
        self.trust = trust
        self._handshake = Handshake(key, GREETING, initiator=True)
        self._steps: asyncio.Queue[Connection | bytes | TronaError] = asyncio.Queue()
        self._wire = Wire(self._connected)

    async def greet(self, address: Address) -> None:
        """Have the master prove its key. It does not learn yet who we are, or the token."""
        self._wire.connect(*address, on_failure=lambda: self._fail("the connection was refused or has no route"))
        connection = await self._next(_CONNECT_SECONDS)
        assert isinstance(connection, Connection)
        self._connection = connection
        connection.send(GREETING + self._handshake.write(encode(Opening(master_finger=self.trust.expected))))
        reply = await self._next(_HANDSHAKE_SECONDS)
        assert isinstance(reply, bytes)
        self._handshake.read(strip_greeting(reply))
        self.trust.check(self._handshake.remote_key)

    def claim(self, minion_id: str) -> tuple[Connection, Session]:
        connection, handshake, trust = self._connection, self._handshake, self.trust
        trust.pin(handshake.remote_key)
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


async def first_to_answer(
    masters: list[Address], key: X25519PrivateKey, config: MinionConfig, faults: dict[Address, Exception]
) -> tuple[Address, Dial] | None:
    """Greet the masters in their order, each with a short head start, so that a silent one holds up no other.

    Only the winner is told who we are, or the masters would take this host for a clone of itself.
    """
    waiting, attempts = list(masters), dict[asyncio.Task[Dial], Address]()
    try:
        while waiting or attempts:
            if waiting:
                attempts[asyncio.create_task(_greet(waiting[0], key, config))] = waiting[0]
                del waiting[0]
            head_start = _HEAD_START_SECONDS if waiting else None
            for attempt in (await asyncio.wait(attempts, timeout=head_start, return_when=asyncio.FIRST_COMPLETED))[0]:
                master = attempts.pop(attempt)
                try:
                    return master, attempt.result()
                except (TronaError, OSError) as fault:
                    faults[master] = fault
        return None
    finally:
        for attempt in attempts:
            if not attempt.cancel() and not attempt.exception():
                attempt.result().close()


async def _greet(master: Address, key: X25519PrivateKey, config: MinionConfig) -> Dial:
    host, port = master
    faults: list[TronaError] = []
    for address in await addresses_of(host):
        with contextlib.ExitStack() as unless_greeted:
            dial = unless_greeted.enter_context(contextlib.closing(Dial(key, Trust(config))))
            try:
                await dial.greet((address, port))
            except TronaError as fault:
                faults.append(fault)
            else:
                unless_greeted.pop_all()
                return dial
    raise min(faults, key=lambda fault: isinstance(fault, UnavailableError))
