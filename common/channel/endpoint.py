"""Notices, requests and replies over one session. The master and the minion each hold one end."""

import asyncio
import enum
import itertools
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from .. import limits
from ..codec import has_more_items, pack, unpack_bounded
from ..errors import EXIT_FAILED, ProtocolError, TronaError, UnavailableError, error_for
from ..messages import Message, Ping, message_name
from ..records import from_plain, to_plain
from ..tasks import Tasks
from .session import Offer, Session
from .wire import Connection

log = logging.getLogger(__name__)

REQUESTS_IN_FLIGHT = 32
_BLOCKED_RETRY_SECONDS = 0.01

# By message name. A handler takes the endpoint and the message, and answers at once or returns
# an awaitable of its answer.
Handlers = Mapping[str, tuple[type[Message], Callable[[Any, Any], Any]]]


class _Kind(enum.IntEnum):
    NOTICE = 0
    REQUEST = 1
    REPLY = 2
    REFUSAL = 3


class ConnectionLostError(UnavailableError):
    pass


def handler_table(handlers: Mapping[type[Message], Callable[[Any, Any], Any]]) -> Handlers:
    return {message_name(kind): (kind, handler) for kind, handler in handlers.items()}


def pack_notice(message: Message) -> bytes:
    return pack([_Kind.NOTICE, 0, message_name(type(message)), to_plain(message)])


