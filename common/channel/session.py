"""Messages of any size over a pair of ciphers, without I/O.

A small message is one frame. A large one is offered first, and then travels in parts, never more than a
window ahead of what the receiver has granted. Large messages keep their order, as do small ones, and
small ones pass between the parts of a large one. So a receiver holds only what it has agreed to hold.
"""

import enum
import io
from collections import deque
from typing import NamedTuple

from .. import limits
from ..errors import ProtocolError
from .noise import MAX_MESSAGE, TAG_BYTES, Cipher

PART_BYTES = MAX_MESSAGE - TAG_BYTES - 1
WINDOW_PARTS = 16
_QUEUE_ENTRY_BYTES = 100  # what an entry costs beside its content
_SMALL_QUEUE_BYTES = 16 * limits.MIB
_LARGE_QUEUE_BYTES = 4 * limits.MESSAGE_BYTES


class _Frame(bytes, enum.Enum):
    WHOLE = b"W"
    OFFER = b"O"
    GRANT = b"G"
    PART = b"P"


class Offer(NamedTuple):
    """The peer has a large message. It sends nothing of it until `accept_offer`."""

    size: int


class Session:
    def __init__(self, sending: Cipher, receiving: Cipher) -> None:
        self.largest_whole = PART_BYTES
        self._sending = sending
        self._receiving = receiving
        self._small: deque[bytes] = deque()
        self._small_bytes = 0
        self._large: deque[bytes] = deque()
        self._large_bytes = 0
        self._sent_of_large = 0
        self._may_send = 0
        self._incoming = io.BytesIO()
        self._incoming_left = 0
        self._may_receive = 0

    @property
    def has_backlog(self) -> bool:
        return bool(self._small or self._large)

    @property
    def awaited_bytes(self) -> int:
        """What is still to come of the message that the peer has offered."""
        return self._incoming_left

    def send(self, message: bytes) -> None:
        if len(message) <= self.largest_whole:
            self._queue(_Frame.WHOLE + message)
        else:
            self._large.append(message)
            self._large_bytes += len(message)
            if len(self._large) == 1:
                self._offer_next()
        if self._small_bytes > _SMALL_QUEUE_BYTES or self._large_bytes > _LARGE_QUEUE_BYTES:
            raise ProtocolError("the peer has stopped reading")

    def next_frame(self) -> bytes | None:
        """The next frame for the wire. Every frame returned must be sent, in order."""
        if self._small:
            frame = self._small.popleft()
            self._small_bytes -= len(frame) + _QUEUE_ENTRY_BYTES
        elif self._large and self._may_send:
            frame = self._next_part()
        else:
            return None
        return self._sending.encrypt(frame)

    def receive(self, frame: bytes) -> bytes | Offer | None:
        plaintext = self._receiving.decrypt(frame)
        kind, body = plaintext[:1], plaintext[1:]
        match kind:
            case _Frame.WHOLE:
                return body
            case _Frame.PART:
                return self._take_part(body)
            case _Frame.OFFER if len(body) == 4 and not self._incoming_left:
                self._incoming_left = int.from_bytes(body)
                if not 0 < self._incoming_left <= limits.MESSAGE_BYTES:
                    raise ProtocolError(f"a message of {self._incoming_left:,} bytes was offered")
                return Offer(self._incoming_left)
            case _Frame.GRANT if len(body) == 1 and self._large:
                self._may_send += body[0]
                return None
        raise ProtocolError("a frame is out of place")

    def drop_messages(self) -> None:
        """Free what is half sent or half received, once the connection has ended."""
        self._small.clear()
        self._large.clear()
        self._incoming = io.BytesIO()

    def accept_offer(self) -> None:
        self._grant(WINDOW_PARTS)

    def _grant(self, parts: int) -> None:
        ungranted = -(-self._incoming_left // PART_BYTES) - self._may_receive
        if parts := min(parts, ungranted):
            self._may_receive += parts
            self._queue(_Frame.GRANT + bytes([parts]))

    def _take_part(self, part: bytes) -> bytes | None:
        if not self._may_receive or len(part) != min(PART_BYTES, self._incoming_left):
            raise ProtocolError("a part was not granted")
        self._incoming.write(part)
        self._incoming_left -= len(part)
        self._may_receive -= 1
        if not self._incoming_left:
            message, self._incoming = self._incoming.getvalue(), io.BytesIO()
            return message
        self._grant(1)  # on a slow link, grants are all that the sender hears
        return None

    def _next_part(self) -> bytes:
        message, start = self._large[0], self._sent_of_large
        self._sent_of_large += PART_BYTES
        self._may_send -= 1
        if self._sent_of_large >= len(message):
            self._large_bytes -= len(self._large.popleft())
            self._sent_of_large = self._may_send = 0
            if self._large:
                self._offer_next()
        return _Frame.PART + message[start : start + PART_BYTES]

    def _offer_next(self) -> None:
        self._queue(_Frame.OFFER + len(self._large[0]).to_bytes(4))

    def _queue(self, frame: bytes) -> None:
        self._small.append(frame)
        self._small_bytes += len(frame) + _QUEUE_ENTRY_BYTES
