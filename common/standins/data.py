"""`salt.utils.data`, `stringutils`, `args`, `dictupdate` and `validate.net`. Parameters have Salt's names."""

import contextlib
import copy
from collections.abc import Callable, Mapping
from typing import Any

from ..data.merging import merge_into, merge_with
from ..data.nested import lookup
from .exceptions import SaltInvocationError

DEFAULT_TARGET_DELIM = ":"


def to_str(s: Any, encoding: str | None = None, errors: str = "strict") -> str:
    return s if isinstance(s, str) else str(s, encoding or "utf-8", errors)


def to_bytes(s: Any, encoding: str | None = None, errors: str = "strict") -> bytes:
    return bytes(s) if isinstance(s, bytes | bytearray) else bytes(s, encoding or "utf-8", errors)


def decode(data: Any, encoding: str | None = None, errors: str = "strict", keep: bool = False, **options: Any) -> Any:
    return _recoded(data, lambda text: to_str(text, encoding, errors), keep, options.get("preserve_tuples", False))


def encode(data: Any, encoding: str | None = None, errors: str = "strict", keep: bool = False, **options: Any) -> Any:
    return _recoded(data, lambda text: to_bytes(text, encoding, errors), keep, options.get("preserve_tuples", False))


def _recoded(data: Any, recode: Callable[[Any], Any], keeps_bad: bool, keeps_tuples: bool) -> Any:
    def walk(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key if isinstance(key, tuple) else walk(key): walk(member) for key, member in value.items()}
        if isinstance(value, list | tuple):
            return (tuple if keeps_tuples and isinstance(value, tuple) else list)(map(walk, value))
        if isinstance(value, str | bytes | bytearray):
            with contextlib.suppress(UnicodeError) if keeps_bad else contextlib.nullcontext():
                return recode(value)
        return value

    return walk(data)


def is_true(value: Any = None) -> bool:
    with contextlib.suppress(TypeError, ValueError):
        return float(value) > 0
    return value.lower() == "true" if isinstance(value, str) else bool(value)


def traverse_dict_and_list(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    path = delimiter.join(map(str, key)) if isinstance(key, list | tuple) else str(key)
    return lookup(data, path, default, delimiter)


def repack_dictlist(data: Any) -> dict[Any, Any]:
    """`[a, {b: 1}]` is `{a: None, b: 1}`. A list with a map of several keys gives nothing."""
    if isinstance(data, dict):
        return dict(data)
    entries = [entry if isinstance(entry, dict) else {entry: None} for entry in data]
    is_valid = all(len(entry) == 1 for entry in entries)
    return {key: value for entry in entries for key, value in entry.items()} if is_valid else {}


def update(dest: Any, upd: Any, recursive_update: bool = True, merge_lists: bool = False) -> Any:
    if recursive_update:
        return merge_into(dest, upd, merge_lists)
    dest.update(upd)
    return dest


def merge(obj_a: Any, obj_b: Any, strategy: str = "smart", renderer: str = "yaml", merge_lists: bool = False) -> Any:
    return merge_with(copy.deepcopy(obj_a), obj_b, strategy, merge_lists, renderer=renderer)


def ipv4_addr(addr: str) -> bool:
    return _ip_version(addr) == 4


def ipv6_addr(addr: str) -> bool:
    return _ip_version(addr) == 6


def _ip_version(address: str) -> int | None:
    import ipaddress

    try:
        return ipaddress.ip_interface(str(address)).version
    except ValueError:
        return None


def clean_kwargs(**kwargs: Any) -> dict[str, Any]:
    return {key: value for key, value in kwargs.items() if not key.startswith("__")}


def invalid_kwargs(invalid_kwargs: Any, raise_exc: bool = True) -> str:
    message = f"There are no such arguments: {', '.join(invalid_kwargs)}."
    if raise_exc:
        raise SaltInvocationError(message)
    return message


def split_input(val: Any, mapper: Callable[[Any], Any] | None = None) -> list[Any]:
    members = val if isinstance(val, list) else [part.strip() for part in str(val).split(",")]
    return list(map(mapper, members)) if mapper else members


def list_to_dict(config: list[dict[Any, Any]]) -> dict[Any, Any]:
    return {key: value for item in config for key, value in item.items()}


def remove_hidden_options(config: list[dict[Any, Any]], whitelist: list[str]) -> list[dict[Any, Any]]:
    return [item for item in config if not any(str(key).startswith("_") and key not in whitelist for key in item)]
