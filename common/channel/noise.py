"""Noise_XX_25519_AESGCM_SHA256 (noiseprotocol.org, revision 34), without I/O.

    -> e
    <- e, ee, s, es
    -> s, se

Any fault raises ProtocolError, after which the handshake or cipher must not be used again.
"""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256, Hash
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from ..errors import ProtocolError

MAX_MESSAGE = 65535
TAG_BYTES = 16
KEY_BYTES = 32
_NAME = b"Noise_XX_25519_AESGCM_SHA256"
_PATTERN = (("e",), ("e", "ee", "s", "es"), ("s", "se"))


class Cipher:
    """One direction of a session. The counter is the nonce, so a replayed, lost or moved message fails."""

    def __init__(self, key: bytes) -> None:
        self._aead = AESGCM(key)
        self._counter = 0

    def encrypt(self, plaintext: bytes, associated: bytes | None = None) -> bytes:
        return self._aead.encrypt(self._next_nonce(), plaintext, associated)

    def decrypt(self, ciphertext: bytes, associated: bytes | None = None) -> bytes:
        try:
            return self._aead.decrypt(self._next_nonce(), ciphertext, associated)
        except InvalidTag:
            raise ProtocolError("a message failed authentication") from None

    def _next_nonce(self) -> bytes:
        self._counter += 1
        return (self._counter - 1).to_bytes(12)


class Handshake:
    """Call `write` and `read` in turn, the initiator writing first, then `ciphers`."""

    def __init__(self, static: X25519PrivateKey, prologue: bytes, *, initiator: bool) -> None:
        self._initiator = initiator
        self._own = {"s": static, "e": X25519PrivateKey.generate()}
        self._remote: dict[str, bytes] = {}
        self._steps = iter(_PATTERN)
        self._cipher: Cipher | None = None
        self._chain = self._hash = _NAME.ljust(KEY_BYTES, b"\0")
        self._mix_hash(prologue)

    @property
    def remote_key(self) -> bytes:
        return self._remote["s"]

    def write(self, payload: bytes = b"") -> bytes:
        message = b""
        for token in next(self._steps):
            if token in self._own:
                message += self._seal(self._own[token].public_key().public_bytes_raw())
            else:
                self._mix_secret(token)
        return message + self._seal(payload)

    def read(self, message: bytes) -> bytes:
        for token in next(self._steps):
            if token in self._own:
                size = KEY_BYTES + (TAG_BYTES if self._cipher else 0)
                if len(message) < size:
                    raise ProtocolError("a handshake message is too short")
                self._remote[token], message = self._open(message[:size]), message[size:]
            else:
                self._mix_secret(token)
        return self._open(message)

    def ciphers(self) -> tuple[Cipher, Cipher]:
        """The ciphers for sending and for receiving."""
        first, second = map(Cipher, self._derive(b""))
        return (first, second) if self._initiator else (second, first)

    def _mix_secret(self, token: str) -> None:
        own, remote = (token[0], token[1]) if self._initiator else (token[1], token[0])
        try:
            secret = self._own[own].exchange(X25519PublicKey.from_public_bytes(self._remote[remote]))
        except ValueError:
            raise ProtocolError("the peer's key is not usable") from None
        self._chain, key = self._derive(secret)
        self._cipher = Cipher(key)

    def _derive(self, material: bytes) -> tuple[bytes, bytes]:
        keys = HKDF(SHA256(), 2 * KEY_BYTES, salt=self._chain, info=b"").derive(material)
        return keys[:KEY_BYTES], keys[KEY_BYTES:]

    def _mix_hash(self, data: bytes) -> None:
        self._hash = sha256(self._hash + data)

    def _seal(self, plaintext: bytes) -> bytes:
        sealed = self._cipher.encrypt(plaintext, self._hash) if self._cipher else plaintext
        self._mix_hash(sealed)
        return sealed

    def _open(self, sealed: bytes) -> bytes:
        plaintext = self._cipher.decrypt(sealed, self._hash) if self._cipher else sealed
        self._mix_hash(sealed)
        return plaintext


def sha256(data: bytes) -> bytes:
    digest = Hash(SHA256())
    digest.update(data)
    return digest.finalize()
