"""Fitting an argument to its parameter's type."""

import contextlib
import math
import types
import typing
from typing import Any

from ..data.spelling import BOOLEANS, Spelled, SpelledBool
from ..errors import TronaError

_NULLS = ("None", "null", "~")
_SCALARS = (str, int, float, bool)
_NAMES = {str: "text", int: "a whole number", float: "a number", bool: "true or false", list: "a list", dict: "a map"}

# Any value, in which booleans keep their spelling too: for data that may yet be written as text.
AsWritten = typing.NewType("AsWritten", object)


class Word(str):
    """Text from a command line, which has no type until it meets a parameter."""


class MismatchError(Exception):
    pass


def convert(value: Any, annotation: Any) -> Any:
    """Raises MismatchError. A type that is not plain data takes its value as it comes."""
    choices = annotation.__args__ if isinstance(annotation, types.UnionType) else (annotation,)
    if type(value) in _SCALARS and (type(value) in choices or annotation is Any):
        return value  # by far the most usual case in a state run
    kind, members = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if kind in (types.UnionType, typing.Union):
        return _first_fit(value, members)
    if kind is typing.Literal:
        return _one_of(value, members)
    if kind is list:
        return [convert(member, members[0] if members else Any) for member in _as_list(value)]
    if kind is dict:
        key_type, value_type = members or (Any, Any)
        return {convert(key, key_type): convert(member, value_type) for key, member in _as_map(value).items()}
    if kind in _NAMES:
        return _scalar(value, kind)
    return value if kind is AsWritten and not isinstance(value, Word) else untyped(value)


def describe(annotation: Any) -> str:
    kind, members = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if kind in (types.UnionType, typing.Union):
        return " or ".join(describe(member) for member in members if member is not types.NoneType)
    if kind is typing.Literal:
        return f"one of {', '.join(map(str, members))}"
    inside = f" (each {describe(members[-1])})" if members and members[-1] is not Any else ""
    return _NAMES.get(kind, "a value") + inside


def untyped(value: Any) -> Any:
    """Words as YAML would type them, unless that loses something: `3.10`, `0042` and `21:45` stay text."""
    if isinstance(value, list):
        return [untyped(member) for member in value]
    if isinstance(value, dict):
        return {untyped(key): untyped(member) for key, member in value.items()}
    if not isinstance(value, Word):
        return value.value if isinstance(value, SpelledBool) else value
    if value in _NULLS or value.lower() in BOOLEANS:
        return BOOLEANS.get(value.lower())
    for number_type in (int, float):
        with contextlib.suppress(ValueError, OverflowError):
            if str(number := number_type(value)) == value and math.isfinite(number) and abs(number) < 2**63:
                return number
    structure = _structure(value)
    return str(value) if isinstance(structure, Word) else untyped(structure)


def _structure(value: Any) -> Any:
    """The list, map or quoted text that a word spells. Any other value is returned as it is."""
    if isinstance(value, Word) and len(value) > 1 and value[0] + value[-1] in ("[]", "{}", "''", '""'):
        from .. import yamlfile

        with contextlib.suppress(TronaError):
            return yamlfile.load(str(value), "argument", read_plain=Word)
    return value


def _first_fit(value: Any, options: tuple[Any, ...]) -> Any:
    if isinstance(value, Word) and str in options:
        return str(value)
    if types.NoneType in options and (value is None or (isinstance(value, Word) and value in _NULLS)):
        return None
    own_type = type(value.value if isinstance(value, Spelled) else value)
    if isinstance(value, Spelled) and {own_type, str} <= {*options}:
        return untyped(value)  # a number keeps its spelling, since it may yet be written as text
    for option in sorted(options, key=lambda option: option is not own_type):
        if option is not types.NoneType:
            with contextlib.suppress(MismatchError):
                return convert(value, option)
    raise MismatchError


def _one_of(value: Any, choices: tuple[Any, ...]) -> Any:
    for candidate in (value, value.text if isinstance(value, Spelled) else untyped(value)):
        if candidate in choices:
            return choices[choices.index(candidate)]
    raise MismatchError


def _as_list(value: Any) -> list[Any]:
    value = _structure(value)
    if isinstance(value, Word):
        if value.startswith(("[", "{")):
            raise MismatchError
        return [Word(part.strip()) for part in value.split(",") if part]
    if value is None or isinstance(value, dict):
        raise MismatchError
    return list(value) if isinstance(value, list | tuple) else [value]


def _as_map(value: Any) -> dict[Any, Any]:
    if not isinstance(structure := _structure(value), dict):
        raise MismatchError
    return structure


def _scalar(value: Any, kind: type) -> Any:
    if isinstance(value, Spelled):
        value = value.text if kind is str else value.value
    if type(value) is kind:
        return value
    if kind is bool and (text := str(value).lower()) in (*BOOLEANS, "0", "1"):
        return BOOLEANS.get(text, text == "1")
    if kind is str and isinstance(value, str | int | float):
        return str(value)
    if kind in (int, float) and (isinstance(value, str) or type(value) is int):
        with contextlib.suppress(ValueError, OverflowError):
            if math.isfinite(number := kind(value)):
                return number
    raise MismatchError
