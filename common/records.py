"""Typed records and their packed form."""

from typing import Any, TypeVar

import msgspec

from .codec import pack, unpack
from .data.spelling import Spelled
from .errors import ProtocolError

T = TypeVar("T")


class Record(msgspec.Struct, omit_defaults=True, kw_only=True):
    """Unknown fields are ignored and new ones have defaults, so two releases can read each other's records."""


def to_plain(record: object) -> Any:
    return msgspec.to_builtins(record, builtin_types=(bytes,), enc_hook=_simplify)


def _simplify(value: object) -> object:
    return value.value if isinstance(value, Spelled) else str(value)


def from_plain(plain: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(plain, kind, builtin_types=(bytes,))
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ProtocolError(f"malformed {kind.__name__}: {error}") from None


def encode(record: object) -> bytes:
    return pack(to_plain(record))


def decode(data: bytes, kind: type[T]) -> T:
    return from_plain(unpack(data), kind)
