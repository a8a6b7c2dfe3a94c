"""How `{{ }}` writes a map or a list."""

from collections.abc import Callable
from typing import Any

from ..data.spelling import Spelled
from .formats import double_quoted, dump_yaml

_COLLECTIONS = (dict, list, tuple)


def as_text(value: Any) -> Any:
    """In a file template: Python's spelling, with a map's texts of several lines in double quotes."""
    return _spell(value, _python_scalar) if isinstance(value, _COLLECTIONS) else value


def as_yaml(value: Any) -> Any:
    """In an SLS file: the same, except where YAML would read that as another value."""
    return _spell(value, _yaml_scalar) if isinstance(value, _COLLECTIONS) else value


def _spell(value: Any, scalar: Callable[[Any, bool], str], in_map: bool = False) -> str:
    if isinstance(value, dict):
        pairs = (f"{_spell(key, scalar)}: {_spell(member, scalar, True)}" for key, member in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list) or (isinstance(value, tuple) and in_map and scalar is _yaml_scalar):
        return f"[{', '.join(_spell(member, scalar) for member in value)}]"
    if isinstance(value, tuple):
        return f"({', '.join(_spell(member, scalar) for member in value)}{',' * (len(value) == 1)})"
    if hasattr(type(value), "_fail_with_undefined_error"):
        value._fail_with_undefined_error()
    return scalar(value, in_map)


def _python_scalar(value: Any, in_map: bool) -> str:
    if in_map and isinstance(value, str) and any(character in value for character in "\n\r\t"):
        return double_quoted(value)
    return repr(value)


def _yaml_scalar(value: Any, in_map: bool) -> str:
    if value is None:
        return "null"
    if isinstance(value, Spelled):
        return value.text
    if isinstance(value, str):
        return double_quoted(value) if "\\" in (text := str.__repr__(value)) else text
    if isinstance(value, bytes) or (isinstance(value, float) and "." not in repr(value)):
        return dump_yaml([value], default_flow_style=True, width=2**31 - 1)[1:-1]
    return repr(value)
