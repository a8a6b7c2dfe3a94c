"""The states in an SLS file's text, as far as they show without rendering it. Every Jinja branch counts."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import yamlfile
from ..errors import TronaError
from ..yamlfile import KeyPath, Place
from .declarations import declared_in
from .model import Origin, State

COMPUTED = "\0"  # stands for what an expression prints
_JINJA = re.compile(
    r"\{#.*?#\}|\{\{.*?\}\}"
    r"|\{%[-+]?\s*(?:load_\w+\s|set\s+\w+\s*(?:\|[^%]*)?[-+]?%\}).*?\{%[-+]?\s*end(?:load|set)\s*[-+]?%\}"
    r"|\{%[-+]?\s*macro\s.*?%\}(?P<macro>.*?)\{%[-+]?\s*endmacro\s*[-+]?%\}"
    r"|\{%.*?%\}",
    re.DOTALL,
)
_ENTRY = re.compile(r"""(- +)?["']?([\w.\0-]+)["']? *(?::(?: +(.*))?)?""")
_FUNCTION = re.compile(r"[a-z_]\w*(\.[a-z_]\w*)?", re.ASCII)
_JINJA_TEMPLATE = re.compile(r"""- +template *: +["']?jinja["']?""")
_TREE_URL = re.compile(r"""salt://([^"'\s]+)["']?$""")
_CHOOSING = {
    "include_pat",
    "exclude_pat",
    "maxdepth",
    "saltenv",
}  # with these, the source alone does not tell the files


class _Line(NamedTuple):
    number: int
    text: str
    below: list["_Line"]


def states_in(name: str, text: str) -> Iterator[State]:
    """Those outside macros. An argument's value is None unless it is written out on its own line."""
    return _states_under(name, _nested(text))


def states_in_macros(name: str, text: str) -> Iterator[State]:
    """A macro may be indented as a whole, and may leave the id to its caller."""
    for top in _macro_lines(text):
        if top.below and top.below[0].text.startswith("- "):
            yield from filter(None, [_state(name, top)] if "." in top.text else [])
        else:
            yield from _states_under(name, [top])


def template_sources_in(text: str) -> Iterator[tuple[str, bool]]:
    """The paths of the salt:// sources that have `template: jinja` in the same branch, and whether each is a folder."""
    written, pending = text.split("\n"), [*_nested(text), *_macro_lines(text)]
    while pending:
        pending += (line := pending.pop()).below
        members = {entry[2]: member for member in line.below if (entry := _ENTRY.fullmatch(member.text)) and entry[1]}
        template, source = members.get("template"), members.get("source")
        if not (template and source and _JINJA_TEMPLATE.fullmatch(template.text)) or members.keys() & _CHOOSING:
            continue
        for holder in (source, *source.below):
            first, last = sorted((holder.number, template.number))
            if (url := _TREE_URL.search(holder.text)) and "{%" not in "".join(written[first - 1 : last]):
                yield url[1], line.text == "file.recurse:" or "recurse" in members


def _states_under(name: str, tops: list[_Line]) -> Iterator[State]:
    for top in tops:
        for owner in top.below if top.text == "extend:" else [top]:
            if not owner.below:
                yield from _on_one_line(name, owner)
            elif owner.text not in ("include:", "exclude:"):
                yield from filter(None, (_state(name, line) for line in owner.below))


def _macro_lines(text: str) -> Iterator[_Line]:
    for tag in _JINJA.finditer(text):
        if tag["macro"]:
            yield from _nested(tag["macro"], 1 + text.count("\n", 0, tag.start("macro")))


def _nested(text: str, first_number: int = 1) -> list[_Line]:
    """The lines that stand under no other, each with those under it. The members of a list are left out."""
    bare = _JINJA.sub(lambda tag: COMPUTED * tag[0].startswith("{{") + "\n" * tag[0].count("\n"), text)
    tops, open_lines = list[_Line](), list[tuple[float, _Line]]()
    for number, written in enumerate(bare.split("\n"), first_number):
        line = _Line(number, re.sub(r"(^|\s)#.*", "", written).strip(), [])
        if not line.text.strip(COMPUTED):
            continue
        depth = len(written) - len(written.lstrip()) + 0.5 * line.text.startswith("- ")  # a list need not be indented
        while open_lines and open_lines[-1][0] >= depth:
            open_lines.pop()
        (open_lines[-1][1].below if open_lines else tops).append(line)
        open_lines.append((depth, line))
    return [top for top in tops if not top.text.startswith("- ")]


def _state(name: str, line: _Line) -> State | None:
    entry = _ENTRY.fullmatch(line.text)
    if not entry or entry[1] or not _FUNCTION.fullmatch(entry[2]):
        return None
    if entry[3]:
        return next(_on_one_line(name, line._replace(text=f"id: {{{line.text}}}")), None)
    module, _, fun = entry[2].partition(".")
    state = State("", module, fun, {}, _origin(name, line), {}, "", "")
    for member in line.below:
        if (argument := _ENTRY.fullmatch(member.text)) and argument[1] and COMPUTED not in argument[2]:
            if ":" in member.text:
                state.args[argument[2]] = None if member.below else _value(argument[3] or "")
                state.origins[argument[2]] = _origin(name, member)
            elif not state.fun:
                state.fun = argument[2]
    return state


def _on_one_line(name: str, line: _Line) -> Iterator[State]:
    if isinstance(data := _value(line.text.replace(COMPUTED, "x", line.text.partition(": ")[0].count(COMPUTED))), dict):
        yield from declared_in(data, _origin(name, line), "", "", [])


def _value(text: str) -> Any:
    if COMPUTED not in text and not text.startswith(("|", ">")):
        with contextlib.suppress(TronaError):
            return yamlfile.load(text, "")
    return None


def _origin(name: str, line: _Line) -> Origin:
    path: KeyPath = ("",)
    return Origin(name, {path: Place(name, line.number)}, path)
