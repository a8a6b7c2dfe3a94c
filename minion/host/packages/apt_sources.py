"""apt's one-line sources. An edit leaves every other line as it is."""

import dataclasses
import re

from ....common.errors import TronaError

_LINE = re.compile(
    r"[ \t]*(?P<off>#[# \t]*)?(?P<type>deb|deb-src)[ \t]+(?:\[(?P<options>[^]\n]*)\][ \t]*)?"
    r"(?P<uri>[\w+.-]+:[^\s#]+)[ \t]+(?P<dist>[^\s#]+)(?P<comps>(?:[ \t]+[^\s#]+)*)(?P<tail>[ \t]*(?:#.*)?\r?\n?)"
)


@dataclasses.dataclass
class Source:
    type: str
    uri: str
    dist: str
    comps: list[str]
    options: dict[str, str]
    disabled: bool
    tail: str = "\n"  # a comment, and the line's end

    @classmethod
    def on(cls, line: str) -> "Source | None":
        if not (match := _LINE.fullmatch(line)):
            return None
        options = dict(option.partition("=")[::2] for option in (match["options"] or "").split())
        comps = match["comps"].split()
        return cls(match["type"], match["uri"], match["dist"], comps, options, bool(match["off"]), match["tail"])

    @classmethod
    def named(cls, name: str) -> "Source":
        if not (source := cls.on(name.strip())):
            raise TronaError(f"'{name}' is not a source for apt, such as 'deb https://example.com/debian stable main'.")
        return dataclasses.replace(source, tail=f"{source.tail}\n")

    def __str__(self) -> str:
        options = " ".join(f"{key}={value}" for key, value in self.options.items())
        words = ["#" * self.disabled, self.type, options and f"[{options}]", self.uri, self.dist, *self.comps]
        return " ".join(filter(None, words)) + self.tail

    def overlaps(self, other: "Source") -> bool:
        """Whether both name some of the same lists."""
        is_same = (self.type, self.uri.rstrip("/"), self.dist) == (other.type, other.uri.rstrip("/"), other.dist)
        return is_same and (not self.comps or not set(self.comps).isdisjoint(other.comps))

    def settings(self) -> dict[str, object]:
        """Under Salt's names."""
        options = dict(self.options)
        return {
            "comps": sorted(self.comps),
            "disabled": self.disabled,
            "architectures": sorted(filter(None, options.pop("arch", "").split(","))),
            "signedby": options.pop("signed-by", ""),
            "options": options,
        }


def find(text: str, wanted: Source) -> tuple[int, Source] | None:
    """The line that stands for `wanted`: one that is as it should be, or else one in force, or else any."""
    sources = ((number, Source.on(line)) for number, line in enumerate(text.splitlines(keepends=True)))
    found = [(number, source) for number, source in sources if source and wanted.overlaps(source)]
    return min(found, key=lambda pair: (pair[1].disabled, pair[1].settings() != wanted.settings()), default=None)


def with_source(text: str, wanted: Source) -> str:
    if not (found := find(text, wanted)):
        return text + "\n" * (text[-1:] not in ("", "\n")) + str(wanted)
    lines, (number, source) = text.splitlines(keepends=True), found
    if source.settings() != wanted.settings():
        lines[number] = str(dataclasses.replace(wanted, tail=source.tail))
    return "".join(lines)


def without_source(text: str, unwanted: Source) -> str:
    """A line that has other components keeps those."""
    kept = []
    for line in text.splitlines(keepends=True):
        if not (source := Source.on(line)) or source.disabled or not unwanted.overlaps(source):
            kept.append(line)
        elif unwanted.comps and (others := [comp for comp in source.comps if comp not in unwanted.comps]):
            kept.append(str(dataclasses.replace(source, comps=others)))
    return "".join(kept)
