"""Data to text and back, by the name of a format."""

import configparser
import io
import tomllib
from collections.abc import Callable
from typing import Any, NamedTuple

import msgpack
import yaml

from ..data.hashing import to_bytes
from ..data.spelling import Spelled, SpelledBool
from ..errors import TronaError, suggestion
from . import formats
from .source import Text, decode


class _Format(NamedTuple):
    write: Callable[..., str | bytes] | None
    read: Callable[[bytes], Any]


def serialize(form: str, value: Any, **options: Any) -> str | bytes:
    if (write := _format(form).write) is None:
        raise TronaError(f"Trona reads {form} but does not write it.")
    try:
        return write(value, **options)
    except (TypeError, ValueError, AttributeError, yaml.YAMLError) as error:
        raise TronaError(f"Cannot write this as {form}: {error}.") from None


def deserialize(form: str, source: str | bytes) -> Any:
    try:
        return _format(form).read(to_bytes(source))
    except (ValueError, configparser.Error) as error:
        raise TronaError(f"Cannot read this as {form}: {error}.") from None


def as_data(value: Any) -> Any:
    """For a format that has booleans of its own: the value `yes` is true, and the key `on` is a word."""
    if isinstance(value, dict):
        return {as_key(key): as_data(member) for key, member in value.items()}
    if isinstance(value, list):
        return [as_data(member) for member in value]
    return value.value if isinstance(value, SpelledBool) else value


def as_key(key: Any) -> Any:
    if not isinstance(key, SpelledBool):
        return key
    return key.value if key.text.lower() in ("true", "false") else key.text


def _format(name: str) -> _Format:
    if name not in _FORMATS:
        hint = suggestion(name, _FORMATS) or f" There are {', '.join(_FORMATS)}."
        raise TronaError(f"There is no serializer '{name}'.{hint}")
    return _FORMATS[name]


def _reader(form: str) -> Callable[[bytes], Any]:
    return lambda source: formats.load(form, Text("the text", decode("the text", source)))


def _write_json(value: Any, **options: Any) -> str:
    return formats.dump_json(_with_text_for_json(value), **{"ensure_ascii": False, **options})


def _with_text_for_json(value: Any) -> Any:
    """Keys are text in JSON, so `1.10` stays as it is. So does `22:22`, which only YAML 1.1 takes for a number."""
    if isinstance(value, dict):
        has_text = any(isinstance(key, str | Spelled) for key in value)  # without any, numbers are sorted as numbers
        keys = (str(key) if has_text and (isinstance(key, Spelled) or type(key) is int) else key for key in value)
        return dict(zip(keys, map(_with_text_for_json, value.values()), strict=True))
    if isinstance(value, list):
        return [_with_text_for_json(member) for member in value]
    return value.text if isinstance(value, Spelled) and ":" in value.text else value


def _write_ini(sections: dict[str, dict[str, Any]]) -> str:
    parser, text = configparser.ConfigParser(allow_no_value=True, interpolation=None), io.StringIO()
    parser.read_dict(sections)
    parser.write(text)
    return text.getvalue()


def _read_ini(source: bytes) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(allow_no_value=True)
    parser.read_string(source.decode("utf-8-sig"))
    return {section: dict(parser[section]) for section in parser.sections()}


_FORMATS = {
    "configparser": _Format(_write_ini, _read_ini),
    "json": _Format(_write_json, _reader("json")),
    "msgpack": _Format(msgpack.packb, lambda source: msgpack.unpackb(source, strict_map_key=False)),
    "toml": _Format(None, lambda source: tomllib.loads(source.decode("utf-8-sig"))),
    "yaml": _Format(
        lambda value, **options: formats.dump_yaml(value, **{"allow_unicode": False, **options}), _reader("yaml")
    ),
}
_FORMATS["yamlex"] = _FORMATS["yaml"]._replace(read=_reader("yamlex"))
