"""Filters that hash, encode or make random values."""

import base64
import functools
import hashlib
import hmac
import os
import random
from collections.abc import Callable
from typing import Any

_UUID_NAMESPACE = "91633ebf-1c86-5e33-935a-28061f4b480e"  # Salt's, so that the same text gives the same UUID


def to_bytes(text: str | bytes, encoding: str = "utf-8") -> bytes:
    return text if isinstance(text, bytes) else text.encode(encoding)


def digest(algorithm: str, text: str | bytes) -> str:
    return hashlib.new(algorithm, to_bytes(text)).hexdigest()


def file_hashsum(path: str, form: str = "sha256") -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, form).hexdigest()


def base64_encode(text: str | bytes) -> str:
    return base64.b64encode(to_bytes(text)).decode()


def base64_decode(text: str | bytes) -> str | bytes:
    data = base64.b64decode(to_bytes(text))
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def hmac_compute(string: str | bytes, shared_secret: str | bytes) -> str:
    return hmac.digest(to_bytes(shared_secret), to_bytes(string), "sha256").hex()


def hmac_matches(string: str | bytes, shared_secret: str | bytes, challenge_hmac: str | bytes) -> bool:
    expected = base64.b64encode(bytes.fromhex(hmac_compute(string, shared_secret)))
    return hmac.compare_digest(expected, to_bytes(challenge_hmac))


def uuid(text: str) -> str:
    from uuid import UUID, uuid5

    return str(uuid5(UUID(_UUID_NAMESPACE), text))


def random_hash(size: int = 9_999_999_999, hash_type: str | None = None) -> str:
    return digest(hash_type or "md5", str(random.SystemRandom().randint(0, size)))


def random_sample(value: list[Any], size: int, seed: Any = None) -> list[Any]:
    return random.Random(seed).sample(value, size)


FILTERS: dict[str, Callable[..., Any]] = {
    **{algorithm: functools.partial(digest, algorithm) for algorithm in ("md5", "sha1", "sha256", "sha512")},
    "base64_decode": base64_decode,
    "base64_encode": base64_encode,
    "file_hashsum": file_hashsum,
    "hmac": hmac_matches,
    "hmac_compute": hmac_compute,
    "rand_str": random_hash,
    "random_hash": random_hash,
    "random_sample": random_sample,
    "random_shuffle": lambda value, seed=None: random_sample(value, len(value), seed),
    "random_str": lambda size=32: base64_encode(os.urandom(size))[:size],
    "to_bytes": to_bytes,
    "uuid": uuid,
}
