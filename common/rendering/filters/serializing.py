"""Filters that write data as YAML, JSON or Python."""

import functools
import re
from collections.abc import Callable
from typing import Any

import jinja2

from ...errors import TronaError
from ..formats import double_quoted, dump_json, dump_yaml

_HTML_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&'"}


def _undefined_in(value: Any) -> jinja2.Undefined | None:
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list | tuple):
        return value if isinstance(value, jinja2.Undefined) else None
    return next((found for member in value if (found := _undefined_in(member)) is not None), None)


def _passing_undefined(write: Callable[..., str]) -> Callable[..., Any]:
    """Data that holds an undefined value is itself undefined: an error, unless `default` follows."""

    @functools.wraps(write)
    def checked(value: Any, *args: Any, **kwargs: Any) -> Any:
        undefined = _undefined_in(value)
        return write(value, *args, **kwargs) if undefined is None else undefined

    return checked


def to_yaml(value: Any, flow_style: bool | None = True) -> str:
    return dump_yaml(value, default_flow_style=flow_style)


def to_json(value: Any, sort_keys: bool = True, indent: int | None = None) -> str:
    return dump_json(value, sort_keys=sort_keys, indent=indent, ensure_ascii=False)


def tojson(value: Any, indent: int | None = None, **options: Any) -> str:
    return dump_json(value, indent=indent, **options).translate(_HTML_ESCAPES)


def to_python(value: Any) -> str:
    import pprint

    return pprint.pformat(value)


def dict_to_sls_yaml_params(value: dict[Any, Any], flow_style: bool = False) -> str:
    return to_yaml([{key: member} for key, member in value.items()], flow_style)


def yaml_dquote(text: Any) -> str:
    return double_quoted(str(text), allow_unicode=False)


def yaml_squote(text: Any) -> str:
    # Between single quotes, YAML drops the first of a run of line ends.
    return "'" + re.sub(r"\n+", "\n\\g<0>", str(text).replace("'", "''")) + "'"


def yaml_encode(value: Any) -> str:
    if isinstance(value, dict | list | tuple | set):
        raise TronaError(f"yaml_encode takes a single value, not a {type(value).__name__}. Use the filter yaml.")
    return yaml_dquote(value) if isinstance(value, str) else dump_yaml(value)


FILTERS = {
    name: _passing_undefined(write)
    for name, write in dict[str, Callable[..., str]](
        yaml=to_yaml,
        json=to_json,
        tojson=tojson,
        python=to_python,
        dict_to_sls_yaml_params=dict_to_sls_yaml_params,
        yaml_dquote=yaml_dquote,
        yaml_squote=yaml_squote,
        yaml_encode=yaml_encode,
    ).items()
}
