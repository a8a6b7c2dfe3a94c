"""Merging a map into the text of a YAML, JSON or INI file.

Only the values that differ are written. The rest keeps its comments, order, layout and spelling: a reader and a writer
would turn `0640`, `yes` and `12:30` into what they take them for, which the file's own program may not.
"""

import copy
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from ....common.data.nested import merge
from ....common.data.spelling import Spelled, spelled
from ....common.errors import TronaError
from ....common.rendering import formats, serializers
from ....common.rendering.source import Text
from ..ini_file import IniFile
from .edits import add, ending_like

_JSON_PUNCTUATION = re.compile(r"[\s:,]*")
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_ONE_LINE = 2**31 - 1  # a width at which nothing is folded


class _Node(NamedTuple):
    """Where a value stands in the text."""

    start: int
    end: int
    pairs: dict[Any, tuple["_Node", "_Node"]]  # of a map, by key: the key's node and the value's
    is_flow: bool = True  # within brackets, as all of JSON is
    key: Any = None  # of a scalar: what it means as a key


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


def merged_ini(text: str, sections: dict[Any, dict[Any, Any]]) -> str:
    """As for configparser, `:` is a separator too, and a key is the same in any case."""
    ini = IniFile(text, also_read=":")
    for section, options in sections.items():
        if str(section) not in ini.sections:
            ini.add_section(str(section))
        own = {key.lower(): key for key in ini.options(str(section))}
        for key, value in options.items():
            lower = str(key).lower()
            ini.set_option(str(section), own.get(lower, lower), None if value is None else str(value))
    return ini.text


class Merger(NamedTuple):
    path: str
    form: str  # json, yaml or yamlex
    options: dict[str, Any]  # of the serializer, for what is new

    def merged(self, text: str, data: dict[Any, Any]) -> str:
        if not isinstance(old := self._read(text), dict | None):
            raise TronaError(f"merge_if_exists needs a map in {self.path}.")
        # Through the format and back, so that a key such as 80 meets the "80" that JSON made of it.
        new = self._read(self._write(data))
        if _is_same(wanted := merge(old or {}, new), old or {}):
            return text
        if self._reads_as(spliced := self._spliced(text, old or {}, new), wanted):
            return spliced
        # The change would reach another entry through an alias.
        if self.form != "json" and self._reads_as(spliced := self._spliced(_unaliased(text), old or {}, new), wanted):
            return ending_like(text, spliced)
        raise TronaError(f"The dataset cannot be merged into {self.path} without changing its other entries.")

    def _read(self, text: str) -> Any:
        if self.form == "json":
            formats.load("json", Text(self.path, text))  # for its message, which names the line
            return json.loads(text, parse_float=lambda number: spelled(float(number), number))
        return serializers.as_data(formats.load(self.form, Text(self.path, text), places={}))

    def _reads_as(self, text: str, wanted: dict[Any, Any]) -> bool:
        try:
            return _is_same(self._read(text), wanted)
        except TronaError:
            return False

    def _write(self, data: Any, **options: Any) -> str:
        return str(serializers.serialize(self.form, data, **self.options | options))

    def _outline(self, text: str) -> _Node:
        if self.form == "json":
            return _json_node(text, len(text) - len(text.lstrip()))
        events = yaml.parse(text, yaml.CBaseLoader)
        nodes = (_yaml_node(text, event, events) for event in events if isinstance(event, yaml.NodeEvent))
        return next((node for node in nodes if node.start < node.end), _Node(len(text), len(text), {}))

    def _spliced(self, text: str, old: dict[Any, Any], new: dict[Any, Any]) -> str:
        if (top := self._outline(text)).pairs:
            splices = list(self._splices(text, top, old, new))
        elif self.form == "json":
            splices = [_Splice(top.start, top.end, self._write(new))]
        else:  # comments, `---` and perhaps `{}` or `null`
            rest = text[top.end :].lstrip(" \r\n")
            return add(text[: top.start].rstrip(" "), self._write(new, explicit_start=False), "end") + rest
        parts, done = [], 0
        for start, end, replacement in sorted(splices, key=lambda splice: splice.start):
            line_end = text[end : text.find("\n", end) + 1]
            parts += [text[done:start], ending_like(line_end or text, replacement)]
            done = end
        return "".join([*parts, text[done:]])

    def _splices(self, text: str, node: _Node, old: dict[Any, Any], new: dict[Any, Any]) -> Iterator[_Splice]:
        last_key, last_value = max(node.pairs.values(), key=lambda pair: pair[0].start)
        indent = _indent_before(text, last_key.start)
        style = self._style_of(text, node, indent)
        added = []
        for key, given in new.items():
            is_merged = isinstance(given, dict) and isinstance(old.get(key), dict)
            value = merge(old[key], given) if is_merged else given
            if key in old and _is_same(old[key], value):
                continue
            if key not in node.pairs:  # it is new, or comes from `<<`
                added.append("".join(self._pair(key, value, indent, style)))
            elif is_merged and node.pairs[key][1].pairs:
                yield from self._splices(text, node.pairs[key][1], old[key], given)
            else:
                key_node, value_node = node.pairs[key]
                yield _Splice(key_node.end, value_node.end, self._pair(key, value, indent, style)[1])
        gap = "," * node.is_flow + (" " if indent is None else f"\n{indent}")
        at = last_value.end if node.is_flow else _skip(_REST_OF_LINE, text, last_value.end)
        yield _Splice(at, at, "".join(gap + pair for pair in added))

    def _style_of(self, text: str, node: _Node, indent: str | None) -> dict[str, Any]:
        """The serializer's options under which a new pair fits into this map."""
        if self.form != "json":
            return {"default_flow_style": True, "width": _ONE_LINE} if node.is_flow else {}
        step = re.search(r"\n([ \t]+)", text)
        return {"indent": None if indent is None else step[1] if step else 0}

    def _pair(self, key: Any, value: Any, indent: str | None, style: dict[str, Any]) -> tuple[str, str]:
        """The text of a key, and that of its colon and value."""
        text = self._write({key: value}, **style)
        [(key_node, value_node)] = self._outline(text).pairs.values()
        own_indent, rest = _indent_before(text, key_node.start) or "", text[key_node.end : value_node.end]
        return text[key_node.start : key_node.end], re.sub(rf"\n{own_indent}(?=.)", f"\n{indent or ''}", rest)


