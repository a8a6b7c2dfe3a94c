"""apt's files of sources, in the one-line format and in deb822. What an edit does not change stays byte for byte.

An entry is a line or a stanza. It is read as one Source for each of its types, URIs and suites, so that the code which
changes sources is the same for both formats.
"""

import abc
import copy
import dataclasses
import itertools
import re

from ....common.errors import TronaError
from ..files.edits import lines_of, newline_of

_WORD = r'(?:\[[^]\n]*\]|"[^"\n]*"|[^\s#["])+'  # a cdrom's label has spaces in brackets
_LINE = re.compile(
    r"[ \t]*(?P<off>#[# \t]*)?(?P<type>deb|deb-src)[ \t]+(?:\[(?P<options>[^]\n]*)\][ \t]*)?"
    rf"(?P<uri>[\w+.-]+:{_WORD})[ \t]+(?P<dist>{_WORD})(?P<comps>(?:[ \t]+{_WORD})*)(?P<tail>[ \t]*(?:#.*)?\r?\n?)",
    re.ASCII,
)
# A stanza with the empty lines after it. To apt, a line of spaces goes on with the field above it.
_EACH_STANZA = re.compile(r"(?:\r*[^\r\n][^\n]*\n?)+(?:\r*\n)*|[\r\n]+")
_FIELD = re.compile(r"^([^\s#:]+)[ \t]*:(.*(?:(?:\n#.*)*\n[ \t].*)*\n?)", re.MULTILINE)
_COMMENT = re.compile(r"^#.*\n?", re.MULTILINE)
_FALSE = ("no", "false", "without", "off", "disable", "0")

# apt refuses to run if two sources of one URI and suite differ in one of these.
RELEASE_OPTIONS = frozenset(
    """signed-by trusted check-valid-until valid-until-min valid-until-max check-date date-max-future snapshot
    allow-insecure allow-weak allow-downgrade-to-insecure inrelease-path""".split()  # noqa: SIM905 - shorter than a list
)
_LIST_FIELDS = {
    option + sign: field + ending
    for option, field in {"arch": "Architectures", "lang": "Languages", "target": "Targets"}.items()
    for sign, ending in {"": "", "+": "-Add", "-": "-Remove"}.items()
}
_FIELDS = _LIST_FIELDS | {"pdiffs": "PDiffs"}
_FIELDS |= {option: option.title() for option in (*sorted(RELEASE_OPTIONS), "by-hash", "include", "exclude")}
_OPTIONS = {field.lower(): option for option, field in _FIELDS.items()}


@dataclasses.dataclass
class Source:
    type: str
    uri: str
    dist: str
    comps: list[str]
    options: dict[str, str]  # as the one-line format has them
    disabled: bool
    comment: str = dataclasses.field(default="", compare=False)  # at the end of a state's name

    @classmethod
    def on(cls, line: str) -> "Source | None":
        if not (match := _LINE.fullmatch(line)):
            return None
        options = dict(option.partition("=")[::2] for option in re.findall(r'(?:"[^"]*"|\S)+', match["options"] or ""))
        comps = re.findall(_WORD, match["comps"], re.ASCII)
        return cls(
            match["type"], match["uri"], match["dist"], comps, options, bool(match["off"]), match["tail"].rstrip()
        )

    @classmethod
    def named(cls, name: str) -> "Source":
        if not (source := cls.on(name.strip())):
            raise TronaError(f"'{name}' is not a source for apt, such as 'deb https://example.com/debian stable main'.")
        return source

    def __str__(self) -> str:
        options = " ".join(f"{key}={value}" for key, value in self.options.items())
        words = ["#" * self.disabled, self.type, options and f"[{options}]", self.uri, self.dist, *self.comps]
        return " ".join(filter(None, words))

    @property
    def release(self) -> tuple[str, str]:
        """apt takes URIs that differ only in their scheme or login for one, and fetches from the first."""
        return re.sub(r"^[^:]*:(//([^/]*@)?)?", "", self.uri).rstrip("/"), self.dist

    @property
    def architectures(self) -> list[str]:
        return sorted(filter(None, self.options.get("arch", "").split(",")))

    @property
    def has_inline_key(self) -> bool:
        return "\n" in self.options.get("signed-by", "")

    def has_uri_of(self, other: "Source") -> bool:
        return self.uri.rstrip("/") == other.uri.rstrip("/")

    def overlaps(self, other: "Source") -> bool:
        """Whether both name some of the same lists."""
        return (
            (self.type, self.release) == (other.type, other.release)
            and not set(self.comps or [""]).isdisjoint(other.comps or [""])
            and not (
                self.architectures and other.architectures and set(self.architectures).isdisjoint(other.architectures)
            )
        )

    def list_names(self) -> list[str]:
        """A name for each component, without the login that the URI may hold."""
        scheme, (place, suite) = self.uri.partition(":")[0], self.release
        details = ", ".join([self.type, scheme, *self.architectures])
        return [f"the apt source {f'{place} {suite} {comp}'.strip()} ({details})" for comp in self.comps or [""]]

    def settings(self) -> dict[str, object]:
        """Under Salt's names."""
        return {
            "uri": self.uri.rstrip("/"),
            "comps": sorted(self.comps),
            "disabled": self.disabled,
            "architectures": self.architectures,
            "signedby": self.options.get("signed-by", ""),
            "options": {key: value for key, value in self.options.items() if key not in ("arch", "signed-by")},
        }


