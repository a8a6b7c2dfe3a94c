"""Keeping printed values out of a document's syntax, for templates whose data comes from somebody else.

Each `{{ }}` prints an inert mark. The document is parsed with the marks in it, and the values are put back afterwards,
in one pass. So its structure is what the author wrote, whatever the values hold.
"""

import functools
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from ..errors import TronaError
from ..yamlfile import typed
from . import formats, printing
from .source import Text

_OPENING = f"\ue000{os.urandom(6).hex()}"  # so that no data can spell a mark
_MARK = re.compile(rf"{_OPENING}(\d+)\ue001")
_LINE_OF_MARKS = re.compile(rf"^(?:[ \t]*{_MARK.pattern})+[ \t]*$", re.MULTILINE)
_SERIALIZERS: dict[str, Callable[[Any], Any]] = {  # each with the value that its text spells
    **dict.fromkeys(("json", "tojson", "yaml", "yaml_encode", "python"), lambda value: value),
    **dict.fromkeys(("yaml_dquote", "yaml_squote"), str),
    "dict_to_sls_yaml_params": lambda value: [{key: member} for key, member in value.items()],
}


class Bare(str):
    """A mark that is a whole unquoted scalar. It stands for its value, where any other stands for its text."""


class Captured(str):
    """The output of a macro or a block. Filters and tests see its real text, and printing it gives the marks."""

    marked: str


class _Serialized(str):
    value: Any


class _Printed(NamedTuple):
    value: Any
    text: str


def has_mark(value: object) -> bool:
    return isinstance(value, str) and _OPENING in value


def read_plain(text: str) -> Any:
    return typed(text) if _OPENING not in text else Bare(text) if _MARK.fullmatch(text) else text


class Placeholders:
    def __init__(self) -> None:
        self._printed: list[_Printed] = []

    def clear(self) -> None:
        self._printed.clear()

    def mark(self, value: Any) -> str:
        if isinstance(value, Captured):
            return value.marked
        text = str(printing.as_yaml(value))
        if isinstance(value, _Serialized):
            value = value.value
        elif not isinstance(value, dict | list | tuple | int | float | None):
            value = text
        self._printed.append(_Printed(value, text))
        return f"{_OPENING}{len(self._printed) - 1}\ue001"

    def capture(self, pieces: Iterable[str]) -> Captured:
        marked = "".join(pieces)
        captured = Captured(self.text(marked))
        captured.marked = marked
        return captured

    def parse(self, form: str, source: Text) -> Any:
        """The document, with its marks. An unquoted mark is not JSON, so such JSON is read as YAML."""
        # A line that prints nothing, such as a call for its effect, must not become a scalar.
        source.text = _LINE_OF_MARKS.sub(lambda line: line[0] if self.text(line[0]).strip() else "", source.text)
        return formats.load("yaml" if form == "json" and has_mark(source.text) else form, source, None, read_plain)

    def text(self, marked: str, check: Callable[[str], str] = str) -> str:
        """`check` is given each printed piece, and gives what to put in its place."""
        return _MARK.sub(lambda mark: check(self._printed[int(mark[1])].text), marked)

    def restore(self, parsed: Any) -> Any:
        if isinstance(parsed, Bare):
            return self._printed[int(parsed[len(_OPENING) : -1])].value
        if isinstance(parsed, list):
            return [self.restore(member) for member in parsed]
        if not isinstance(parsed, dict):
            return self.text(parsed) if has_mark(parsed) else parsed
        restored = {self.text(key) if has_mark(key) else key: self.restore(value) for key, value in parsed.items()}
        if len(restored) < len(parsed):
            raise TronaError("a printed key is the same as another key of its map.")
        return restored

    def filters(self, plain: Mapping[str, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
        """In place of those filters whose work is the document's syntax."""
        return {
            **{name: _keeping_value(plain[name], spelled) for name, spelled in _SERIALIZERS.items()},
            **{name: self._keeping_kind(plain[name]) for name in ("indent", "trim")},
            "safe": lambda value: value,
        }

    def _keeping_kind(self, layout: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(layout)
        def keeping(text: Any, *args: Any, **kwargs: Any) -> Any:
            if isinstance(text, Captured):
                return self.capture([layout(text.marked, *args, **kwargs)])
            laid_out = layout(text, *args, **kwargs)
            return _serialized(laid_out, text.value) if isinstance(text, _Serialized) else laid_out

        return keeping


def _keeping_value(write: Callable[..., Any], spelled: Callable[[Any], Any]) -> Callable[..., Any]:
    def keeping(value: Any, *args: Any, **kwargs: Any) -> Any:
        text = write(value, *args, **kwargs)
        return _serialized(text, spelled(value)) if isinstance(text, str) else text  # or else it is undefined

    return keeping


def _serialized(text: str, value: Any) -> _Serialized:
    serialized = _Serialized(text)
    serialized.value = value
    return serialized
