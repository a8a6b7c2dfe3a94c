"""Keeping printed values out of a document's syntax, for templates whose data comes from somebody else.

Each `{{ }}` prints an inert mark. The document is parsed with the marks in it, and the values are put back afterwards,
in one pass. So its structure is what the author wrote, whatever the values hold.

Text that is written in the template prints as itself. It is known by its type, `Captured`, which data cannot have and
which any operation drops, unless it is one of the few here that keep track.
"""

import functools
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from ..errors import TronaError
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
    """A literal, or the output of a macro or a block. Filters and tests see its text, and printing gives its marks."""

    marked: str

    def __new__(cls, text: str, marked: str | None = None) -> "Captured":
        """Code that gives its result the type of its input, as the sandbox's `format` does, gets plain text."""
        if marked is None:
            return text  # type: ignore[return-value]
        captured = super().__new__(cls, text)
        captured.marked = marked
        return captured

    def __reduce__(self) -> tuple[Any, ...]:
        return Captured, (str(self), self.marked)


class _Serialized(str):
    value: Any


class _Printed(NamedTuple):
    value: Any
    text: str


def has_mark(value: object) -> bool:
    return isinstance(value, str) and _OPENING in value


def _is_written(value: object) -> bool:
    """Whether it is all the template's own text. An empty list or a number could be anybody's."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        return bool(value) and all(map(_is_written, value))
    return isinstance(value, Captured) and not has_mark(value.marked)


def _bring_no_text(args: Iterable[object]) -> bool:
    return all(_is_written(arg) or isinstance(arg, int | None) for arg in args)


def read_plain(text: str) -> Any:
    if _OPENING not in text:
        return formats.typed_as_argument(text)
    return Bare(text) if _MARK.fullmatch(text) else text


class Placeholders:
    def __init__(self) -> None:
        self._printed: list[_Printed] = []

    def clear(self) -> None:
        self._printed.clear()

    def mark(self, value: Any) -> str:
        if isinstance(value, Captured):
            return value.marked
        text = str(printing.as_yaml(value))
        if _is_written(value):
            return text
        if isinstance(value, _Serialized):
            value = value.value
        elif not isinstance(value, dict | list | tuple | int | float | None):
            value = text
        self._printed.append(_Printed(value, text))
        return f"{_OPENING}{len(self._printed) - 1}\ue001"

    def capture(self, pieces: Iterable[str]) -> Captured:
        marked = "".join(pieces)
        return Captured(self.text(marked), marked)

    def joined(self, members: Iterable[Any]) -> str:
        """For `~`. The written parts stay so."""
        return self.capture(self.mark(each if isinstance(each, Captured) else str(each)) for each in members)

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
            **{name: self._keeping_value(plain[name], spelled) for name, spelled in _SERIALIZERS.items()},
            "join": self._keeping_written(plain["join"]),
            **{name: self._keeping_kind(plain[name]) for name in ("indent", "trim")},
            "safe": lambda value: value,
        }

    def _keeping_kind(self, layout: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(layout)
        def keeping(text: Any, *args: Any, **kwargs: Any) -> Any:
            if isinstance(text, Captured) and _bring_no_text([*args, *kwargs.values()]):  # `indent` takes text too
                return self.capture([layout(text.marked, *args, **kwargs)])
            laid_out = layout(text, *args, **kwargs)
            return _serialized(laid_out, text.value) if isinstance(text, _Serialized) else laid_out

        return keeping

    def _keeping_value(self, write: Callable[..., Any], spelled: Callable[[Any], Any]) -> Callable[..., Any]:
        def keeping(value: Any, *args: Any, **kwargs: Any) -> Any:
            if not isinstance(text := write(value, *args, **kwargs), str):  # it is undefined
                return text
            is_written = _is_written(value) and _bring_no_text([*args, *kwargs.values()])
            return self.capture([text]) if is_written else _serialized(text, spelled(value))

        return keeping

    def _keeping_written(self, join: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(join)
        def keeping(evaluation: object, *args: Any, **kwargs: Any) -> Any:
            text = join(evaluation, *args, **kwargs)
            return self.capture([text]) if _is_written([*args, *kwargs.values()]) else text

        return keeping


def _serialized(text: str, value: Any) -> _Serialized:
    serialized = _Serialized(text)
    serialized.value = value
    return serialized
