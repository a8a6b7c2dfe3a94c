"""The text that lets a new host join: the master's fingerprint, a secret, and a checksum of both."""

import base64
import re
from typing import NamedTuple

from .noise import sha256

SECRET_BYTES = 18
_PREFIX = "trona1-"
_DIGEST_BYTES = 32
_CHECK_BYTES = 4


class JoinToken(NamedTuple):
    master_finger: str
    secret: bytes

    def text(self) -> str:
        body = bytes.fromhex(self.master_finger.replace(":", "")) + self.secret
        return _PREFIX + base64.urlsafe_b64encode(body + sha256(body)[:_CHECK_BYTES]).decode()


def parse(text: str) -> JoinToken | None:
    """None if it is damaged."""
    if not (match := re.fullmatch(_PREFIX + "([A-Za-z0-9_-]{72})", text.strip())):
        return None
    body = base64.urlsafe_b64decode(match[1])[:-_CHECK_BYTES]
    token = JoinToken(body[:_DIGEST_BYTES].hex(":"), body[_DIGEST_BYTES:])
    return token if token.text() == match[0] else None
