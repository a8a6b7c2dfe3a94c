"""The master's port: handshakes, and bounds on what a stranger can hold."""

import asyncio
import itertools
import logging
import resource
import time
from collections.abc import Callable

import zmq

from ...common.channel.greeting import GREETING, VersionMismatchError, strip_greeting
from ...common.channel.noise import KEY_BYTES, Handshake
from ...common.channel.session import Session
from ...common.channel.wire import Connection, Wire
from ...common.errors import ProtocolError, TronaError
from ...common.messages import MINION_ID_RULE, SILENCE_SECONDS, Claim, Opening, is_minion_id
from ...common.records import decode
from ..keys.keyring import Keyring
from .peer import Identity
from .quota import RateLimit

log = logging.getLogger(__name__)

_MOST_HANDSHAKES = (
    10_000  # a whole fleet: one that is turned away comes straight back, and costs more than it would waiting
)
HANDSHAKE_SECONDS = 10.0
_SAFE_SECONDS = 2.0  # a younger handshake is not pushed out by a newcomer
_SWEEP_SECONDS = 2.0

# Given the connection, its session, who the peer is, and the secret of its join token if it has one.
OnSession = Callable[[Connection, Session, Identity, bytes], None]


class Gateway:
    def __init__(self, keyring: Keyring, on_session: OnSession) -> None:
        self._keyring = keyring
        self._on_session = on_session
        self._strangers: dict[Connection, float] = {}  # oldest first
        self._handshakes: dict[Connection, tuple[Handshake, str]] = {}  # with the fingerprint shown
        # Last steps first, so that in a rush the handshakes that are begun finish before their time is up.
        self._steps: asyncio.PriorityQueue[tuple[bool, int, Connection, bytes]] = asyncio.PriorityQueue()
        self._arrivals = itertools.count()
        self._most_strangers = _MOST_HANDSHAKES
        self._complaints = RateLimit(per_second=0.2, burst=20)
        self._wire = Wire(self._greet)

    def listen(self, interface: str, port: int) -> None:
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self._most_strangers = min(_MOST_HANDSHAKES, most_files // 2)
        try:
            self._wire.listen(interface, port)
        except zmq.ZMQError as error:
            reason = zmq.strerror(error.errno or 0)
            raise TronaError(
                f"Cannot listen on {interface} port {port}: {reason}. See interface and ret_port."
            ) from None

    async def shake_hands(self) -> None:
        """One step a turn of the loop, so that a fleet that reconnects does not hold up jobs."""
        while True:
            _, _, connection, frame = await self._steps.get()
            if connection.closed:
                continue  # without taking a turn, or these could pile up faster than they go
            try:
                self._step(connection, frame)
            except VersionMismatchError as mismatch:
                self._complain(connection, str(mismatch))
                connection.send(GREETING)  # so that the minion can name it too, and hang up
            except ProtocolError as fault:
                self._complain(connection, str(fault))
                connection.close(str(fault))
            await asyncio.sleep(0)

    async def close_the_silent(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            now = time.monotonic()
            late = [stranger for stranger, since in self._strangers.items() if now - since > HANDSHAKE_SECONDS]
            silent = [each for each in self._wire.connections.values() if now - each.last_heard > SILENCE_SECONDS]
            for connection in late + silent:
                connection.close("it has gone silent")

    def welcome(self, connection: Connection) -> None:
        """Lift the time limit on a connection whose key is accepted or pending."""
        self._strangers.pop(connection, None)

    def forget(self, connection: Connection) -> None:
        self._strangers.pop(connection, None)
        self._handshakes.pop(connection, None)

    def close(self) -> None:
        self._wire.close()

    def _greet(self, connection: Connection) -> None:
        connection.on_close = lambda reason: self.forget(connection)
        self._await_step(connection)
        self._strangers[connection] = now = time.monotonic()
        if len(self._strangers) > self._most_strangers:
            oldest, since = next(iter(self._strangers.items()))
            self._complain(connection, f"over {self._most_strangers} handshakes are in flight")
            (oldest if now - since > _SAFE_SECONDS else connection).close("too many handshakes")

    def _await_step(self, connection: Connection) -> None:
        def queue_step(frame: bytes) -> None:
            connection.on_frame = _out_of_turn
            self._steps.put_nowait((connection not in self._handshakes, next(self._arrivals), connection, frame))

        connection.on_frame = queue_step

    def _step(self, connection: Connection, frame: bytes) -> None:
        if connection in self._handshakes:
            handshake, shown = self._handshakes.pop(connection)
            claim = decode(handshake.read(frame), Claim)
            if not is_minion_id(minion := claim.asks_about or claim.id):
                raise ProtocolError(f"an id must be {MINION_ID_RULE}")
            identity = Identity(minion, handshake.remote_key, shown, only_asks=bool(claim.asks_about))
            self._on_session(connection, Session(*handshake.ciphers()), identity, claim.join_secret)
            return
        message = strip_greeting(frame)
        opening = message[KEY_BYTES:]  # in clear, and read early because it chooses the key
        expected = decode(opening, Opening).master_finger if opening else None
        shown, key = self._keyring.key_for(expected)
        if expected and expected != shown and self._complaints.allows():
            log.warning("A minion at %s expects a master key that is retired, or not ours.", connection.address)
        handshake = Handshake(key, GREETING, initiator=False)
        handshake.read(message)
        self._handshakes[connection] = handshake, shown
        self._await_step(connection)
        connection.send(GREETING + handshake.write())

    def _complain(self, connection: Connection, problem: str) -> None:
        if self._complaints.allows():
            log.warning("Refused a connection from %s: %s.", connection.address, problem)


def _out_of_turn(frame: bytes) -> None:
    raise ProtocolError("a frame came out of turn")
