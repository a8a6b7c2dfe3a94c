"""Hashes and Base64 of text, for template filters and the hashutil module."""

import base64
import hashlib
import hmac

from ..errors import TronaError


def to_bytes(text: str | bytes, encoding: str = "utf-8") -> bytes:
    if not isinstance(text, str | bytes):
        raise TronaError(f"Expected text, not {type(text).__name__}. The filter `string` converts a value.")
    return text if isinstance(text, bytes) else text.encode(encoding)


def digest(algorithm: str, text: str | bytes) -> str:
    return hashlib.new(algorithm, to_bytes(text)).hexdigest()


def file_digest(path: str, form: str = "sha256") -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, form).hexdigest()


def base64_encode(text: str | bytes) -> str:
    return base64.b64encode(to_bytes(text)).decode()


def base64_decode(text: str | bytes) -> str | bytes:
    try:
        return text_if_possible(base64.b64decode(to_bytes(text)))
    except ValueError as error:
        raise TronaError(f"The text is not Base64: {error}.") from None


def text_if_possible(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def hmac_compute(string: str | bytes, shared_secret: str | bytes) -> str:
    return hmac.digest(to_bytes(shared_secret), to_bytes(string), "sha256").hex()


def hmac_matches(string: str | bytes, shared_secret: str | bytes, challenge_hmac: str | bytes) -> bool:
    expected = base64.b64encode(bytes.fromhex(hmac_compute(string, shared_secret)))
    return hmac.compare_digest(expected, to_bytes(challenge_hmac))
