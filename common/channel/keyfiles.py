"""X25519 keys on disk, in the PEM files that OpenSSL reads (RFC 8410)."""

import base64
import contextlib
from collections.abc import Iterable
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from ..disk import make_private_folder, write_whole
from ..errors import ConfigError
from .noise import KEY_BYTES, sha256

# Each file is a fixed header and the key. cryptography's PEM loader would cost a daemon megabytes of imports.
_HEADERS = {
    "PRIVATE": bytes.fromhex("302e020100300506032b656e04220420"),
    "PUBLIC": bytes.fromhex("302a300506032b656e032100"),
}


def fingerprint(public_key: bytes) -> str:
    return sha256(public_key).hex(":")


def own_key(folder: Path, name: str) -> X25519PrivateKey:
    """The key in `<name>.pem`, made on first use."""
    path = make_private_folder(folder) / f"{name}.pem"
    if not path.exists():
        with contextlib.suppress(FileExistsError):  # the daemon and a command may both be first
            return generate(folder, name)
    key = read_private(path)
    if path.stat().st_mode & 0o077:
        path.chmod(0o600)
    return key


def generate(folder: Path, name: str) -> X25519PrivateKey:
    """Raises FileExistsError rather than replace a private key."""
    key = X25519PrivateKey.generate()
    write_whole(folder / f"{name}.pem", _pem(key.private_bytes_raw(), "PRIVATE"), replace=False)
    write_public(folder / f"{name}.pub", key.public_key().public_bytes_raw())
    return key


def read_private(path: Path) -> X25519PrivateKey:
    return X25519PrivateKey.from_private_bytes(_read(path, "PRIVATE"))


def write_private(path: Path, key: X25519PrivateKey) -> None:
    write_whole(path, _pem(key.private_bytes_raw(), "PRIVATE"))


def read_public(path: Path) -> bytes:
    return _read(path, "PUBLIC")


def write_public(path: Path, key: bytes, notes: Iterable[str] = ()) -> None:
    """The notes are lines after the key, where PEM readers ignore them."""
    write_whole(path, _pem(key, "PUBLIC") + "".join(f"{note}\n" for note in notes).encode())


def read_notes(path: Path) -> list[str]:
    return path.read_text("ascii", "replace").rpartition("-----")[2].strip().splitlines()


def _pem(key: bytes, kind: str) -> bytes:
    body = base64.b64encode(_HEADERS[kind] + key).decode()
    return f"-----BEGIN {kind} KEY-----\n{body}\n-----END {kind} KEY-----\n".encode()


def _read(path: Path, kind: str) -> bytes:
    try:
        der = base64.b64decode(path.read_bytes().split(b"-----")[2])
    except OSError as error:
        raise ConfigError(f"Cannot read the key {path}: {error.strerror}.") from None
    except (IndexError, ValueError):
        der = b""
    if der[:-KEY_BYTES] != _HEADERS[kind]:
        raise ConfigError(
            f"{path} is not an X25519 {kind.lower()} key in PEM form. Salt's RSA keys do not carry over: "
            "use another pki_dir, or make a pair with `trona-key --gen-keys`."
        )
    return der[-KEY_BYTES:]
