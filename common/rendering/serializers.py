"""Data to text and back, by the name of a format."""

import configparser
import io
import json
import tomllib
from collections.abc import Callable
from typing import Any, NamedTuple

import msgpack
import yaml

from ..data.hashing import to_bytes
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


def _format(name: str) -> _Format:
    if name not in _FORMATS:
        hint = suggestion(name, _FORMATS) or f" There are {', '.join(_FORMATS)}."
        raise TronaError(f"There is no serializer '{name}'.{hint}")
    return _FORMATS[name]


def _reader(form: str) -> Callable[[bytes], Any]:
    return lambda source: formats.load(form, Text("the text", decode("the text", source)))


def _write_ini(sections: dict[str, dict[str, Any]]) -> str:
    parser, text = configparser.ConfigParser(), io.StringIO()
    parser.read_dict(sections)
    parser.write(text)
    return text.getvalue()


def _read_ini(source: bytes) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser()
    parser.read_string(source.decode())
    return {section: dict(parser[section]) for section in parser.sections()}


_FORMATS = {
    "configparser": _Format(_write_ini, _read_ini),
    "json": _Format(lambda value, **options: json.dumps(value, **{"ensure_ascii": False, **options}), _reader("json")),
    "msgpack": _Format(msgpack.packb, lambda source: msgpack.unpackb(source, strict_map_key=False)),
    "toml": _Format(None, lambda source: tomllib.loads(source.decode())),
    "yaml": _Format(
        lambda value, **options: formats.dump_yaml(value, **{"allow_unicode": False, **options}), _reader("yaml")
    ),
}
_FORMATS["yamlex"] = _FORMATS["yaml"]._replace(read=_reader("yamlex"))
