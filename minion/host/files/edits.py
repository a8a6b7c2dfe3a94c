"""Edits to text, for states and execution functions alike.

Each gives its input back if there is nothing to do. New lines end as the text's first line does, and all that an
edit is not about stays as it is.
"""

import re
from typing import Literal, NamedTuple

from ....common.errors import TronaError

End = Literal["start", "end"]
_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # str.splitlines also splits at form feeds and the like
_LINE_END = re.compile(r"\r?\n")


def lines_of(text: str) -> list[str]:
    return _LINE.findall(text)


def body_of(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


def newline_of(text: str) -> str:
    return match[0] if (match := _LINE_END.search(text)) else "\n"


def ending_like(text: str, new: str) -> str:
    return _LINE_END.sub(newline_of(text), new)


def end_for(append: bool, prepend: bool) -> End | None:
    return "end" if append else "start" if prepend else None


def add(text: str, new: str, where: End, *, like: str = "") -> str:
    """Put whole lines at one end. If the text is only a part, `like` is the whole."""
    if not new:
        return text
    new = ending_like(like or text, new if new.endswith("\n") else f"{new}\n")
    if where == "start":
        return new + text
    return text + (newline_of(like or text) if text and not text.endswith("\n") else "") + new


def add_missing(text: str, chunks: list[str], where: End, *, ignore_whitespace: bool = True) -> str:
    def is_present(chunk: str) -> bool:
        if not ignore_whitespace:
            return ending_like(text, chunk.removesuffix("\n")) in text
        words = r"\s*".join(map(re.escape, chunk.split()))
        return bool(re.search(rf"^[^\S\n]*{words}[^\S\n]*$", text, re.MULTILINE)) and bool(text)

    return add(text, _joined([chunk for chunk in chunks if not is_present(chunk)]), where)


def add_header(text: str, chunks: list[str]) -> str:
    """Unless the text begins with exactly these lines."""
    header = list(map(body_of, lines_of(_joined(chunks))))
    return text if list(map(body_of, lines_of(text)[: len(header)])) == header else add(text, _joined(chunks), "start")


def _joined(chunks: list[str]) -> str:
    return "".join(chunk if chunk.endswith("\n") else f"{chunk}\n" for chunk in chunks if chunk)


class Substitution(NamedTuple):
    pattern: re.Pattern[str]
    repl: str
    limit: int = 0  # 0 is none
    is_literal: bool = False
    otherwise: End | None = None  # where the content goes if nothing matches
    content: str | None = None  # by default, `repl`

    def apply(self, text: str) -> str:
        # `.` matches a carriage return and `$` does not stop before one, so a CRLF text is matched without them.
        is_crlf = text.count("\n") == text.count("\r\n") > 0 and "\r\r\n" not in text
        if is_crlf and not re.search(r"\r|\\r", self.pattern.pattern):
            return ending_like(text, self._edit(text.replace("\r\n", "\n")))
        return self._edit(text)

    def _edit(self, text: str) -> str:
        try:
            edited, found = self.pattern.subn(
                self.repl.replace("\\", r"\\") if self.is_literal else self.repl, text, max(self.limit, 0)
            )
        except (re.error, IndexError) as error:
            raise TronaError(f"'{self.repl}' is not a replacement: {error}. See backslash_literal.") from None
        content = self.repl if self.content is None else self.content
        if found or not self.otherwise or re.search(rf"^{re.escape(body_of(content))}\r?$", text, re.MULTILINE):
            return edited
        return add(text, f"{content}\n", self.otherwise)


class Block(NamedTuple):
    """The lines between two markers."""

    start: str
    end: str
    content: str
    append_newline: bool | None = None  # None: if the content does not end with one
    otherwise: End | None = None  # where a new block goes,
    before: re.Pattern[str] | None = None  # or before the first line that matches,
    after: re.Pattern[str] | None = None  # or after it

    def apply(self, text: str) -> str:
        if not (self.start and self.end) or self.end in self.content:
            raise TronaError("The markers must not be empty, and the content must not hold marker_end.")
        needs_newline = not self.content.endswith("\n") if self.append_newline is None else self.append_newline
        content = ending_like(text, self.content + "\n" * needs_newline)
        edited, is_inside = [], False
        for line in lines_of(text):
            if not is_inside:
                edited.append(line)
                is_inside = self.start in line
            elif self.end in line:
                is_indented = content.endswith("\n") and line[: line.index(self.end)].isspace()
                edited.append(content + (line if is_indented else line[line.index(self.end) :]))
                is_inside = False
        if is_inside:
            raise TronaError(f"'{self.start}' is not followed by '{self.end}'. Mend the file by hand.")
        return "".join(edited) if self.start in text else self._insert(text, f"{self.start}\n{content}{self.end}\n")

    def _insert(self, text: str, block: str) -> str:
        if self.otherwise:
            return add(text, block, self.otherwise)
        if not (anchor := self.before or self.after):
            raise TronaError(f"'{self.start}' is not there. To add the block, set append_if_not_found: True.")
        lines = lines_of(text)
        for index, line in enumerate(lines, bool(self.after)):
            if anchor.search(body_of(line)):
                return add("".join(lines[:index]), block, "end", like=text) + "".join(lines[index:])
        raise TronaError(f"No line matches '{anchor.pattern}', so the block has no place.")


def comment(text: str, pattern: re.Pattern[str], mark: str, *, ignore_missing: bool = False) -> str:
    lines = lines_of(text)
    edited = [mark + line if _is_active(line, pattern, mark) else line for line in lines]
    if not ignore_missing and not any(_is_commented(line.lstrip(), pattern, mark) for line in edited):
        raise TronaError(f"{pattern.pattern}: Pattern not found")
    return "".join(edited)


def uncomment(text: str, pattern: re.Pattern[str], mark: str) -> str:
    marks = re.compile(f"(?:{re.escape(mark)})+")
    edited = [marks.sub("", line, 1) if _is_commented(line, pattern, mark) else line for line in lines_of(text)]
    if not any(_is_active(line, pattern, mark) or _is_active(line.lstrip(), pattern, mark) for line in edited):
        raise TronaError(f"{pattern.pattern}: Pattern not found")
    return "".join(edited)


def _is_active(line: str, pattern: re.Pattern[str], mark: str) -> bool:
    return not line.lstrip().startswith(mark) and bool(pattern.match(body_of(line)))


def _is_commented(line: str, pattern: re.Pattern[str], mark: str) -> bool:
    rest = body_of(line).removeprefix(mark)
    return line.startswith(mark) and bool(pattern.match(rest) or pattern.match(rest.lstrip()))


class KeyValues(NamedTuple):
    values: dict[str, str]
    separator: str = "="
    limit: int = 1  # how many lines of each key there are to be; further ones go. -1 sets all
    otherwise: End | None = None
    comment_marks: str | None = None  # characters to take from the start of a line
    key_ignore_case: bool = False
    value_ignore_case: bool = False

    def apply(self, text: str) -> str:
        lines = lines_of(text)
        for key, value in self.values.items():
            lines, seen = self._set(lines, key, value)
            lacking = max(self.limit - seen, 0) if self.limit >= 0 else int(not seen)
            if self.otherwise and lacking:
                lines = lines_of(add("".join(lines), f"{key}{self.separator}{value}\n" * lacking, self.otherwise))
        return "".join(lines)

    def _set(self, lines: list[str], key: str, value: str) -> tuple[list[str], int]:
        edited, seen = [], 0
        for line in lines:
            bare = body_of(line).lstrip(self.comment_marks)
            found_key, separator, found_value = bare.partition(self.separator)
            indent = "" if self.comment_marks else body_of(line).removesuffix(bare)
            is_active = indent + bare == body_of(line)
            if not (separator and _same(found_key, key, self.key_ignore_case)):
                edited.append(line)
            elif seen < self.limit or (self.limit < 0 and is_active):
                seen += 1
                is_right = is_active and _same(found_value.strip(), value.strip(), self.value_ignore_case)
                edited.append(line if is_right else indent + found_key + separator + value + line[len(body_of(line)) :])
            elif indent or not is_active:  # an indented one belongs to a section of its own
                edited.append(line)
        return edited, seen


def _same(one: str, other: str, ignore_case: bool) -> bool:
    return one.lower() == other.lower() if ignore_case else one == other