class Endpoint:
    """Takes over a connection whose handshake is done. Subclasses supply the handlers."""

    def __init__(self, connection: Connection, session: Session) -> None:
        connection.on_frame, connection.on_close = self._receive, self._closed
        connection.allow_full_frames()
        self.connection = connection
        self.tasks = Tasks()
        self._session = session
        self._loop = asyncio.get_running_loop()
        self._numbers = itertools.count(1)
        self._replies: dict[int, tuple[asyncio.Future[Any], bool]] = {}  # with whether it holds a slot
        self._request_slots = asyncio.Semaphore(REQUESTS_IN_FLIGHT)
        self._answering = 0
        self._blocked_frame: bytes | None = None

    @property
    def closed(self) -> bool:
        return self.connection.closed

    def close(self, reason: str) -> None:
        self.connection.close(reason)

    def handlers(self) -> Handlers:
        """What the peer may send now."""
        raise NotImplementedError

    def on_offer(self, size: int) -> None:
        self.accept_offer()

    def on_message_handled(self, size: int) -> None:
        """The message's memory is free again."""

    def on_close(self, reason: str) -> None:
        raise NotImplementedError

    def accept_offer(self) -> None:
        self._session.accept_offer()
        self._flush()

    def notify(self, message: Message) -> None:
        self.send_packed(pack_notice(message))

    async def call(self, message: Message) -> Any:
        """The peer's answer. Raises its refusal, or ConnectionLostError."""
        if holds_slot := not isinstance(
            message, Ping
        ):  # a job waits for a ping, so it must not queue behind slow calls
            await self._request_slots.acquire()
        if self.closed:
            self._request_slots.release()
            raise ConnectionLostError("The connection is closed.")
        number, reply = next(self._numbers), self._loop.create_future()
        self._replies[number] = reply, holds_slot
        self.send_packed(pack([_Kind.REQUEST, number, message_name(type(message)), to_plain(message)]))
        try:
            return await reply
        finally:
            del reply  # a fault's traceback holds this frame, and that cycle would keep the message

    def send_packed(self, message: bytes) -> None:
        if self.closed:
            return
        try:
            self._session.send(message)
        except ProtocolError as error:
            self.close(str(error))
        self._flush()

    async def drained(self) -> None:
        while self._session.has_backlog and not self.closed:  # ZeroMQ gives no signal per peer
            await asyncio.sleep(_BLOCKED_RETRY_SECONDS)

    def _receive(self, frame: bytes) -> None:
        received = self._session.receive(frame)
        if isinstance(received, Offer):
            self.on_offer(received.size)
        elif received is not None:
            self._dispatch(received)
        self._flush()

    def _closed(self, reason: str) -> None:
        self.tasks.cancel()
        self._session.drop_messages()  # a timer or a traceback may keep this object for a long time
        for number in list(self._replies):
            self._settle(number, ConnectionLostError(f"The connection was lost: {reason}."))
        self.on_close(reason)

    def _flush(self) -> None:
        while not self.closed and not self._blocked_frame and (frame := self._session.next_frame()):
            if not self.connection.send(frame):
                self._blocked_frame = frame
                self._loop.call_later(_BLOCKED_RETRY_SECONDS, self._retry_blocked, frame)

    def _retry_blocked(self, frame: bytes) -> None:
        if self.connection.send(frame):
            self._blocked_frame = None
            self._flush()
        else:
            self._loop.call_later(_BLOCKED_RETRY_SECONDS, self._retry_blocked, frame)

    def _dispatch(self, packed: bytes) -> None:
        match unpack_bounded(packed):
            case [_Kind.NOTICE | _Kind.REQUEST as kind, int(number), str(name), body]:
                if self._handle(number if kind == _Kind.REQUEST else None, name, body, len(packed)):
                    return
            case [_Kind.REPLY, int(number), value]:
                self._settle(number, value)
            case [_Kind.REFUSAL, int(number), int(exit_code), str(text)]:
                self._settle(number, error_for(exit_code, text))
            case _:
                raise ProtocolError("a message has no known form")
        self.on_message_handled(len(packed))

    def _settle(self, number: int, outcome: object) -> None:
        if number not in self._replies:
            raise ProtocolError("a reply answers no request")
        reply, holds_slot = self._replies.pop(number)
        if holds_slot:
            self._request_slots.release()
        if reply.cancelled():
            return
        if isinstance(outcome, TronaError):
            reply.set_exception(outcome)
        else:
            reply.set_result(outcome)

    def _handle(self, number: int | None, name: str, body: object, size: int) -> bool:
        """Whether the work goes on in a task."""
        try:
            if (entry := self.handlers().get(name)) is None:
                raise TronaError(f"The peer does not accept '{name[:40]}' on this connection.")
            answer = entry[1](self, from_plain(body, entry[0]))
        except ProtocolError:
            raise
        except Exception as error:  # noqa: BLE001 - the edge of a connection
            answer = error
        if answer is None or not isinstance(answer, Awaitable):
            self._answer(number, answer)
            return False
        self._answering += 1
        pending = asyncio.ensure_future(answer)
        # A task that is cancelled before its first step would leave `pending` behind, with a fault that nobody takes.
        self.tasks.start(self._answer_later(number, pending, size)).add_done_callback(lambda _: pending.cancel())
        if self._answering > REQUESTS_IN_FLIGHT:
            raise ProtocolError("too many requests at once")
        return True

    async def _answer_later(self, number: int | None, pending: Awaitable[Any], size: int) -> None:
        try:
            answer = await pending
        except Exception as error:  # noqa: BLE001 - the edge of a connection
            answer = error
        self._answering -= 1
        self._answer(number, answer)
        self.on_message_handled(size)

    def _answer(self, number: int | None, answer: object) -> None:
        if isinstance(answer, Exception) and not isinstance(answer, TronaError):
            log.error("Unexpected fault in a handler", exc_info=answer)
            answer = error_for(EXIT_FAILED, "The peer failed unexpectedly; see its log.")
        if number is None:
            return
        if isinstance(answer, TronaError):
            self.send_packed(pack([_Kind.REFUSAL, number, answer.exit_code, str(answer)]))
        else:
            reply = pack([_Kind.REPLY, number, to_plain(answer)])
            if len(reply) > limits.MESSAGE_BYTES or has_more_items(reply, limits.MESSAGE_ITEMS):
                # The peer would hang up on it, and ask again.
                most = f"{limits.in_mib(limits.MESSAGE_BYTES)} or {limits.MESSAGE_ITEMS:,} items"
                self._answer(number, TronaError(f"The answer is over {most}. Ask for less at once."))
            else:
                self.send_packed(reply)
