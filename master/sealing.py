"""A job's secret arguments, kept encrypted beside its masked copy until every target has it."""

import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ..common.channel.noise import sha256
from ..common.jobs.model import Job
from ..common.records import decode, encode

_NONCE_BYTES = 12


class Sealer:
    """The key comes from the master's own, which the store never holds. So a freed page gives nothing away."""

    def __init__(self, master_key: X25519PrivateKey) -> None:
        self._cipher = AESGCM(sha256(b"trona sealed job" + master_key.private_bytes_raw()))

    def seal(self, job: Job) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, encode(job), None)

    def unseal(self, sealed: bytes) -> Job | None:
        """None if the master's key has been replaced since."""
        try:
            return decode(self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None), Job)
        except InvalidTag:
            return None
