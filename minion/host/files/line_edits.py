"""The edits of file.line. Applying one twice gives what applying it once does."""

import re
from typing import Literal, NamedTuple

from ....common.errors import TronaError
from .edits import End, body_of, lines_of, newline_of
from .patterns import compiled

Mode = Literal["ensure", "replace", "delete", "insert"]


class LineEdit(NamedTuple):
    mode: Mode
    content: str | None = None
    match: str | None = None  # this and the next two: a regular expression, or a part of the line
    before: str | None = None
    after: str | None = None
    location: End | None = None
    indent: bool = True

    def check(self) -> None:
        for pattern in (self.match, self.before, self.after):
            compiled(pattern or "")
        if self.mode != "delete" and self.content is None:
            raise TronaError(f"mode: {self.mode} needs content.")
        if self.mode in ("delete", "replace") and not (self.match or (self.content or "").strip()):
            raise TronaError(f"mode: {self.mode} needs match, to find the line.")
        if self.mode == "ensure" and not (self.before or self.after):
            raise TronaError("mode: ensure needs before or after.")
        if self.mode == "insert" and not (self.before or self.after or self.location):
            raise TronaError("mode: insert needs before, after or location.")

    def apply(self, text: str) -> str:
        if self.mode == "delete":
            return "".join(line for line in lines_of(text) if not self._matches(line))
        lacking = newline_of(text) if text and not text.endswith("\n") else ""
        lines = lines_of(text + lacking)
        if self.mode == "replace":
            self._replace_in(lines)
        else:
            self._insert_in(lines)
        return "".join(lines).removesuffix(lacking)

    def _matches(self, line: str) -> bool:
        pattern = self.match or body_of(self.content or "")
        # Read as a regular expression, a line such as `a || b` would match every other.
        return pattern in line if not self.match and _is_found(pattern, "\0") else _is_found(pattern, line)

    def _replace_in(self, lines: list[str]) -> None:
        for index, line in enumerate(lines):
            if self._matches(line):
                if self._is_part_of_content(lines, index):
                    break
                lines[index] = self._shaped_like(line)
                if any(map(self._matches, lines_of(lines[index]))):  # it is the first match from now on
                    break

    def _is_part_of_content(self, lines: list[str], index: int) -> bool:
        """Whether content of several lines already stands around this one."""
        size = len(self._wanted)
        return size > 1 and any(self._begins(lines[start:]) for start in range(max(index - size + 1, 0), index + 1))

    def _insert_in(self, lines: list[str]) -> None:
        if self.mode == "insert" and self.location:
            if self.location == "start" and not self._begins(lines):
                lines.insert(0, self._replace(indent=False)._shaped_like(lines[0] if lines else "\n"))
            elif self.location == "end" and not self._ends(lines):
                lines.append(self._shaped_like(lines[-1] if lines else "\n"))
        elif self.before and self.after:
            self._insert_between(lines, self._only(lines, self.after), self._only(lines, self.before))
        elif self.after:
            if not self._begins(lines[(index := self._only(lines, self.after)) + 1 :]):
                lines.insert(index + 1, self._shaped_like(lines[index]))
        elif not self._ends(lines[: (index := self._only(lines, self.before or ""))]):
            lines.insert(index, self._shaped_like(lines[max(index - 1, 0) if self.mode == "ensure" else index]))

    def _insert_between(self, lines: list[str], first: int, last: int) -> None:
        if self.mode == "insert":
            if not self._ends(lines[:last]):
                lines.insert(last, self._shaped_like(lines[last]))
        elif not any(self._begins(lines[index:last]) for index in range(first + 1, last)):
            if last - first not in (1, 2):
                raise TronaError("mode: ensure needs `after` and then `before`, with at most one line between them.")
            lines[first + 1 : last] = [self._shaped_like(lines[first])]

    def _only(self, lines: list[str], pattern: str) -> int:
        found = [index for index, line in enumerate(lines) if _is_found(pattern, line)]
        found = [index for index in found if lines[index].strip() not in self._wanted] or found
        if len(found) != 1:
            raise TronaError(f"'{pattern}' must match one line, but matches {len(found)}.")
        return found[0]

    @property
    def _wanted(self) -> list[str]:
        return [line.strip() for line in lines_of(self.content or "\n")]

    def _begins(self, lines: list[str]) -> bool:
        return [line.strip() for line in lines[: len(self._wanted)]] == self._wanted

    def _ends(self, lines: list[str]) -> bool:
        return self._begins(lines[-len(self._wanted) :])

    def _shaped_like(self, model: str) -> str:
        """The content, with the indentation and line end of another line."""
        content, newline = self.content or "", newline_of(model)
        if self.indent:
            content = model[: len(model) - len(model.lstrip(" \t"))] + content.lstrip()
        return "".join(body_of(line) + newline for line in lines_of(content or "\n"))


def _is_found(pattern: str, line: str) -> bool:
    try:
        return pattern in line or bool(re.search(pattern, body_of(line)))
    except re.error:  # content that stands in for `match` need not be a regular expression
        return False
