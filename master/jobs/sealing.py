"""Secrets that must touch the disk for a while, encrypted with a key that the same place never holds."""

import contextlib
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ...common.channel.noise import sha256

_NONCE_BYTES = 12


class Sealer:
    def __init__(self, secret: bytes) -> None:
        self.salt = sha256(b"trona salt" + secret)
        self.use(secret)

    def use(self, *secrets: bytes) -> None:
        """From now on close with the first, and open with any."""
        self._ciphers = [AESGCM(sha256(b"trona seal" + secret)) for secret in secrets]

    def close(self, data: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._ciphers[0].encrypt(nonce, data, None)

    def open(self, sealed: bytes) -> bytes | None:
        """None if it is damaged, or was sealed with another secret."""
        for cipher in self._ciphers:
            with contextlib.suppress(InvalidTag, ValueError):
                return cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
        return None
