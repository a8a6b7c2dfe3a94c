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

_COMPUTED = "\0"  # stands for what an expression prints
_JINJA = re.compile(
    r"\{#.*?#\}|\{\{.*?\}\}"
    r"|\{%[-+]?\s*(?:load_\w+\s|set\s+\w+\s*(?:\|[^%]*)?[-+]?%\}).*?\{%[-+]?\s*end(?:load|set)\s*[-+]?%\}"
    r"|\{%.*?%\}",
    re.DOTALL,
)
_ENTRY = re.compile(r"""(- +)?["']?([\w.\0-]+)["']? *(?::(?: +(.*))?)?""")
_FUNCTION = re.compile(r"[a-z_]\w*(\.[a-z_]\w*)?", re.ASCII)


class _Line(NamedTuple):
    number: int
    text: str
    below: list["_Line"]


def states_in(name: str, text: str) -> Iterator[State]:
    """An argument's value is None unless it is written out on its own line."""
    for top in _nested(text):
        for owner in top.below if top.text == "extend:" else [top]:
            if not owner.below:
                yield from _on_one_line(name, owner)
            elif owner.text not in ("include:", "exclude:"):
                yield from filter(None, (_state(name, line) for line in owner.below))


def _nested(text: str) -> list[_Line]:
    """The lines that are not indented, each with those under it."""
    bare = _JINJA.sub(lambda tag: _COMPUTED * tag[0].startswith("{{") + "\n" * tag[0].count("\n"), text)
    tops, open_lines = list[_Line](), list[tuple[float, _Line]]()
    for number, written in enumerate(bare.split("\n"), 1):
        line = _Line(number, re.sub(r"(^|\s)#.*", "", written).strip(), [])
        if not line.text.strip(_COMPUTED):
            continue
        depth = len(written) - len(written.lstrip()) + 0.5 * line.text.startswith("- ")  # a list need not be indented
        while open_lines and open_lines[-1][0] >= depth:
            open_lines.pop()
        if open_lines or not depth:
            (open_lines[-1][1].below if open_lines else tops).append(line)
        open_lines.append((depth, line))
    return tops


def _state(name: str, line: _Line) -> State | None:
    entry = _ENTRY.fullmatch(line.text)
    if not entry or entry[1] or not _FUNCTION.fullmatch(entry[2]):
        return None
    if entry[3]:
        return next(_on_one_line(name, line._replace(text=f"id: {{{line.text}}}")), None)
    module, _, fun = entry[2].partition(".")
    state = State("", module, fun, {}, _origin(name, line), {}, "", "")
    for member in line.below:
        if (argument := _ENTRY.fullmatch(member.text)) and argument[1] and _COMPUTED not in argument[2]:
            if ":" in member.text:
                state.args[argument[2]] = None if member.below else _value(argument[3] or "")
                state.origins[argument[2]] = _origin(name, member)
            elif not state.fun:
                state.fun = argument[2]
    return state


def _on_one_line(name: str, line: _Line) -> Iterator[State]:
    if isinstance(
        data := _value(line.text.replace(_COMPUTED, "x", line.text.partition(": ")[0].count(_COMPUTED))), dict
    ):
        yield from declared_in(data, _origin(name, line), "", "", [])


def _value(text: str) -> Any:
    if _COMPUTED not in text and not text.startswith(("|", ">")):
        with contextlib.suppress(TronaError):
            return yamlfile.load(text, "")
    return None


def _origin(name: str, line: _Line) -> Origin:
    path: KeyPath = ("",)
    return Origin(name, {path: Place(name, line.number)}, path)
