"""YAML as operators write it: dates and times stay text, `0644` is 644, and a duplicate key is an error.

Values are built straight from the parser's events. That gives each key's line, and refuses deep nesting
and alias bombs before they cost anything.
"""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from . import limits
from .data.spelling import Spelled, SpelledFloat, SpelledInt, spelled
from .errors import TronaError

_TAG = "tag:yaml.org,2002:"
_LEADING_ZEROS = re.compile(r"[-+]?0[0-9]+")
_NO_BREAK_SPACE = re.compile(rb" *([\w.-]+:|-)?\xc2\xa0")
_RESOLVER = yaml.resolver.Resolver()
_CONSTRUCTOR = yaml.constructor.SafeConstructor()
_SCALAR_KINDS = ("null", "bool", "int", "float", "binary")

KeyPath = tuple[Any, ...]


class Place(NamedTuple):
    """Where a key stands, and its value as written if that is a scalar."""

    file: str
    line: int
    text: str | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


Locate = Callable[[int], Place]  # where a line of the text being read was written


class YamlError(TronaError):
    pass


class LineError(YamlError):
    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(f"{place}: {problem}.")
        self.place = place


def load_map(path: Path, places: dict[KeyPath, Place] | None = None) -> dict[Any, Any]:
    """A file of settings or grains. Its numbers and booleans keep their spelling."""
    try:
        content = load(path.read_bytes(), str(path), places, as_written)
    except OSError as error:
        raise YamlError(f"{path}: {error.strerror}.") from None
    if content is not None and not isinstance(content, dict):
        raise YamlError(f"{path}:1: expected lines of `key: value`, with a space after the colon.")
    return content or {}


def load(
    source: str | bytes,
    name: str,
    places: dict[KeyPath, Place] | None = None,
    read_plain: Callable[[str], Any] | None = None,
) -> Any:
    """The one document in `source`.

    `places` is filled with the place of every key. `read_plain` replaces the typing of unquoted scalars.
    """
    return Builder(source, lambda line: Place(name, line), places, read_plain).document()


def _describe(error: yaml.MarkedYAMLError, data: bytes, locate: Locate) -> YamlError:
    line = error.problem_mark.line if error.problem_mark else 0
    lines = data.splitlines()
    if re.match(rb" *\t", b"".join(lines[line : line + 1])):
        return LineError(locate(line + 1), "a tab indents this line. YAML needs spaces")
    # Text pasted from a web page looks right and does not parse, often some lines further on.
    if pasted := next((n for n, text in enumerate(lines[: line + 1], 1) if _NO_BREAK_SPACE.match(text)), None):
        return LineError(locate(pasted), "this line has a no-break space (U+00A0). YAML needs plain spaces")
    place, opened = locate(line + 1), ""
    if error.context_mark:
        start = locate(error.context_mark.line + 1)
        opened = f" ({error.context} from {f'line {start.line}' if start.file == place.file else start})"
    return LineError(place, f"{error.problem}{opened}")


def dump(value: object, **options: Any) -> str:
    text: str = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, **options)
    return text


def _represent_spelled(dumper: Any, number: Spelled) -> Any:
    kind = "str" if ":" in number.text else type(number.value).__name__  # few other readers know of base 60
    return dumper.represent_scalar(_TAG + kind, number.text)


# For every dumper, since users' modules pass the pillar to PyYAML themselves.
for _representer in (yaml.representer.SafeRepresenter, yaml.representer.Representer):
    _representer.add_representer(SpelledInt, _represent_spelled)
    _representer.add_representer(SpelledFloat, _represent_spelled)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar(_TAG + "str", data, "'" if _LEADING_ZEROS.fullmatch(data) else None)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_implicit_resolver(_TAG + "int", re.compile(rf"{_LEADING_ZEROS.pattern}\Z"), list("-+0"))  # as it reads `08`


@functools.lru_cache(4096)
def typed(text: str) -> Any:
    """An unquoted scalar by the rules of YAML 1.1, without dates or octal numbers."""
    kind = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False)).removeprefix(_TAG)
    return _construct(kind, text) if kind in _SCALAR_KINDS else text


def _setting(text: str) -> Any:
    if _LEADING_ZEROS.fullmatch(text):
        return int(text)
    return text if ":" in text else typed(text)


def as_written(text: str) -> Any:
    """An unquoted scalar of a config or grains file, with its spelling."""
    return spelled(_setting(text), text)


def _construct(kind: str, text: str) -> Any:
    if kind == "int" and _LEADING_ZEROS.fullmatch(text):
        return int(text)
    return getattr(_CONSTRUCTOR, f"construct_yaml_{kind}")(yaml.ScalarNode(_TAG + kind, text))


