"""YAML, yamlex and JSON, read and written as Salt does."""

import collections
import functools
import json
import os
import re
from collections.abc import Callable
from typing import Any

import yaml

from .. import yamlfile
from ..data.merging import AggregateList, AggregateMap, aggregate
from ..data.spelling import SpelledFloat, spelled, spellings_in, with_plain_booleans
from ..yamlfile import KeyPath, Place
from .source import RenderError, Text

_NUMBER_MARK = os.urandom(8).hex()  # so that no data can spell it
_JSON_FRACTION = re.compile(r"-?(0|[1-9]\d*)\.\d+([eE][-+]\d+)?")


@functools.lru_cache(4096)
def typed_as_argument(text: str) -> Any:
    """An unquoted scalar's value, with its spelling even if it is a boolean."""
    return spelled(yamlfile.typed(text), text)


@functools.lru_cache(4096)
def typed_as_data(text: str) -> Any:
    """An unquoted scalar's value. A number keeps its spelling, and a boolean is a real one."""
    return with_plain_booleans(typed_as_argument(text))


class _Yaml(yamlfile.Builder):
    """Unlike in a config file, `12:30` is a number in base 60 and `089` is text."""

    def plain(self, text: str) -> Any:
        """Numbers keep their spelling. Booleans do only in a file of states, which is what has `places`."""
        return typed_as_data(text) if self._places is None else typed_as_argument(text)


class _Yamlex(_Yaml):
    """A repeated key is merged, unless it is tagged `!reset`."""

    _tagged_key: KeyPath | None = None

    def value(self, event: Any, path: KeyPath) -> Any:
        tag = getattr(event, "tag", None)
        if path == self._tagged_key:
            self._tagged_key = None
            return _aggregated(self.value(event, path))
        if tag not in ("!aggregate", "!reset"):
            return super().value(event, path)
        event.tag, event.implicit = None, (not getattr(event, "style", None), False)
        value = super().value(event, path)
        event.tag = tag
        if tag == "!reset":
            return value
        if path[-1:] == (None,):  # this is a key, whose tag is meant for its value
            self._tagged_key = (*path[:-1], value)
            return value
        return _aggregated(value)

    def repeated(self, key_event: Any, key: Any, first: Any, second: Any) -> Any:
        return second if getattr(key_event, "tag", None) == "!reset" else aggregate(first, second)


def _aggregated(value: Any) -> AggregateMap | AggregateList:
    if isinstance(value, dict):
        return AggregateMap(value)
    return AggregateList(value if isinstance(value, list) else [] if value is None else [value])


def load(
    form: str, source: Text, places: dict[KeyPath, Place] | None = None, read_plain: Callable[[str], Any] | None = None
) -> Any:
    """`form` is yaml, yamlex or json."""
    try:
        if form == "json":
            return json.loads(source.text)
        return (_Yaml if form == "yaml" else _Yamlex)(source.text, source.place, places, read_plain).document()
    except json.JSONDecodeError as error:
        place = source.place(error.lineno)
        raise RenderError(place.file, f"{place}: this is not JSON: {error.msg}.") from None
    except yamlfile.LineError as error:
        raise RenderError(error.place.file, str(error)) from None


class _UnsortedMap(dict[Any, Any]):
    pass


def unsorted(value: Any) -> Any:
    """A copy whose maps the `yaml` filter writes in their own order, as Salt does those in a state's `context`."""
    if isinstance(value, dict):
        return _UnsortedMap({key: unsorted(member) for key, member in value.items()})
    return [unsorted(member) for member in value] if isinstance(value, list) else value


class _Dumper(yaml.CSafeDumper):
    def represent_in_order(self, data: dict[Any, Any]) -> yaml.MappingNode:
        return self.represent_mapping("tag:yaml.org,2002:map", list(data.items()))


_Dumper.add_representer(collections.OrderedDict, _Dumper.represent_in_order)
_Dumper.add_representer(_UnsortedMap, _Dumper.represent_in_order)
_Dumper.add_multi_representer(dict, _Dumper.represent_dict)
_Dumper.add_multi_representer(list, _Dumper.represent_list)
_Dumper.add_multi_representer(str, lambda dumper, data: dumper.represent_str(str(data)))
_Dumper.add_multi_representer(object, lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "NULL"))


def dump_yaml(value: Any, **options: Any) -> str:
    options = {"allow_unicode": True, "default_flow_style": None, **options}
    text: str = yaml.dump(value, Dumper=_Dumper, **options)
    return text.strip().removesuffix("\n...")


def dump_json(value: Any, **options: Any) -> str:
    """A value keeps its spelling where JSON allows that, as it does `1.10`."""
    if not any(spellings_in([value])):
        return json.dumps(value, **options)
    return re.sub(rf'"{_NUMBER_MARK}([^"]*)"', r"\1", json.dumps(_marked(value), **options))


def _marked(value: Any) -> Any:
    """The json module has no hook for floats, so each spelled one passes through it as marked text."""
    if isinstance(value, dict):
        return {key: _marked(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_marked(member) for member in value]
    is_allowed = isinstance(value, SpelledFloat) and _JSON_FRACTION.fullmatch(value.text)
    return f"{_NUMBER_MARK}{value}" if is_allowed else value


def double_quoted(text: str, *, allow_unicode: bool = True) -> str:
    return dump_yaml(text, default_style='"', width=2**31 - 1, allow_unicode=allow_unicode)