def _is_same(one: Any, other: Any) -> bool:
    """Stricter than `==`, for which `true` is 1 and the version `1.10` is 1.1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_is_same, one, other))
    is_equal = one == other or repr(one) == repr(other)  # the second for NaN
    is_spelling_at_stake = isinstance(one, Spelled | bool) or isinstance(other, Spelled | bool)
    return is_equal and (not is_spelling_at_stake or str(one) == str(other))


def _indent_before(text: str, at: int) -> str | None:
    """None if something else stands first on the line."""
    before = text[text.rfind("\n", 0, at) + 1 : at]
    return None if before.strip() else before


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    return match.end() if (match := pattern.match(text, at)) else at


def _json_node(text: str, start: int) -> _Node:
    if text[start] != "{":
        value, end = json.JSONDecoder().raw_decode(text, start)
        return _Node(start, end, {}, key=value)
    pairs, end = {}, start + 1
    while text[at := _skip(_JSON_PUNCTUATION, text, end)] != "}":
        key = _json_node(text, at)
        value = _json_node(text, _skip(_JSON_PUNCTUATION, text, key.end))
        pairs[key.key], end = (key, value), value.end
    return _Node(start, at + 1, pairs)


def _yaml_node(text: str, event: Any, events: Iterator[Any]) -> _Node:
    start = event.start_mark.index
    if not isinstance(event, yaml.CollectionStartEvent):
        end = start + len(text[start : event.end_mark.index].rstrip(" \t\r\n"))  # a `|` takes the blank lines after it
        if isinstance(event, yaml.AliasEvent):
            return _Node(start, end, {})
        key = spelled(formats.typed_as_data(event.value), event.value) if event.implicit[0] else event.value
        return _Node(start, end, {}, key=serializers.as_key(key))
    members = []
    while not isinstance(last := next(events), yaml.CollectionEndEvent):
        members.append(_yaml_node(text, last, events))
    keys = members[::2] if isinstance(event, yaml.MappingStartEvent) else []
    pairs = {key.key: (key, value) for key, value in zip(keys, members[1::2], strict=False)}
    closing: Any = last.end_mark
    return _Node(start, closing.index if event.flow_style else members[-1].end, pairs, bool(event.flow_style))


def _unaliased(text: str) -> str:
    """The same YAML with a copy in place of each alias. Values keep their spelling, but comments are lost."""

    def unshared(node: Any) -> Any:
        if isinstance(node, list | tuple):
            return type(node)(map(unshared, node))
        node = copy.copy(node)
        node.value = node.value if isinstance(node, yaml.ScalarNode) else unshared(node.value)
        return node

    tops = map(unshared, yaml.compose_all(text, yaml.CSafeLoader))
    return str(yaml.serialize_all(tops, Dumper=yaml.CSafeDumper, allow_unicode=True, width=_ONE_LINE))
