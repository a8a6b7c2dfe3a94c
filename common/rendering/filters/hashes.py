"""Filters that hash, encode or make random values."""

import functools
import os
import random
from collections.abc import Callable
from typing import Any

from ...data.hashing import base64_decode, base64_encode, digest, file_digest, hmac_compute, hmac_matches, to_bytes

_UUID_NAMESPACE = "91633ebf-1c86-5e33-935a-28061f4b480e"  # Salt's, so that the same text gives the same UUID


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
    "file_hashsum": file_digest,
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
