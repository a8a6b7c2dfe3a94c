"""msgpack, as every socket and file uses it. Text that is not UTF-8 crosses unchanged."""

import sys
from collections.abc import Callable, Collection
from typing import Any

import msgpack

from . import limits
from .data.spelling import Spelled, SpelledBool, number_spelled, replace_spelled
from .errors import ProtocolError, TronaError

_CONTAINERS = (dict, list, tuple)
_LIST_MARKS = frozenset([*range(0x90, 0xA0), 0xDC, 0xDD])
_MAP_MARKS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])
_LONG_LIST_MARK = b"\xdd"
_HARMLESS_BYTES = 512
_SPELLED_NUMBER = 1  # the code of an extension type, whose data is the number as it was written
_LONGEST_NUMBER = 100


def pack(value: object) -> bytes:
    packed: bytes = msgpack.packb(value, default=_simplify, unicode_errors="surrogateescape")
    return packed


def pack_spelled(value: object) -> bytes:
    """`pack`, but a number such as `1.10` unpacks with its spelling. Only for a reader that is as new as this."""
    return pack(replace_spelled(value, _as_extension))


def _as_extension(each: Spelled) -> object:
    is_kept = not isinstance(each, SpelledBool) and len(each.text) <= _LONGEST_NUMBER
    return msgpack.ExtType(_SPELLED_NUMBER, each.text.encode()) if is_kept else each.value


def _from_extension(code: int, data: bytes) -> object:
    """The value comes from the text, so a peer cannot send one number that prints as another."""
    is_number = code == _SPELLED_NUMBER and len(data) <= _LONGEST_NUMBER
    return number_spelled(data.decode()) if is_number else msgpack.ExtType(code, data)


def _simplify(value: object) -> object:
    if isinstance(value, Spelled):
        return value.value
    return list(value) if isinstance(value, set | frozenset | type({}.keys()) | type({}.values())) else str(value)


def unpack(data: bytes | bytearray) -> Any:
    try:
        return msgpack.unpackb(data, strict_map_key=False, ext_hook=_from_extension, unicode_errors="surrogateescape")
    except (ValueError, TypeError, OverflowError) as error:
        raise _malformed(error) from None


def split_map(data: bytes) -> list[tuple[Any, bytes]]:
    """The keys of a sound packed map, each with its value still packed."""
    reader, pairs = _reader(data), []
    for _ in range(reader.read_map_header()):
        key, start = reader.unpack(), reader.tell()
        reader.skip()
        pairs.append((sys.intern(key) if isinstance(key, str) else key, data[start : reader.tell()]))
    return pairs


def unpack_each(packed_values: Collection[bytes]) -> list[Any]:
    """In one call, as the members of a list."""
    return list(unpack(b"".join([_LONG_LIST_MARK, len(packed_values).to_bytes(4), *packed_values])))


def pack_map(packed_values: dict[Any, bytes]) -> bytes:
    packer = msgpack.Packer(unicode_errors="surrogateescape")
    pairs = [packer.pack(key) + value for key, value in packed_values.items()]
    return b"".join([packer.pack_map_header(len(pairs)), *pairs])


def unpack_bounded(data: bytes | bytearray) -> Any:
    """Unpack a peer's data. Five bytes can announce a huge list, which msgpack would make before reading it."""
    if has_more_items(data, limits.MESSAGE_ITEMS):
        raise ProtocolError(f"the data has more than {limits.MESSAGE_ITEMS:,} items")
    return unpack(data)


def unpack_complete(data: bytes) -> Any:
    """Unpack a peer's data, however many items it has, provided that it holds all those that it announces."""
    if len(data) > _HARMLESS_BYTES:
        try:
            _reader(data).skip()
        except (ValueError, msgpack.OutOfData) as error:
            raise _malformed(error) from None
    return unpack(data)


def has_more_items(data: bytes | bytearray, most: int) -> bool:
    """Counts what the headers announce, and builds nothing. A map's keys count too."""
    if len(data) <= _HARMLESS_BYTES:
        return False
    reader, announced, read = _reader(data), 1, 0
    try:
        while read < announced <= most:
            read += 1
            if (mark := data[reader.tell()]) in _LIST_MARKS:
                announced += reader.read_array_header()
            elif mark in _MAP_MARKS:
                announced += 2 * reader.read_map_header()
            else:
                reader.skip()
    except (ValueError, IndexError, msgpack.OutOfData) as error:
        raise _malformed(error) from None
    return announced > most


def _reader(data: bytes | bytearray) -> Any:
    reader = msgpack.Unpacker(
        max_buffer_size=len(data), read_size=len(data), ext_hook=_from_extension, unicode_errors="surrogateescape"
    )
    reader.feed(data)
    return reader


def _malformed(error: Exception) -> ProtocolError:
    return ProtocolError(f"malformed data: {str(error) or type(error).__name__}")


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


def pack_within(value: object, size_limit: int, what: str, packer: Callable[[object], bytes] = pack) -> bytes:
    """Pack a value that a user supplied, or say which limit it is past."""
    try:
        packed = packer(value)
    except (ValueError, RecursionError) as error:
        raise TronaError(f"{what} cannot be sent: {str(error).rstrip('.')}.") from None
    if len(packed) > size_limit:
        raise TronaError(f"{what} is {limits.in_mib(len(packed))}; the limit is {limits.in_mib(size_limit)}.")
    check_nesting(value, what)
    return packed


def pack_for_daemon(value: object, size_limit: int, what: str) -> bytes:
    """`pack_within`, for a value that a daemon will decode. It would hang up on one with too many items."""
    packed = pack_within(value, size_limit, what)
    if has_more_items(packed, limits.VALUE_ITEMS):
        raise TronaError(f"{what} has more than {limits.VALUE_ITEMS:,} items. Pass it as text, or in a file.")
    try:
        unpack(packed)
    except ProtocolError:
        raise TronaError(f"{what} cannot be sent: a map's key must be text or a number.") from None
    return packed