class Entry(abc.ABC):
    """A line or a stanza. Change `sources`, and `text` follows."""

    def __init__(self, text: str, newline: str) -> None:
        self._text, self._newline = text, newline
        self.sources = self._read()

    @property
    def text(self) -> str:
        return self._text if self.sources == self._read() else self._written()

    def split(self, source: Source, comps: list[str]) -> Source:
        """Give the part of a source that has these components, as a source of its own."""
        if not (others := [comp for comp in source.comps if comp not in comps]):
            return source
        part = copy.deepcopy(source)
        part.comps, source.comps = [comp for comp in source.comps if comp in comps], others
        self.sources.insert(self.sources.index(source) + 1, part)
        return part

    @abc.abstractmethod
    def _read(self) -> list[Source]: ...

    @abc.abstractmethod
    def _written(self) -> str: ...


class _Line(Entry):
    def _read(self) -> list[Source]:
        return [source] if (source := Source.on(self._text)) else []

    def _written(self) -> str:
        if keyed := next((source for source in self.sources if source.has_inline_key), None):
            raise TronaError(f"The key of {keyed.dist} is inside a .sources file, so a .list file cannot share it.")
        lines = (f"{source}{'' if at else source.comment}{self._newline}" for at, source in enumerate(self.sources))
        return "".join(lines)


class _Stanza(Entry):
    def _read(self) -> list[Source]:
        fields = _fields_in(self._text)
        options = {_OPTIONS[name]: _as_option(value) for name, value in fields.items() if name in _OPTIONS and value}
        is_off, comps = fields.get("enabled", "").lower() in _FALSE, fields.get("components", "").split()
        axes = (fields.get(name, "").split() for name in ("types", "uris", "suites"))
        return [
            Source(kind, uri, suite, list(comps), dict(options), is_off)
            for kind, uri, suite in itertools.product(*axes)
        ]

    def _written(self) -> str:
        """Sources that have come to differ get a copy of the stanza each. Its comments stay once."""
        text = self._text + self._newline * (self._text[-1:] not in ("", "\n"))
        gap = found[1] if (found := re.search(r"\n((?:\r*\n)+)\Z", text)) else ""
        body = text.removesuffix(gap)
        if not self.sources:
            return comments + gap if (comments := "".join(_COMMENT.findall(body))) else ""
        before = _as_stanzas(self._read())
        stanzas: list[str] = []
        for fields in _as_stanzas(self.sources):
            text, old = _COMMENT.sub("", body) if stanzas else body, before[0] if before else {}
            for name in old | fields:
                if old.get(name) != fields.get(name):
                    text = self._with_field(text, name, fields.get(name, ""))
            stanzas.append(text)
        return self._newline.join(stanzas) + gap

    def _with_field(self, text: str, name: str, value: str) -> str:
        """A blank value removes the field."""
        if name == "Enabled" and not value:
            value = "yes"
        line = f"{name}: {value}\n".replace(": \n", ":\n").replace("\n", self._newline) if value else ""
        if not (found := [match for match in _FIELD.finditer(text) if match[1].lower() == name.lower()]):
            return text + line
        for match in reversed(found):
            text, line = text[: match.start()] + line + "".join(_COMMENT.findall(match[0])) + text[match.end() :], ""
        return text


def _fields_in(stanza: str) -> dict[str, str]:
    """By their names in lower case. Of a repeated field, apt takes the last."""
    return {name.lower(): _COMMENT.sub("", f" {value}").strip() for name, value in _FIELD.findall(stanza)}


def _as_option(value: str) -> str:
    if "-----BEGIN" in value:
        return "".join(f"\n {line.strip()}" for line in value.split("\n"))
    return ",".join(value.replace(",", " ").split())


def _as_stanzas(sources: list[Source]) -> list[dict[str, str]]:
    """The fields of as few stanzas as it takes. Two are joined if they differ only in their types, URIs or suites."""
    stanzas = [_as_fields(source) for source in sources]
    for axis in ("Types", "URIs", "Suites"):
        joined: dict[frozenset[tuple[str, str]], list[dict[str, str]]] = {}
        for fields in stanzas:
            joined.setdefault(frozenset((fields | {axis: ""}).items()), []).append(fields)
        stanzas = [alike[0] | {axis: " ".join(fields[axis] for fields in alike)} for alike in joined.values()]
    return stanzas


def _as_fields(source: Source) -> dict[str, str]:
    fields = {"Types": source.type, "URIs": source.uri, "Suites": source.dist, "Components": " ".join(source.comps)}
    for option, value in source.options.items():
        if option not in _FIELDS:
            raise TronaError(f"A .sources file has no field for the option '{option}'.")
        fields[_FIELDS[option]] = value.replace(",", " ") if option in _LIST_FIELDS else value
    return {name: value for name, value in fields.items() if value} | ({"Enabled": "no"} if source.disabled else {})


class SourceFile:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.is_deb822 = path, path.endswith(".sources")
        self._kind: type[Entry] = _Stanza if self.is_deb822 else _Line
        self._newline = newline_of(text)
        pieces = _EACH_STANZA.findall(text) if self.is_deb822 else lines_of(text)
        self.entries = [self._kind(piece, newline_of(piece, self._newline)) for piece in pieces]
        self._added = self._kind("", self._newline)

    def add(self, source: Source) -> None:
        self._added.sources.append(source)

    @property
    def text(self) -> str:
        text = "".join(entry.text for entry in self.entries)
        if text and self._added.sources:
            text += self._newline * (not text.endswith("\n"))
            text += self._newline * (self.is_deb822 and not re.search(r"(^|\n)\r*\n\Z", text))
        return text + self._added.text
