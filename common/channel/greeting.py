"""The clear header on each side's first frame. It is also the Noise prologue, so it cannot be altered."""

from ..errors import ProtocolError

PROTOCOL_VERSION = 1
_MAGIC = b"TRONA"
GREETING = _MAGIC + bytes([PROTOCOL_VERSION])


class VersionMismatchError(ProtocolError):
    pass


def strip_greeting(frame: bytes) -> bytes:
    if len(frame) < len(GREETING) or not frame.startswith(_MAGIC):
        raise ProtocolError("the peer is not Trona")
    if (version := frame[len(_MAGIC)]) != PROTOCOL_VERSION:
        raise VersionMismatchError(
            f"the peer speaks protocol version {version} and this host speaks {PROTOCOL_VERSION}; upgrade the older"
        )
    return frame[len(GREETING) :]
