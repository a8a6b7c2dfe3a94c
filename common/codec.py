"""msgpack, as every socket and file uses it. Text that is not UTF-8 crosses unchanged."""

from collections.abc import Sized
from typing import Any

import msgpack

from . import limits
from .errors import ProtocolError, TronaError

_CONTAINERS = (dict, list, tuple)


def pack(value: object) -> bytes:
    packed: bytes = msgpack.packb(value, default=_simplify, unicode_errors="surrogateescape")
    return packed


def _simplify(value: object) -> object:
    return list(value) if isinstance(value, set | frozenset | type({}.keys()) | type({}.values())) else str(value)


def unpack(data: bytes | bytearray, **options: Any) -> Any:
    try:
        return msgpack.unpackb(data, strict_map_key=False, unicode_errors="surrogateescape", **options)
    except (ValueError, TypeError, OverflowError) as error:
        raise ProtocolError(f"malformed data: {error or type(error).__name__}") from None


def unpack_bounded(data: bytes | bytearray) -> Any:
    """Unpack a peer's data. One byte can stand for a whole container, so size alone does not bound the work."""
    room = limits.MESSAGE_ITEMS
    if len(data) <= room:
        return unpack(data)

    def count(container: Sized) -> Sized:
        nonlocal room
        room -= len(container) + 1
        if room < 0:
            raise ValueError(f"more than {limits.MESSAGE_ITEMS:,} items")
        return container

    return unpack(data, list_hook=count, object_hook=count, max_array_len=room, max_map_len=room)


def check_nesting(value: object, what: str) -> None:
    level = [value] if isinstance(value, _CONTAINERS) else []
    for _ in range(limits.NESTING):
        level = [
            member
            for container in level
            for member in (container.values() if isinstance(container, dict) else container)
            if isinstance(member, _CONTAINERS)
        ]
        if not level:
            return
    raise TronaError(f"{what} is nested more than {limits.NESTING} levels deep.")


def pack_within(value: object, size_limit: int, what: str) -> bytes:
    """Pack a value that a user supplied, or say which limit it is past."""
    try:
        packed = pack(value)
    except ValueError as error:
        raise TronaError(f"{what} cannot be sent: {error}.") from None
    if len(packed) > size_limit:
        raise TronaError(f"{what} is {limits.in_mib(len(packed))}; the limit is {limits.in_mib(size_limit)}.")
    check_nesting(value, what)
    return packed
