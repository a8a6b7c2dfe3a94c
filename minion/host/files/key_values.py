"""The edit of file.keyvalue. A changed line keeps its indentation, its comment and the space around its separator."""

import re
from typing import NamedTuple

from ....common.errors import TronaError
from .edits import End, add, body_of, end_of, lines_of

# A `#` outside quotes, set off by more than one space: the `#fff` of `color = dark #fff` is no comment.
_COMMENT = re.compile(r"""(?:"[^"]*"|'[^']*'|[^"'])*?((?:\s+#\s|\s\s+#|\t#).*)""")
_SECTION = re.compile(r"\[[^\s\]][^\]]*\]\s*$")


class KeyValues(NamedTuple):
    values: dict[str, str]
    separator: str = "="
    limit: int = 1  # how many lines of each key there are to be; further ones go. -1 sets all
    otherwise: End | None = None
    comment_marks: str | None = None  # characters to take from the start of a line
    key_ignore_case: bool = False
    value_ignore_case: bool = False

    def check(self) -> None:
        if not self.separator:
            raise TronaError("separator must not be empty.")
        for key, value in self.values.items():
            if not key.strip():
                raise TronaError("A key must not be blank.")
            if re.search(r"[\r\n]", key + self.separator + value.rstrip("\r\n")):
                raise TronaError(f"{key!r} and its value must fit on one line. For more, use file.blockreplace.")

    def apply(self, text: str) -> str:
        for key, given in self.values.items():
            value = given.rstrip("\r\n")
            text, seen = self._set(lines_of(text), key, value)
            lacking = max(self.limit - seen, 0) if self.limit >= 0 else int(not seen)
            if self.otherwise and lacking:
                text = add(text, f"{key}{self.separator}{value}\n" * lacking, self.otherwise)
        return text

    def absent_from(self, text: str) -> list[str]:
        """The keys that should have a line in the text, and have none."""
        lines = lines_of(text)
        return [key for key in self.values if self.limit and not self._lines_with(key, lines)]

    def _set(self, lines: list[str], key: str, value: str) -> tuple[str, int]:
        """The new text, and how many lines it has for the key.

        An indented line belongs to a section of its own, so it is the last choice, and is never removed.
        """
        found = self._lines_with(key, lines)
        if self.limit < 0:
            chosen = [index for index, line in found.items() if not line["marks"]]
        else:
            chosen = sorted(found, key=lambda at: (bool(found[at]["indent"]), bool(found[at]["marks"])))[: self.limit]
        surplus = [index for index, line in found.items() if not (index in chosen or line["indent"] or line["marks"])]
        if chosen and surplus and any(map(_SECTION.match, lines[min(chosen + surplus) : max(chosen + surplus)])):
            raise TronaError(f"'{key}' is in several sections. Name one with ini.options_present, or set count: -1.")
        for index in chosen:
            lines[index] = self._with_value(found[index], value) + end_of(lines[index])
        for index in surplus:
            lines[index] = ""
        return "".join(lines), len(chosen)

    def _lines_with(self, key: str, lines: list[str]) -> dict[int, re.Match[str]]:
        marks = f"[{re.escape(self.comment_marks)}]*?" if self.comment_marks else ""
        # With marks that hold no space, an indented line is left to its section, such as a `Match` of sshd.
        indent = r"[ \t]*" if not marks or re.search(r"[ \t]", self.comment_marks or "") else ""
        name = f"(?{'i' * self.key_ignore_case}:{re.escape(key.strip())})"
        pattern = re.compile(rf"(?P<indent>{indent})(?P<marks>{marks})(?P<key>{name})(?P<gap>{self._gap})(?P<value>.*)")
        return {index: match for index, line in enumerate(lines) if (match := pattern.fullmatch(body_of(line)))}

    @property
    def _gap(self) -> str:
        """A pattern for the separator with the space around it."""
        if not (sign := self.separator.strip()):
            return r"[ \t]+"
        # With `: `, the line `a:b: 1` has the key `a:b`. No key holds `=`.
        needs_space = self.separator[-1].isspace() and sign != "="
        return rf"[ \t]*{re.escape(sign)}" + (r"(?:[ \t]+|$)" if needs_space else r"[ \t]*")

    def _with_value(self, line: re.Match[str], value: str) -> str:
        gap, indent = line["gap"], line["indent"]
        old, comment = (line["value"], "") if _split_comment(value)[1] else _split_comment(line["value"])
        old, new = old.strip(), value.strip()
        if old.lower() == new.lower() if self.value_ignore_case else old == new:
            return indent + line["key"] + gap + line["value"]
        if gap[-1].isspace():
            value = value.lstrip()
        elif not old and (gap[0].isspace() or self.separator[-1].isspace()):
            value = f" {value.lstrip()}"
        if comment and not new:  # with no value before it, only this form is told from a value such as `#fff`
            comment = f" # {comment.lstrip()[1:].lstrip()}"
        return indent + line["key"] + gap + value + comment


def _split_comment(text: str) -> tuple[str, str]:
    """A value, and the comment after it with the space between them."""
    found = _COMMENT.fullmatch(f" {text}")
    return (text.removesuffix(found[1].lstrip()), found[1]) if found else (text, "")
