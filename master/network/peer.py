"""One minion's session. Its id and key come from the handshake, and nothing that it says can change them."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from ...common import limits
from ...common.channel.endpoint import Endpoint, Handlers, handler_table
from ...common.channel.session import Session
from ...common.channel.wire import Connection
from ...common.clock import uptime
from ...common.errors import ProtocolError
from ...common.messages import Ping, Standing
from .quota import Budgets, RateLimit, Reservation

BEFORE_ACCEPTANCE = handler_table({Ping: lambda peer, message: uptime()})
STALL_SECONDS = 5.0
_LEAST_PROGRESS_BYTES = 256 * limits.KIB
_OFFER_OVER_BYTES = 16 * limits.KIB  # a whole fleet may send this much at once, unasked
_COSTLY_SECONDS = 0.02
_DECODING_SHARE = 0.25  # of the master's time, for one session's large messages
_LONGEST_REST_SECONDS = 2.0
_PING_FRAME_BYTES = 256
_PARTING_SECONDS = 1.0


class Identity(NamedTuple):
    minion: str  # as it claims
    key: bytes  # as it has proved
    master_finger: str  # the key by which it knows this master
    only_asks: bool = False  # what would become of its key


class Peer(Endpoint):
    def __init__(
        self,
        connection: Connection,
        session: Session,
        identity: Identity,
        budgets: Budgets,
        on_close: Callable[["Peer", str], None],
    ) -> None:
        super().__init__(connection, session)
        self.minion, self.key, self.master_finger, self.only_asks = identity
        self.allowed = BEFORE_ACCEPTANCE
        self.unacknowledged: set[str] = set()  # jids sent on this session
        self.is_resumed = False  # the store knows its ledger, so sending a job again is safe
        self.settled = asyncio.Event()  # it is ready for jobs, or it has closed
        self._probation: RateLimit | None = RateLimit(per_second=1, burst=10)  # until the key is accepted
        self._budgets = budgets
        self._reservation: Reservation | None = None
        self._waiting_offer: int | None = None
        self._rested_at = 0.0  # after a message that was costly to decode, the next large one waits until then
        self._on_close = on_close

    def handlers(self) -> Handlers:
        return self.allowed

    def welcome(self, handlers: Handlers, store: str) -> None:
        self.allowed, self._probation = handlers, None
        self.notify(Standing(state="accepted", store=store, offer_over=_OFFER_OVER_BYTES))

    def dismiss(self, standing: Standing) -> None:
        """Say why, stop listening, and hang up once that has had time to arrive."""
        self.allowed = {}
        self.tasks.cancel()
        self.notify(standing)
        self._loop.call_later(_PARTING_SECONDS, self.close, standing.reason)

    def on_offer(self, size: int) -> None:
        """A minion has one reservation at a time, so it cannot take the whole budget."""
        if self._probation or not self.allowed:
            raise ProtocolError("a large message came before the key was accepted")
        if self._reservation:
            self._waiting_offer = size
        elif self._loop.time() < self._rested_at:
            self.tasks.start(self._offer_after_rest(size))
        else:
            self._reservation = Reservation(size, self._begin_transfer)
            self._budgets.for_size(size).reserve(self._reservation)

    def on_message_handled(self, size: int) -> None:
        if self._reservation and size == self._reservation.size:
            self._release()
            if self._waiting_offer and self.allowed:
                size, self._waiting_offer = self._waiting_offer, None
                self.on_offer(size)

    def on_close(self, reason: str) -> None:
        self._release()
        self.settled.set()
        self._on_close(self, reason)

    def _receive(self, frame: bytes) -> None:
        if self._probation and (len(frame) > _PING_FRAME_BYTES or not self._probation.allows()):
            raise ProtocolError("it sent more than pings before its key was accepted")
        began = self._loop.time()
        super()._receive(frame)
        if (took := self._loop.time() - began) > _COSTLY_SECONDS:
            self._rested_at = began + min(took / _DECODING_SHARE, _LONGEST_REST_SECONDS)

    async def _offer_after_rest(self, size: int) -> None:
        await asyncio.sleep(self._rested_at - self._loop.time())
        self.on_offer(size)

    def _begin_transfer(self) -> None:
        assert self._reservation
        self.accept_offer()
        self._loop.call_later(STALL_SECONDS, self._check_progress, self._reservation, self._session.awaited_bytes)

    def _check_progress(self, reservation: Reservation, awaited_before: int) -> None:
        """A transfer may be as slow as it likes, until another minion is waiting for its room."""
        awaited = self._session.awaited_bytes
        if self._reservation is not reservation or self._waiting_offer or not awaited:
            return
        if awaited_before - awaited < _LEAST_PROGRESS_BYTES and self._budgets.for_size(reservation.size).is_contended:
            self.close("its large message has stalled, and others are waiting")
        else:
            self._loop.call_later(STALL_SECONDS, self._check_progress, reservation, awaited)

    def _release(self) -> None:
        if reservation := self._reservation:
            self._reservation = None
            self._budgets.for_size(reservation.size).release(reservation)
