"""Edits to text, for states and execution functions alike.

Each gives its input back if there is nothing to do. A changed line keeps its line end, new lines end as the text's
first line does, and all that an edit is not about stays as it is.
"""

import bisect
import re
from typing import Literal, NamedTuple

from ....common.errors import TronaError

End = Literal["start", "end"]
_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # str.splitlines also splits at form feeds and the like
_LINE_END = re.compile(r"\r?\n")
_CRLF = re.compile(r"(?<!\r)\r\n")
_NAMES_CR = re.compile(r"\r|(?<!\\)(?:\\\\)*\\(?:r|x0[dD]|015|u000[dD])")
_NAMES_BOM = re.compile(r"\ufeff|\\ufeff", re.IGNORECASE)


def lines_of(text: str) -> list[str]:
    return _LINE.findall(text)


def body_of(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


def end_of(line: str) -> str:
    return line[len(body_of(line)) :]


def newline_of(text: str, default: str = "\n") -> str:
    return match[0] if (match := _LINE_END.search(text)) else default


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
    """Add the chunks whose lines are not in the text already, as whole lines and in a row."""
    plain = _plain(text)

    def is_present(chunk: str) -> bool:
        if not ignore_whitespace:
            return f"\n{_plain(chunk)}" in f"\n{plain}"
        lines = r"[^\S\n]*\n\s*".join(_spaced_freely(line) for line in lines_of(chunk) if line.strip())
        return bool(text and re.search(rf"^[^\S\n]*{lines}[^\S\n]*$", text, re.MULTILINE))

    return add(text, _joined([chunk for chunk in chunks if not is_present(chunk)]), where)


def _spaced_freely(line: str) -> str:
    """A pattern for a line with any amount of space between its words. `a = 1` fits `a=1`, but `a 1` not `a1`."""
    return r"(?:[^\S\n]+|(?<!\w)|(?!\w))".join(map(re.escape, line.split()))


def _plain(text: str) -> str:
    """The same lines, each ended by a line feed alone."""
    return "".join(f"{body_of(line)}\n" for line in lines_of(text))


def add_header(text: str, chunks: list[str]) -> str:
    """Unless the text begins with exactly these lines."""
    header = list(map(body_of, lines_of(_joined(chunks))))
    return text if list(map(body_of, lines_of(text)[: len(header)])) == header else add(text, _joined(chunks), "start")


def _joined(chunks: list[str]) -> str:
    return "".join(chunk if chunk.endswith("\n") else f"{chunk}\n" for chunk in chunks if chunk)


def as_seen_by(pattern: re.Pattern[str], text: str) -> str:
    """`.` matches a carriage return and `$` does not stop before one, so only a pattern that names them sees them."""
    return text if _NAMES_CR.search(pattern.pattern) else _CRLF.sub("\n", text)


def line_as_seen_by(pattern: re.Pattern[str], line: str) -> str:
    """A line without its end, unless the pattern names a line feed, as one that is written with YAML's `|` does."""
    return body_of(line) + "\n" * ("\n" in pattern.pattern or "\\n" in pattern.pattern)


class Substitution(NamedTuple):
    pattern: re.Pattern[str]
    repl: str
    limit: int = 0  # 0 is none
    is_literal: bool = False
    otherwise: End | None = None  # where the content goes if nothing matches
    content: str | None = None  # by default, `repl`

    def check(self) -> None:
        if not self.pattern.pattern:
            raise TronaError("pattern must not be empty, since it would match between any two characters.")
        if any(match.span() == (1, 1) and self.repl for match in self.pattern.finditer("\0\0")):
            raise TronaError(f"'{self.pattern.pattern}' needs no text, so it matches between any two characters.")
        try:
            self.pattern.sub(self._template, "")
        except (re.error, IndexError) as error:
            raise TronaError(f"'{self.repl}' is not a replacement: {error}. See backslash_literal.") from None

    def apply(self, text: str) -> str:
        self.check()
        if not self.pattern.search(seen := as_seen_by(self.pattern, text)):
            return self._add_to(text, self.otherwise) if self.otherwise else text
        if seen == text:
            return self.pattern.sub(self._template, text, max(self.limit, 0))
        return self._replace_keeping_line_ends(text, seen)

    @property
    def shown(self) -> str:
        """What an edit usually does not see, and this one must, since its pattern names it."""
        signs = {"\r": _NAMES_CR, "\ufeff": _NAMES_BOM}
        return "".join(sign for sign, naming in signs.items() if naming.search(self.pattern.pattern))

    @property
    def _template(self) -> str:
        return self.repl.replace("\\", r"\\") if self.is_literal else self.repl

    def _replace_keeping_line_ends(self, text: str, seen: str) -> str:
        """Find the matches in `seen`, which lacks the carriage returns, and replace them in `text`."""
        hidden = [crlf.start() - count for count, crlf in enumerate(_CRLF.finditer(text))]  # as places in `seen`
        parts, done, usual = [], 0, newline_of(text)
        for count, match in enumerate(self.pattern.finditer(seen), 1):
            start, end = (place + bisect.bisect_left(hidden, place) for place in match.span())
            new = match.expand(self._template)
            if "\n" in new:
                ends = _LINE_END.search(text, end)
                new = _ending_as(text[start:end], new, ends[0] if ends else usual)
            parts += [text[done:start], new]
            done = end
            if count == self.limit:
                break
        return "".join([*parts, text[done:]])

    def _add_to(self, text: str, where: End) -> str:
        def is_present(content: str) -> bool:
            return not content or f"\n{_plain(content)}" in f"\n{_plain(text)}"

        if is_present(self.repl if self.content is None else self.content):
            return text
        content = self._expanded() if self.content is None else self.content
        return text if is_present(content) else add(text, f"{content}\n", where)

    def _expanded(self) -> str:
        """`repl` as a match would give it, so that `\\t` is a tab."""
        try:
            if "\0" not in (expanded := re.sub("\0", self._template, "\0")):
                return expanded
        except (re.error, IndexError):
            pass
        raise TronaError("Nothing matches, and repl cannot be added since it refers to groups. Give not_found_content.")


def _ending_as(old: str, new: str, otherwise: str) -> str:
    """End each line of a replacement as its counterpart in the replaced text does.

    That is the same line at the same place, or else the line that is as far from the end.
    """
    olds = [line for line in lines_of(old) if line.endswith("\n")]
    *bodies, rest = new.split("\n")
    lines = []
    for index, body in enumerate(bodies):
        is_same = index < len(olds) and body_of(olds[index]) == body
        model = olds[index if is_same else max(index + len(olds) - len(bodies), 0)] if olds else otherwise
        lines.append(body + ("\n" if body.endswith("\r") else newline_of(model)))
    return "".join(lines) + rest


def comment(text: str, pattern: re.Pattern[str], mark: str, *, ignore_missing: bool = False) -> str:
    lines = lines_of(text)
    edited = [mark + line if _is_active(line, pattern, mark) else line for line in lines]
    if not any(_is_commented(line.lstrip(), pattern, mark) for line in edited):
        if not pattern.pattern.startswith("^") and any(_is_active(line.lstrip(), pattern, mark) for line in lines):
            raise TronaError(f"{pattern.pattern}: Pattern not found, except after an indent. Begin it with ^\\s*.")
        if not ignore_missing:
            raise TronaError(f"{pattern.pattern}: Pattern not found")
    return "".join(edited)


def uncomment(text: str, pattern: re.Pattern[str], mark: str) -> str:
    marks = re.compile(f"(?:{re.escape(mark)})+")
    edited = [marks.sub("", line, 1) if _is_commented(line, pattern, mark) else line for line in lines_of(text)]
    if not any(_is_active(line, pattern, mark) or _is_active(line.lstrip(), pattern, mark) for line in edited):
        raise TronaError(f"{pattern.pattern}: Pattern not found")
    return "".join(edited)


def _is_active(line: str, pattern: re.Pattern[str], mark: str) -> bool:
    return not line.lstrip().startswith(mark.strip()) and bool(pattern.match(line_as_seen_by(pattern, line)))


def _is_commented(line: str, pattern: re.Pattern[str], mark: str) -> bool:
    rest = line_as_seen_by(pattern, line).removeprefix(mark)
    return line.startswith(mark) and bool(pattern.match(rest) or pattern.match(rest.lstrip()))
