"""Hashes, signatures and Base64."""

import base64
import contextlib
import hmac
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args

from ...common.data import hashing
from ...common.errors import TronaError

Checksum = Literal["md5", "sha1", "sha256", "sha512"]


def digest(instr: str | bytes, checksum: Checksum = "md5") -> str:
    """The hash of a text, in hex."""
    return hashing.digest(checksum, instr)


def digest_file(infile: str, checksum: Checksum = "md5") -> str:
    """The hash of a file, in hex."""
    with _using(infile):
        return hashing.file_digest(infile, checksum)


def md5_digest(instr: str | bytes) -> str:
    """The MD5 hash of a text, in hex."""
    return digest(instr, "md5")


def sha256_digest(instr: str | bytes) -> str:
    """The SHA-256 hash of a text, in hex."""
    return digest(instr, "sha256")


def sha512_digest(instr: str | bytes) -> str:
    """The SHA-512 hash of a text, in hex."""
    return digest(instr, "sha512")


def base64_b64encode(instr: str | bytes) -> str:
    """A text in Base64, on one line."""
    return hashing.base64_encode(instr)


def base64_b64decode(instr: str | bytes) -> str | bytes:
    """The text that Base64 stands for, or its bytes if they are not UTF-8."""
    return hashing.base64_decode(instr)


def base64_encodestring(instr: str | bytes) -> str:
    """A text in Base64, in lines of 76 characters."""
    return base64.encodebytes(hashing.to_bytes(instr)).decode()


def base64_decodestring(instr: str | bytes) -> str | bytes:
    """The same as hashutil.base64_b64decode."""
    return hashing.base64_decode(instr)


def base64_encodefile(fname: str) -> str:
    """A file in Base64, in lines of 76 characters."""
    with _using(fname):
        return base64_encodestring(Path(fname).read_bytes())


def base64_decodefile(instr: str, outfile: str) -> bool:
    """Write what Base64 stands for to a file."""
    with _using(outfile):
        Path(outfile).write_bytes(hashing.to_bytes(hashing.base64_decode(instr)))
    return True


def hmac_compute(string: str | bytes, shared_secret: str | bytes) -> str:
    """The HMAC-SHA256 of a text, in hex."""
    return hashing.hmac_compute(string, shared_secret)


def hmac_signature(string: str | bytes, shared_secret: str | bytes, challenge_hmac: str | bytes) -> bool:
    """Whether `challenge_hmac` is the text's HMAC-SHA256 in Base64."""
    return hashing.hmac_matches(string, shared_secret, challenge_hmac)


def github_signature(string: str | bytes, shared_secret: str | bytes, challenge_hmac: str) -> bool:
    """Whether a webhook's signature, such as `sha256=HEX`, is that of its body."""
    algorithm, _, signature = challenge_hmac.partition("=")
    if algorithm not in get_args(Checksum):
        raise TronaError("The signature must start with its hash, as in sha256=HEX.")
    expected = hmac.digest(hashing.to_bytes(shared_secret), hashing.to_bytes(string), algorithm).hex()
    return hmac.compare_digest(expected.encode(), signature.encode())


@contextlib.contextmanager
def _using(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TronaError(f"{path}: {error.strerror}.") from None