class Builder:
    """Reads one document. A dialect overrides `value`, `plain` or `repeated`."""

    def __init__(
        self,
        source: str | bytes,
        locate: Locate,
        places: dict[KeyPath, Place] | None = None,
        read_plain: Callable[[str], Any] | None = None,
    ) -> None:
        self._data = source.encode(errors="surrogateescape") if isinstance(source, str) else source
        self._read_plain = read_plain
        self._next: Any = yaml.CBaseLoader(self._data).get_event
        self._locate = locate
        self._places = places
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._nodes = 0
        self._aliased_nodes = 0

    def document(self) -> Any:
        try:
            return self._only_document()
        except yaml.reader.ReaderError as error:
            place = self._locate(self._data.count(b"\n", 0, error.position) + 1)
            raise LineError(place, f"{error.reason}. Save the file as UTF-8 text") from None
        except yaml.MarkedYAMLError as error:
            raise _describe(error, self._data, self._locate) from None

    def _only_document(self) -> Any:
        values: list[Any] = []
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.DocumentStartEvent) and (value := self.value(self._next(), ())) is not None:
                if values:
                    raise self._fault(event, "a second document starts here; only one is read")
                values.append(value)
        return values[0] if values else None

    def value(self, event: Any, path: KeyPath) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event)
        before = self._nodes
        self._nodes += 1
        if kind is yaml.ScalarEvent:
            value = self._scalar(event)
        elif len(path) >= limits.NESTING:
            raise self._fault(event, f"nested more than {limits.NESTING} levels deep")
        elif event.tag and event.tag not in (_TAG + "map", _TAG + "seq", _TAG + "omap"):
            raise self._fault(event, f"the tag {event.tag} is not supported")
        else:
            value = self._mapping(path) if kind is yaml.MappingStartEvent else self._sequence(path)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._nodes - before)
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise self._fault(event, f"no anchor &{event.anchor} is defined above. Quote text that starts with *")
        value, size = self._anchors[event.anchor]
        self._nodes += size
        self._aliased_nodes += size
        if self._aliased_nodes > limits.YAML_ALIAS_NODES:
            raise self._fault(event, f"aliases expand to more than {limits.YAML_ALIAS_NODES:,} values")
        return value

    def _scalar(self, event: Any) -> Any:
        text = event.value
        try:
            if not event.tag or event.tag == "!":
                return (self._read_plain or self.plain)(text) if event.implicit[0] else text
            kind = event.tag.removeprefix(_TAG)
            if kind in _SCALAR_KINDS:
                return _construct(kind, text)
        except (ValueError, LookupError, yaml.constructor.ConstructorError):
            raise self._fault(
                event, f"{text[:40]!r} is not a valid {event.tag or 'number'}".replace(_TAG, "")
            ) from None
        if kind not in ("str", "python/unicode", "timestamp"):
            raise self._fault(event, f"the tag {event.tag} is not supported. Quote text that starts with !")
        return text

    def plain(self, text: str) -> Any:
        """The value of a scalar that has no quotes and no tag."""
        return _setting(text)

    def repeated(self, key_event: Any, key: Any, first: Any, second: Any) -> Any:
        """The value of a key that a map has twice."""
        raise self._fault(key_event, f"the key '{key}' appears twice")

    def _sequence(self, path: KeyPath) -> list[Any]:
        members: list[Any] = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            members.append(self.value(event, (*path, len(members))))
        return members

    def _mapping(self, path: KeyPath) -> dict[Any, Any]:
        own: dict[Any, Any] = {}
        inherited: dict[Any, Any] = {}
        while type(key_event := self._next()) is not yaml.MappingEndEvent:
            key = self.value(key_event, (*path, None))
            if isinstance(key, dict | list):
                raise self._fault(key_event, "a key must be plain text. Quote text that starts with { or [")
            if isinstance(key, str) and key.startswith("\xa0"):
                raise self._fault(key_event, "a no-break space (U+00A0) indents this line. YAML needs plain spaces")
            value = self.value(event := self._next(), (*path, key))
            if key == "<<":
                inherited = self._inherited(value, event) | inherited
                continue
            own[key] = self.repeated(key_event, key, own[key], value) if key in own else value
            if self._places is not None:
                file, line, _ = self._locate(key_event.start_mark.line + 1)
                self._places[*path, key] = Place(file, line, getattr(event, "value", None))
        return {key: value for key, value in inherited.items() if key not in own} | own if inherited else own

    def _inherited(self, parents: Any, event: Any) -> dict[Any, Any]:
        parents = parents if isinstance(parents, list) else [parents]
        if not all(isinstance(parent, dict) for parent in parents):
            raise self._fault(event, "<< takes a map or a list of maps")
        return {key: value for parent in reversed(parents) for key, value in parent.items()}

    def _fault(self, event: Any, problem: str) -> YamlError:
        return LineError(self._locate(event.start_mark.line + 1), problem)
