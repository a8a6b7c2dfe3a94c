"""One minion's session. Its id and key come from the handshake, and nothing that it says can change them."""

import asyncio
from collections.abc import Callable

from ...common.channel.endpoint import Endpoint, Handlers, handler_table
from ...common.channel.session import Session
from ...common.channel.wire import Connection
from ...common.clock import uptime
from ...common.errors import ProtocolError
from ...common.messages import Ping, Standing
from .quota import MemoryBudget, Reservation

BEFORE_ACCEPTANCE = handler_table({Ping: lambda peer, message: uptime()})
_PARTING_SECONDS = 1.0


class Peer(Endpoint):
    def __init__(
        self,
        connection: Connection,
        session: Session,
        identity: tuple[str, bytes],
        budget: MemoryBudget,
        on_close: Callable[["Peer", str], None],
    ) -> None:
        super().__init__(connection, session)
        self.minion, self.key = identity
        self.allowed = BEFORE_ACCEPTANCE
        self.unacknowledged: set[str] = set()  # jids sent on this session
        self.settled = asyncio.Event()  # it is ready for jobs, or it has closed
        self._budget = budget
        self._reservation: Reservation | None = None
        self._waiting_offer: int | None = None
        self._on_close = on_close

    def handlers(self) -> Handlers:
        return self.allowed

    def dismiss(self, standing: Standing) -> None:
        """Say why, stop listening, and hang up once that has had time to arrive."""
        self.allowed = {}
        self.tasks.cancel()
        self.notify(standing)
        self._loop.call_later(_PARTING_SECONDS, self.close, standing.reason)

    def on_offer(self, size: int) -> None:
        """A minion has one reservation at a time, so it cannot take the whole budget."""
        if len(self.allowed) <= len(BEFORE_ACCEPTANCE):
            raise ProtocolError("a large message came before the key was accepted")
        if self._reservation:
            self._waiting_offer = size
        else:
            self._reservation = Reservation(size, self.accept_offer)
            self._budget.reserve(self._reservation)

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

    def _release(self) -> None:
        if reservation := self._reservation:
            self._reservation = None
            self._budget.release(reservation)
